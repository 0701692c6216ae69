//go:build unix

package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The attributes in which Linux keeps a file's access control list.
const (
	posixACL = "system.posix_acl_access"
	nfsACL   = "system.nfs4_acl"
)

// contentAttributes are the extended attributes that describe or sign a file's content. They must not be copied to new content.
var contentAttributes = []string{"security.capability", "security.ima", "security.evm", "com.apple.decmpfs", "com.apple.ResourceFork"}

// keepAccess gives out the owner, group, access control list and extended attributes of the file that it replaces. It copies as
// much as this user is allowed to. It fails only if the new file could be open to people who could not read the old file.
func keepAccess(out, replaced *os.File) error {
	return errors.Join(keepOwner(out, replaced), keepAttributes(out, replaced))
}

func keepOwner(out, replaced *os.File) error {
	info, err := replaced.Stat()
	if err != nil {
		return err
	}
	was, known := info.Sys().(*syscall.Stat_t)
	if !known || out.Chown(int(was.Uid), int(was.Gid)) == nil || out.Chown(-1, int(was.Gid)) == nil {
		return nil
	}
	if now, err := out.Stat(); err == nil {
		if is, known := now.Sys().(*syscall.Stat_t); known && is.Gid == was.Gid { // Some disks refuse any chown.
			return nil
		}
	}
	const groupReads, othersRead = 0o040, 0o004
	if info.Mode()&(groupReads|othersRead) != groupReads {
		return nil
	}
	return fmt.Errorf("you are not in its group %d, so another group could read the new file; change its group or its mode", was.Gid)
}

func keepAttributes(out, replaced *os.File) error {
	from, to := int(replaced.Fd()), int(out.Fd())
	// A file system without extended attributes returns an error, which counts as an empty list.
	listed, _ := readSized(func(into []byte) (int, error) { return unix.Flistxattr(from, into) })
	names := strings.FieldsFunc(string(listed), func(c rune) bool { return c == 0 })
	if !slices.Contains(names, posixACL) {
		_ = unix.Fremovexattr(to, posixACL) // The new file may have inherited an ACL from its directory.
	}
	for _, name := range names {
		if slices.Contains(contentAttributes, name) {
			continue
		}
		value, err := readSized(func(into []byte) (int, error) { return unix.Fgetxattr(from, name, into) })
		if err == nil {
			err = unix.Fsetxattr(to, name, value, 0)
		}
		if err != nil && (name == posixACL || name == nfsACL) {
			return fmt.Errorf("its access control list cannot be kept: %w", err)
		}
	}
	return nil
}

// readSized calls read twice: with no buffer to learn the size, and then with a buffer of that size.
func readSized(read func(into []byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	if size, err = read(data); err != nil {
		return nil, err
	}
	return data[:size], nil
}

// readACL returns the ACL that is stored in an extended attribute of a file.
func readACL(name, attribute string) acl {
	list, _ := readSized(func(into []byte) (int, error) { return unix.Getxattr(name, attribute, into) }) // Most files have none.
	return list
}

func aclAt(name string) acl { return readACL(name, posixACL) }

// defaultACL returns the ACL that everything created in a directory inherits.
func defaultACL(dir string) acl { return readACL(dir, "system.posix_acl_default") }

func (fd descriptor) acl() acl {
	list, _ := readSized(func(into []byte) (int, error) { return unix.Fgetxattr(int(fd), posixACL, into) }) // Most files have none.
	return list
}

// setACL does nothing if the file has that list already, since it may be another user's.
func setACL(f *os.File, list acl) error {
	if len(list) == 0 || bytes.Equal(descriptor(f.Fd()).acl(), list) {
		return nil
	}
	if err := unix.Fsetxattr(int(f.Fd()), posixACL, list, 0); err != nil {
		return fmt.Errorf("its access control list cannot be put back: %w", err)
	}
	return nil
}

// hasOtherNames reports whether a file is a hard link.
func hasOtherNames(info os.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && stat.Nlink > 1
}
