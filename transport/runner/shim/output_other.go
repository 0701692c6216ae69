//go:build !linux

package shim

import "os"

// enlarge does nothing, since only Linux can change the size of a pipe.
func enlarge(*os.File) {}
