package git

import "time"

// lastChangedAt has nothing to compare, since git records the time of a file's creation here.
func lastChangedAt(string, time.Time) bool { return true }
