package disk

import (
	"io/fs"
	"syscall"
	"time"
)

// beginSyncOfAll would take an administrator.
func beginSyncOfAll() {}

func flush(path string) error { return Sync(path) }

// lastChange counts a file's making too, since a copy keeps the time of its original.
func lastChange(info fs.FileInfo) time.Time {
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		return time.Unix(0, max(data.CreationTime.Nanoseconds(), data.LastWriteTime.Nanoseconds()))
	}
	return info.ModTime()
}
