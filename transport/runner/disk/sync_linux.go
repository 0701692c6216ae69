package disk

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// SyncAll makes everything on path's file system durable. For thousands of new
// files that is far quicker than syncing each.
func SyncAll(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd()))), file.Close())
}

// SyncRun makes durable a run's directory, and what was written under workDir since it began.
// Here that takes one call, which covers the directory's file system.
func SyncRun(dir, _ string, _ time.Time) error { return SyncAll(dir) }
