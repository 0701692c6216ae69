package disk

import (
	"io/fs"
	"syscall"
	"time"
)

// beginSyncOfAll does nothing, since only an administrator may sync a whole disk.
func beginSyncOfAll() {}

func flush(path string) error { return Sync(path) }

// lastChange also considers a file's creation time, since a copy keeps the modification time of its original.
func lastChange(info fs.FileInfo) time.Time {
	if data, ok := info.Sys().(*syscall.Win32FileAttributeData); ok {
		return time.Unix(0, max(data.CreationTime.Nanoseconds(), data.LastWriteTime.Nanoseconds()))
	}
	return info.ModTime()
}
