package disk

import "golang.org/x/sys/unix"

// SyncAll makes everything on path's file system durable. For thousands of new
// files that is far quicker than syncing each.
func SyncAll(path string) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	return Sync(path) // Only a file's own sync flushes the drive's cache.
}
