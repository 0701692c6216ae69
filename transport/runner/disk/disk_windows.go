package disk

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/windows"
)

// ShareAll is the share mode with which a handle blocks no other process. The handles of package os block renames and removals.
const ShareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

func create(path string, access, disposition, flags uint32) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	var handle windows.Handle
	if err == nil { // A process that is creating or scanning the file may hold it briefly.
		err = outwait(func() (err error) {
			handle, err = windows.CreateFile(name, access, ShareAll, nil, disposition, flags, 0)
			return err
		}, windows.ERROR_SHARING_VIOLATION)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// OpenFile opens a file that may be renamed or removed while it is open. It takes no O_APPEND.
func OpenFile(path string, flag int) (*os.File, error) {
	var access, disposition uint32 = windows.GENERIC_READ, windows.OPEN_EXISTING
	if flag&(os.O_WRONLY|os.O_RDWR) != 0 {
		access |= windows.GENERIC_WRITE
	}
	switch {
	case flag&os.O_EXCL != 0:
		disposition = windows.CREATE_NEW
	case flag&os.O_TRUNC != 0:
		disposition = windows.CREATE_ALWAYS
	case flag&os.O_CREATE != 0:
		disposition = windows.OPEN_ALWAYS
	}
	return create(path, access, disposition, windows.FILE_ATTRIBUTE_NORMAL)
}

// OpenDir opens a directory that may be renamed or removed while it is open, and refuses a link to one.
func OpenDir(path string) (*os.File, error) {
	dir, err := create(path, windows.GENERIC_READ, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if err != nil {
		return nil, err
	}
	if info, err := dir.Stat(); err != nil || !info.IsDir() {
		return nil, errors.Join(fmt.Errorf("%s is not a directory", path), err, dir.Close())
	}
	return dir, nil
}

// OpenUnlinked returns an empty file in dir that is deleted when it is closed.
func OpenUnlinked(dir string) (*os.File, error) {
	return create(filepath.Join(dir, rand.Text()+".tmp"), windows.GENERIC_READ|windows.GENERIC_WRITE, windows.CREATE_NEW, windows.FILE_FLAG_DELETE_ON_CLOSE)
}

func isAny(err error, codes ...syscall.Errno) bool {
	code, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(codes, code)
}

// RetryWhileOpen calls change, which renames or removes a file. It retries while a reader, such as a virus scanner, blocks the change.
func RetryWhileOpen(change func() error) error {
	return outwait(change, windows.ERROR_ACCESS_DENIED, windows.ERROR_SHARING_VIOLATION)
}

func outwait(try func() error, passing ...syscall.Errno) error {
	for pause := time.Millisecond; ; pause *= 2 {
		err := try()
		if pause > time.Second || !isAny(err, passing...) {
			return err
		}
		time.Sleep(pause)
	}
}

// Sync makes a file, or a directory's entries, durable.
func Sync(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := openToFlush(path, info)
	if err == nil {
		err = errors.Join(file.Sync(), file.Close())
	}
	// Ignore these errors for a directory: a user may not write to the parent of their own directory, and a
	// network disk cannot flush directories.
	if info.IsDir() && isAny(err, windows.ERROR_ACCESS_DENIED, windows.ERROR_INVALID_FUNCTION, windows.ERROR_NOT_SUPPORTED) {
		return nil
	}
	return err
}

// openToFlush opens a file for writing, which a flush requires. A read-only file is made writable briefly,
// and the handle keeps its access afterwards.
func openToFlush(path string, info fs.FileInfo) (*os.File, error) {
	if info.Mode().IsRegular() && info.Mode()&0o200 == 0 {
		if err := os.Chmod(path, 0o600); err != nil {
			return nil, err
		}
		defer os.Chmod(path, info.Mode()) //nolint:errcheck // The same call has just worked.
	}
	return create(path, windows.GENERIC_WRITE, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
}

// SyncDir is Sync for a directory that is open.
func SyncDir(dir *os.File) error { return Sync(dir.Name()) }

// The modes of Flock. NoWait can be combined with either of the others.
const (
	Shared    = 0
	Exclusive = windows.LOCKFILE_EXCLUSIVE_LOCK
	NoWait    = windows.LOCKFILE_FAIL_IMMEDIATELY
)

// Flock behaves as flock(2) does. A lock on Windows also blocks reads, so it is taken on a byte far past the end of any file.
func Flock(file *os.File, how int) error {
	err := windows.LockFileEx(windows.Handle(file.Fd()), uint32(how), 0, 1, 0, &windows.Overlapped{OffsetHigh: 1 << 30})
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return os.NewSyscallError("lock "+file.Name(), err)
}

// Free returns the bytes that this user can still write in the directory path.
func Free(path string) (free uint64, err error) {
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	return free, os.NewSyscallError("free space of "+path, err)
}

// IsFull reports whether err is for lack of space.
func IsFull(err error) bool {
	return isAny(err, windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED, syscall.ENOSPC)
}

// IsLoss reports whether a sync that failed with err has lost what was written.
func IsLoss(err error) bool {
	return IsFull(err) || isAny(err, windows.ERROR_IO_DEVICE, windows.ERROR_CRC, windows.ERROR_WRITE_FAULT, windows.ERROR_LOST_WRITEBEHIND_DATA)
}
