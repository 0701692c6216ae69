package checkpoint

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"agentsctl/transport/runner/disk"
)

// descriptor is an open file or directory. Names are opened with NtCreateFile, which takes them literally and
// relative to a handle.
type descriptor struct{ *os.File }

// anywhere is the descriptor to use when a name is a full path.
var anywhere descriptor

func (fd descriptor) handle() windows.Handle { return windows.Handle(fd.Fd()) }

func (fd descriptor) open(name string, access, options uint32) (descriptor, error) {
	if fd == anywhere {
		dir, err := disk.OpenDir(name)
		return descriptor{dir}, err
	}
	wide, err := syscall.UTF16FromString(name) // Unlike windows.UTF16FromString, this keeps a lone surrogate.
	if err != nil {
		return descriptor{}, err
	}
	length := uint16(2 * (len(wide) - 1))
	object := windows.OBJECT_ATTRIBUTES{
		Length: uint32(unsafe.Sizeof(windows.OBJECT_ATTRIBUTES{})), RootDirectory: fd.handle(), Attributes: windows.OBJ_CASE_INSENSITIVE,
		ObjectName: &windows.NTUnicodeString{Length: length, MaximumLength: length, Buffer: &wide[0]},
	}
	var handle windows.Handle
	err = windows.NtCreateFile(&handle, access|windows.FILE_READ_ATTRIBUTES|windows.SYNCHRONIZE, &object, new(windows.IO_STATUS_BLOCK), nil, 0,
		disk.ShareAll, windows.FILE_OPEN, options|windows.FILE_OPEN_REPARSE_POINT|windows.FILE_SYNCHRONOUS_IO_NONALERT, 0, 0)
	if code, failed := errors.AsType[windows.NTStatus](err); failed {
		if code == windows.STATUS_DELETE_PENDING {
			return descriptor{}, fs.ErrNotExist
		}
		return descriptor{}, code.Errno()
	}
	return descriptor{os.NewFile(uintptr(handle), filepath.Join(fd.Name(), name))}, nil
}

func (fd descriptor) openDir(name string) (descriptor, error) {
	return fd.open(name, windows.FILE_LIST_DIRECTORY, windows.FILE_DIRECTORY_FILE)
}

// openFile lets a file system filter, such as OneDrive's, supply the content of a placeholder file.
func (fd descriptor) openFile(name string) (descriptor, error) {
	opened, err := fd.open(name, windows.FILE_READ_DATA, windows.FILE_NON_DIRECTORY_FILE)
	if err != nil {
		return opened, err
	}
	basic, err := opened.basics()
	if err == nil && basic.attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return opened, nil
	}
	defer opened.close()
	if err != nil {
		return descriptor{}, err
	}
	if info, err := opened.Stat(); err == nil && disk.TypeOf(info) != 0 {
		return descriptor{}, fs.ErrNotExist // The file has gone, and a link is in its place.
	}
	filtered, err := disk.OpenFile(opened.Name(), os.O_RDONLY)
	return descriptor{filtered}, err
}

func (fd descriptor) close() { _ = fd.Close() }

func (fd descriptor) names() ([]string, error) {
	names, err := fd.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

// basics is FILE_BASIC_INFO.
type basics struct {
	_, _             uint64
	written, changed uint64
	attributes       uint32
}

func (fd descriptor) basics() (b basics, err error) {
	err = windows.GetFileInformationByHandleEx(fd.handle(), windows.FileBasicInfo, (*byte)(unsafe.Pointer(&b)), uint32(unsafe.Sizeof(b)))
	return b, err
}

// stat opens the file, because a directory listing is stale for a file that is open or has another hard link.
func (fd descriptor) stat(name string) (status, error) {
	if fd != anywhere && !disk.CanName(name) {
		return status{kind: special}, nil
	}
	opened, err := fd.open(name, 0, 0)
	if err != nil {
		return status{}, err
	}
	defer opened.close()
	info, err := opened.Stat()
	if err != nil {
		return status{}, err
	}
	found := status{kind: special, mode: modeOf(info), size: info.Size(), modified: info.ModTime().UnixNano()}
	switch disk.TypeOf(info) {
	case fs.ModeDir:
		found.kind = directory
	case fs.ModeSymlink:
		found.kind = symlink
	case 0:
		found.kind = file
		found.stamp, err = opened.stamp()
	}
	return found, err
}

func (fd descriptor) stamp() (stamp, error) {
	var id windows.ByHandleFileInformation
	basic, err := fd.basics()
	err = errors.Join(err, windows.GetFileInformationByHandle(fd.handle(), &id))
	if basic.changed == 0 { // FAT has no change time, so its files are never cached.
		basic.changed = math.MaxUint64
	}
	// On Windows a program can set the change time too, and a copy may keep the change time of its original. So the stamp also
	// includes the file's last journal entry.
	index := uint64(id.FileIndexHigh)<<32 | uint64(id.FileIndexLow)
	return stamp{basic.written, basic.changed, index ^ bits.RotateLeft64(fd.lastJournalEntry(), 32)}, err
}

// lastJournalEntry returns the number of the file's last change; 0 if its volume keeps no journal.
func (fd descriptor) lastJournalEntry() uint64 {
	const readFileUSNData, usnOffset = 0x900eb, 24 // The offset is for a USN_RECORD_V2, the default format.
	var record [1 << 10]byte
	if windows.DeviceIoControl(fd.handle(), readFileUSNData, nil, 0, &record[0], uint32(len(record)), new(uint32), nil) != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(record[usnOffset:])
}

func (fd descriptor) readLink(name string) (string, error) {
	path := filepath.Join(fd.Name(), name)
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	written, err := os.Readlink(path)
	return disk.LinkTarget(written, info), err
}

// now reads the file system's clock. That clock is coarser than the process's, and on a network disk it
// belongs to another machine.
func (w Workspace) now() (uint64, error) {
	if err := os.Chtimes(w.Scratch(), time.Time{}, time.Now()); err != nil {
		return 0, err
	}
	dir, err := anywhere.openDir(w.Scratch())
	if err != nil {
		return 0, err
	}
	defer dir.close()
	basic, err := dir.basics()
	return basic.changed, err
}
