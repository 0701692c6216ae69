//go:build wine

package disk

import _ "unsafe" // For go:linkname, which takes -ldflags=-checklinkname=0.

// Wine 8 answers the newer call for removing a file in a way that Go does not expect. A
// build for tests therefore has Go remove files as it does on an older Windows.
//
//go:linkname removeTheOldWay internal/syscall/windows.TestDeleteatFallback
var removeTheOldWay bool

func init() { removeTheOldWay = true }
