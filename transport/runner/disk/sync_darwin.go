package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// beginSyncOfAll starts a sync of every disk, for what a run wrote outside its directories. On macOS sync(2) does not wait.
func beginSyncOfAll() { _ = unix.Sync() }

// flush hands a file to the drive. Emptying the drive's cache is slow, and is left to one Sync at the end.
func flush(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("fsync "+path, unix.Fsync(int(file.Fd()))), file.Close())
}

func lastChange(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctimespec.Unix())
	}
	return info.ModTime()
}
