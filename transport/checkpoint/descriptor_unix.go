//go:build unix

package checkpoint

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// descriptor is a raw file descriptor. It avoids the poller calls of an os.File, which are a third of all
// system calls for small files.
type descriptor int

// anywhere is the descriptor to use when a name is a full path.
const anywhere descriptor = unix.AT_FDCWD

func (fd descriptor) openDir(name string) (descriptor, error) { return fd.open(name, unix.O_DIRECTORY) }

func (fd descriptor) openFile(name string) (descriptor, error) { return fd.open(name, 0) }

// open does not block, in case a pipe has just replaced the file.
func (fd descriptor) open(name string, flags int) (descriptor, error) {
	for {
		opened, err := unix.Openat(int(fd), name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if !errors.Is(err, unix.EINTR) {
			return descriptor(opened), err
		}
	}
}

func (fd descriptor) close() { _ = unix.Close(int(fd)) }

func (fd descriptor) Read(into []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(fd), into); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (fd descriptor) stat(name string) (status, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(int(fd), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	found := status{special, permissions(&stat), stat.Size, stamp{uint64(stat.Mtim.Nano()), uint64(stat.Ctim.Nano()), stat.Ino}, stat.Mtim.Nano()}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		found.kind = directory
	case unix.S_IFREG:
		found.kind = file
	case unix.S_IFLNK:
		found.kind = symlink
	}
	return found, err
}

func permissions(stat *unix.Stat_t) uint32 { return uint32(stat.Mode) & 0o7777 } //nolint:unconvert,nolintlint // It is narrower on macOS.

func (fd descriptor) readLink(name string) (string, error) {
	var target [unix.PathMax]byte
	length, err := unix.Readlinkat(int(fd), name, target[:])
	if err != nil {
		return "", err
	}
	return string(target[:length]), nil
}

// now reads the file system's clock. That clock is coarser than the process's, and on a network disk it
// belongs to another machine.
func (w Workspace) now() (uint64, error) {
	var stat unix.Stat_t
	err := unix.Utimes(w.Scratch(), nil)
	if err == nil {
		err = unix.Stat(w.Scratch(), &stat)
	}
	return uint64(stat.Ctim.Nano()), os.NewSyscallError("touch "+w.Scratch(), err)
}
