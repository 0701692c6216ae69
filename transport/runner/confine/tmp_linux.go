package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const tmp = "/tmp"

// ownTmp is a run's own /tmp. What the host's holds stays readable there, since a source or a tool may be in it. Each entry is
// mounted by itself, so that a socket which is later made in the host's /tmp stays out of reach.
type ownTmp struct {
	// host is a read-only copy of the host's /tmp, and top is in memory, where mount points cost least. Both begin as detached mounts.
	host, top int
	// shown has the entries for which the paths had no access of their own.
	shown map[string]tmpEntry
}

// newOwnTmp covers nothing yet. It adds /tmp and the entries to the paths.
func newOwnTmp(paths Paths, entries []tmpEntry) (own *ownTmp, err error) {
	own = &ownTmp{shown: map[string]tmpEntry{}}
	for _, entry := range entries {
		path := filepath.Join(tmp, string(entry.Name))
		if _, listed := paths[path]; listed {
			continue
		}
		own.shown[path] = entry
		if entry.Type != unix.S_IFLNK {
			paths[path] = Read
		}
	}
	paths[tmp] = Write
	if own.host, err = copyTree(tmp, unix.MOUNT_ATTR_RDONLY); err != nil {
		return nil, err
	}
	own.top, err = newTmpfs()
	return own, err
}

// provides reports whether attach does all that a path needs. It is false for a run that has no /tmp of its own.
func (t *ownTmp) provides(path string) bool {
	if t == nil {
		return false
	}
	_, shown := t.shown[path]
	return shown || path == tmp
}

// attach replaces /tmp, and changes the current directory.
func (t *ownTmp) attach() error {
	// Only what is attached can be the source of a bind mount.
	for _, tree := range []int{t.host, t.top} {
		if err := unix.MoveMount(tree, "", unix.AT_FDCWD, tmp, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return err
		}
	}
	if err := unix.Chdir("/proc/self/fd"); err != nil {
		return err
	}
	for path, entry := range t.shown {
		if err := t.show(path, entry); err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
	}
	return nil
}

// show leaves out an entry that has been removed or replaced since it was listed.
//
// A bind mount is read-only as its source is, and takes far less time than copyTree does. It would follow a link that had
// taken the entry's place, so its source is an open file, named by its number.
func (t *ownTmp) show(path string, entry tmpEntry) error {
	name := string(entry.Name)
	source, err := unix.Openat(t.host, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil // The run could not reach it either.
	}
	defer unix.Close(source)
	switch entry.Type {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		if length, err := unix.Readlinkat(source, "", target); err == nil {
			return unix.Symlinkat(string(target[:length]), t.top, name)
		}
		return nil
	case unix.S_IFDIR:
		err = unix.Mkdirat(t.top, name, 0o755)
	default:
		err = unix.Mknodat(t.top, name, unix.S_IFREG|0o600, 0)
	}
	if err != nil {
		return err
	}
	err = unix.Mount(strconv.Itoa(source), path, "", unix.MS_BIND|unix.MS_REC, "")
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return os.Remove(path)
	}
	return err
}

// newTmpfs returns a detached mount of an empty file system.
func newTmpfs() (tree int, err error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
