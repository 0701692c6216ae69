package disk

import (
	"os"
	"syscall"
	"time"
)

// Birth returns when a file was made, or zero if that is not known.
func Birth(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(0, info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}
