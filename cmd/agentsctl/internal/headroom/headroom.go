// Package headroom puts off a process's first garbage collection, from 4 MB to 16. The libraries' set-up alone
// would bring one on, which is a fifth of a short command. It is a package of its own so that it comes before them.
package headroom

import (
	"runtime"
	"runtime/debug"
)

func init() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
