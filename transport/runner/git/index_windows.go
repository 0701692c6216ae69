package git

import "time"

// lastChangedAt always reports true, since git on Windows records a file's creation time as its ctime.
func lastChangedAt(string, time.Time) bool { return true }
