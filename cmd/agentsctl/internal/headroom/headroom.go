// Package headroom puts off a process's first garbage collection, from 4 MB to 16. Initialising the libraries would
// otherwise cause one, which takes a fifth of a short command's time. It is a package of its own so that its init runs before theirs.
package headroom

import (
	"runtime"
	"runtime/debug"
)

func init() {
	usual := debug.SetGCPercent(400)
	// Nothing refers to this object, so the first collection runs its clean-up, which restores the usual setting.
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
