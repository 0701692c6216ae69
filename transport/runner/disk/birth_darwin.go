package disk

import (
	"time"

	"golang.org/x/sys/unix"
)

// Birth returns when a file was made, or zero if that is not known.
func Birth(path string) time.Time {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return time.Time{}
	}
	return time.Unix(stat.Btim.Unix())
}
