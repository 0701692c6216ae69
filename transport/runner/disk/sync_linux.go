package disk

import (
	"errors"
	"os"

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
