//go:build unix

package checkpoint

import (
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

// ofOldContent are the attributes that vouch for a file's content, and so must not outlast it.
var ofOldContent = []string{"security.capability", "security.ima", "security.evm", "com.apple.decmpfs", "com.apple.ResourceFork"}

// keepAccess gives a file the owner, group, access control list and extended attributes of the one that it replaces.
// It does all that this user may, and fails only if the file would be open to people who could not read the old one.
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
	// A disk that has no attributes lists none.
	listed, _ := readSized(func(into []byte) (int, error) { return unix.Flistxattr(from, into) })
	names := strings.FieldsFunc(string(listed), func(c rune) bool { return c == 0 })
	if !slices.Contains(names, posixACL) {
		_ = unix.Fremovexattr(to, posixACL) // It has one only if its directory hands one down.
	}
	for _, name := range names {
		if slices.Contains(ofOldContent, name) {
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

// readSized makes a call that, given no room, says how much it needs.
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

// readACL returns the list that a file has in an attribute.
func readACL(name, attribute string) acl {
	list, _ := readSized(func(into []byte) (int, error) { return unix.Getxattr(name, attribute, into) }) // Most files have none.
	return list
}

func aclAt(name string) acl { return readACL(name, posixACL) }

// handsDownACL reports whether a directory gives a list to all that is made in it.
func handsDownACL(dir string) bool { return len(readACL(dir, "system.posix_acl_default")) > 0 }

// hasOtherNames reports whether a file is a hard link.
func hasOtherNames(info os.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && stat.Nlink > 1
}
