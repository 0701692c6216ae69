//go:build unix

package disk

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OpenFile opens a private file that may be renamed or removed while it is open.
func OpenFile(path string, flag int) (*os.File, error) { return os.OpenFile(path, flag, 0o600) }

// OpenUnlinked returns an empty file in dir that is deleted when it is closed. The caller must prevent concurrent
// calls for the same dir.
func OpenUnlinked(dir string) (*os.File, error) {
	file, err := OpenFile(filepath.Join(dir, "patch.tmp"), os.O_RDWR|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// RetryWhileOpen calls change, which renames or removes a file. On Unix a reader cannot block that, so there is no retry.
func RetryWhileOpen(change func() error) error { return change() }

// Sync makes a file, or a directory's entries, durable.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// SyncDir is Sync for a directory that is open.
func SyncDir(dir *os.File) error { return dir.Sync() }

// The modes of Flock. NoWait can be combined with either of the others.
const (
	Shared    = unix.LOCK_SH
	Exclusive = unix.LOCK_EX
	NoWait    = unix.LOCK_NB
)

// Flock is flock(2), tried again when a signal interrupts it.
func Flock(file *os.File, how int) error {
	for {
		switch err := unix.Flock(int(file.Fd()), how); {
		case errors.Is(err, unix.EWOULDBLOCK):
			return ErrLocked
		case !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("flock "+file.Name(), err)
		}
	}
}

// Free returns the bytes that an ordinary user can still write beside path.
func Free(path string) (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, os.NewSyscallError("statfs "+path, err)
	}
	if stat.Files > 0 && stat.Ffree == 0 { // With no inode left, no file can be made.
		return 0, nil
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}

// IsFull reports whether err is for lack of space.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// IsLoss reports whether a sync that failed with err has lost what was written.
func IsLoss(err error) bool { return errors.Is(err, unix.EIO) || errors.Is(err, unix.ENOSPC) }
