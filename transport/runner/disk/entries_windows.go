package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// CanName reports whether programs can use a file of that name. Windows takes some names
// for a device, a stream, a path or another file.
func CanName(name string) bool {
	wide, err := syscall.UTF16FromString(name)
	return err == nil && syscall.UTF16ToString(wide) == name && filepath.IsLocal(name) && strings.TrimRight(name, ". ") == name &&
		!strings.ContainsFunc(name, func(c rune) bool { return c < ' ' || strings.ContainsRune(`<>:"/\|?*`, c) })
}

func hasDirectoryAttribute(info fs.FileInfo) bool {
	data, ok := info.Sys().(*syscall.Win32FileAttributeData)
	return ok && data.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0
}

// TypeOf returns the type bits of a mode. A junction counts as a link. A placeholder of a filter such as OneDrive's counts as an
// ordinary file or directory.
func TypeOf(info fs.FileInfo) fs.FileMode {
	if info.Mode().Type() == fs.ModeIrregular && hasDirectoryAttribute(info) {
		return fs.ModeSymlink
	}
	return info.Mode().Type() &^ fs.ModeIrregular
}

// Resolve returns a path with no link in it, spelt as on the disk. filepath.EvalSymlinks would leave junctions unresolved.
func Resolve(path string) (string, error) {
	file, err := create(path, 0, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(windows.Handle(file.Fd()), &buffer[0], uint32(len(buffer)), 0); err != nil {
		return filepath.EvalSymlinks(path) // Not every driver can tell.
	}
	return strings.TrimPrefix(strings.Replace(windows.UTF16ToString(buffer), `\\?\UNC\`, `\\`, 1), `\\?\`), nil
}

// junctionPrefix begins an absolute path in the kernel's terms.
const junctionPrefix = `\??\`

// LinkTarget returns what MakeLink needs, given what Readlink and Lstat said. Windows has
// three kinds of link: a junction's target starts with junctionPrefix, and that of a symlink
// to a directory ends in a slash.
func LinkTarget(written string, info fs.FileInfo) string {
	switch {
	case info.Mode().Type() != fs.ModeSymlink:
		return junctionPrefix + strings.TrimPrefix(written, `\\?\`)
	case hasDirectoryAttribute(info):
		return filepath.ToSlash(written) + "/"
	}
	return filepath.ToSlash(written)
}

// MakeLink creates a link to a LinkTarget.
func MakeLink(dir *os.Root, name, target string) error {
	path := filepath.Join(dir.Name(), name)
	if strings.HasPrefix(target, junctionPrefix) {
		if err := dir.Mkdir(name, 0o700); err != nil {
			return err
		}
		if err := makeJunction(path, target); err != nil {
			return errors.Join(err, dir.Remove(name))
		}
		return nil
	}
	const allowUnprivileged = 2
	flags := uint32(allowUnprivileged)
	target, toDirectory := strings.CutSuffix(target, "/")
	if toDirectory {
		flags |= windows.SYMBOLIC_LINK_FLAG_DIRECTORY
	}
	from, errFrom := windows.UTF16PtrFromString(path)
	to, errTo := windows.UTF16PtrFromString(filepath.FromSlash(target))
	err := errors.Join(errFrom, errTo)
	if err == nil {
		err = windows.CreateSymbolicLink(from, to, flags)
	}
	if errors.Is(err, windows.ERROR_PRIVILEGE_NOT_HELD) {
		return fmt.Errorf("this user may not make the symlink to %s; turn on Developer Mode, or grant the right to create symbolic links", target)
	}
	return os.NewSyscallError("symlink "+path, err)
}

// makeJunction turns an empty directory into a junction.
func makeJunction(path, target string) error {
	substitute, err := windows.UTF16FromString(target)
	if err != nil {
		return err
	}
	shown := substitute[len(junctionPrefix):]
	dir, err := create(path, windows.GENERIC_WRITE, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A REPARSE_DATA_BUFFER: the tag, the data's length, a spare word, each name's offset and length less its NUL, and the names.
	first, second := uint16(2*len(substitute)), uint16(2*len(shown))
	data := binary.LittleEndian.AppendUint32(nil, windows.IO_REPARSE_TAG_MOUNT_POINT)
	for _, words := range [][]uint16{{8 + first + second, 0, 0, first - 2, first, second - 2}, substitute, shown} {
		for _, word := range words {
			data = binary.LittleEndian.AppendUint16(data, word)
		}
	}
	err = windows.DeviceIoControl(windows.Handle(dir.Fd()), windows.FSCTL_SET_REPARSE_POINT, &data[0], uint32(len(data)), nil, 0, new(uint32), nil)
	return os.NewSyscallError("junction "+path, err)
}
