package checkpoint

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/windows"

	"agentsctl/transport/runner/disk"
)

// maxSingleSyncs is never reached: an ordinary user cannot sync a whole disk.
const maxSingleSyncs = math.MaxInt

const ownerWrites = 0o200

// keptMode returns the part of a mode that Windows stores: whether a file is read-only.
func keptMode(mode uint32, isDir bool) uint32 {
	if isDir {
		return 0o755
	}
	return 0o444 | mode&ownerWrites
}

// foldCase is applied to patterns, and to the paths that they are matched against. Otherwise `protect:
// [.github/]` would miss .GitHub.
func foldCase(path string) string { return strings.ToLower(path) }

// blocksRename reports whether a file or a link must be removed before another takes its
// name. Making a file writable instead would reach its other hard links, and a link may be a directory.
func blocksRename(before, after entry) bool {
	return before.kind == file && before.mode&ownerWrites == 0 || before.kind == symlink || after.kind == symlink
}

// checkNames refuses a surveyed directory whose new names this system cannot have, here or
// in a directory that is yet to be built.
func checkNames(dir string, listed []string, d *delta) error {
	taken := map[string]string{}
	for _, name := range listed {
		i, changes := slices.BinarySearchFunc(d.children, name, func(child *delta, name string) int { return strings.Compare(child.name, name) })
		if goes := changes && d.children[i].due && !d.children[i].stays && d.children[i].new.kind == absent; !goes {
			taken[strings.ToUpper(name)] = name
		}
	}
	for _, child := range d.children {
		// Even removing such a name could remove another file.
		if !disk.CanName(child.name) && (child.new.kind != absent || child.found.kind != absent) {
			return fmt.Errorf("the checkpoint has %q in %s, a name that Windows cannot have; rename it where it was made, or use a Linux terminal", child.name, dir)
		}
		if child.new.kind == absent {
			continue
		}
		key := strings.ToUpper(child.name)
		if other, clash := taken[key]; clash && child.found.kind == absent {
			return fmt.Errorf("%s would hold both %q and %q, which Windows takes for one name; rename or remove one of them", dir, other, child.name)
		}
		taken[key] = child.name
		if !child.entered && child.new.kind == directory {
			if err := checkNames(filepath.Join(dir, child.name), nil, child); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepAccess gives out the access control list of the file that it replaces, if that file did not inherit its rights. Otherwise
// out inherits its rights from the directory, as the old file did.
func keepAccess(out, replaced *os.File) error {
	was, err := windows.GetSecurityInfo(windows.Handle(replaced.Fd()), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil || was == nil {
		return nil //nolint:nilerr // The disk keeps no rights.
	}
	if control, _, err := was.Control(); err != nil || control&windows.SE_DACL_PROTECTED == 0 {
		return err
	}
	list, _, err := was.DACL()
	if err == nil {
		const protected = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
		err = windows.SetNamedSecurityInfo(out.Name(), windows.SE_FILE_OBJECT, protected, nil, nil, list, nil)
	}
	if err != nil {
		return fmt.Errorf("its access control list cannot be kept: %w", err)
	}
	return nil
}

// applyLock opens the file that an apply locks. Windows cannot lock a directory, so all applies under one root share a lock file.
func (s *Store) applyLock(*os.Root) (*os.File, error) {
	return disk.OpenFile(filepath.Join(s.dir, "apply.lock"), os.O_RDWR|os.O_CREATE)
}

// aclAt returns nil, since an ACL on Windows does not affect the mode.
func aclAt(string) acl { return nil }

func defaultACL(string) acl { return nil }

func (descriptor) acl() acl { return nil }

func setACL(*os.File, acl) error { return nil }

// hasOtherNames returns false, since a FileInfo on Windows has no link count.
func hasOtherNames(os.FileInfo) bool { return false }
