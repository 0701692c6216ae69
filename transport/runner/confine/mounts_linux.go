package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// mount is one change to the run's view of the file system.
type mount struct {
	path   string
	access Access
	isDir  bool
	// tree is a detached copy of what is to appear at path. A hidden directory has none.
	tree int
}

// mountAll makes the new mount namespace show what paths allows. It adds to paths what only a namespace can do.
func mountAll(r request) error {
	paths := r.Paths
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	// Everything is copied before anything is covered or made read-only.
	var mounts []mount
	var own *ownTmp
	if r.TmpDir != "" {
		tree, err := copyTree(r.Tmp, 0)
		if err == nil {
			own, err = newOwnTmp(paths, r.Shown)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", tmp, err)
		}
		mounts = append(mounts, mount{path: r.TmpDir, access: Write, isDir: true, tree: tree})
	}
	hideSockets(paths, environmentOf(r.Env).runtimeDir())
	delete(paths, "/dev/ptmx") // fillDev links it to the run's own TTYs.
	for _, path := range paths.sorted() {
		if own.provides(path) {
			continue
		}
		m, needed, err := prepare(paths, path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if needed {
			mounts = append(mounts, m)
		}
	}
	if paths["/"] != Write {
		if err := makeReadOnly("/", unix.AT_RECURSIVE); err != nil {
			return err
		}
	}
	if own != nil {
		if err := own.attach(); err != nil {
			return fmt.Errorf("%s: %w", tmp, err)
		}
	}
	for _, m := range mounts {
		if err := m.attach(paths); err != nil {
			return fmt.Errorf("%s: %w", m.path, err)
		}
	}
	if err := fillDev(); err != nil {
		return fmt.Errorf("/dev: %w", err)
	}
	return sealCovers(mounts)
}

// prepare copies what is to appear at a path. Nothing is needed if the path does not exist, or if it has the access of its directory.
func prepare(paths Paths, path string) (m mount, needed bool, err error) {
	m = mount{path: path, access: paths[path], tree: -1}
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() == fs.ModeSymlink || path == "/" {
		return m, false, nil //nolint:nilerr // The run cannot reach it either.
	}
	m.isDir = info.IsDir()
	// A writable path is mounted even in a writable directory, since that may be the one that replaces /tmp.
	if m.access != Write && m.access == paths.at(filepath.Dir(path)) {
		return m, false, nil
	}
	switch {
	case m.access == Hidden && m.isDir:
		return m, true, nil
	case m.access == Hidden: // Not even root can open a device on a mount that forbids devices.
		m.tree, err = copyTree(os.DevNull, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV)
		return m, true, err
	case m.access == Read:
		m.tree, err = copyTree(path, unix.MOUNT_ATTR_RDONLY)
	default:
		m.tree, err = copyTree(path, 0)
	}
	if errors.Is(err, unix.ENOENT) {
		return m, false, nil
	}
	return m, true, err
}

// copyTree returns a detached copy of the mounts at a path, with further attributes.
func copyTree(path string, attributes uint64) (tree int, err error) {
	tree, err = unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil || attributes == 0 {
		return tree, err
	}
	return tree, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

func makeReadOnly(path string, flags uint) error {
	return unix.MountSetattr(unix.AT_FDCWD, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func (m mount) attach(paths Paths) error {
	err := m.makeMountPoint()
	switch {
	case err != nil:
	case m.tree >= 0:
		err = unix.MoveMount(m.tree, "", unix.AT_FDCWD, m.path, unix.MOVE_MOUNT_F_EMPTY_PATH)
	case paths.opensWithin(m.path):
		err = unix.Mount("hidden", m.path, "tmpfs", unix.MS_NOSUID, "mode=755")
	default: // A refusal tells a person more than a missing file would.
		err = unix.Mount("hidden", m.path, "tmpfs", unix.MS_NOSUID, "mode=0")
	}
	// Something has removed the path since it was copied. It is then missing, or lies in a read-only directory.
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EROFS) {
		return nil
	}
	return err
}

// makeMountPoint makes the path again if an earlier mount has covered it.
func (m mount) makeMountPoint() error {
	if exists(m.path) {
		return nil
	}
	if m.isDir {
		return os.MkdirAll(m.path, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(m.path, nil, 0o600)
}

// fillDev gives the run TTYs and shared memory of its own, and the links that /dev always has.
func fillDev() error {
	if exists("/dev/fd") { // A person has allowed the real /dev.
		return nil
	}
	var err error
	for name, target := range map[string]string{"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"} {
		err = errors.Join(err, os.Symlink(target, "/dev/"+name))
	}
	if exists("/dev/shm") {
		err = errors.Join(err, unix.Mount("shm", "/dev/shm", "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, ""))
	}
	if exists("/dev/pts") {
		err = errors.Join(err, unix.Mount("pts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620"))
		err = errors.Join(err, os.Symlink("pts/ptmx", "/dev/ptmx"))
	}
	return err
}

// sealCovers makes hidden directories read-only, now that they have their mount points.
func sealCovers(mounts []mount) error {
	for _, m := range mounts {
		if m.tree >= 0 {
			continue
		}
		if err := makeReadOnly(m.path, 0); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("%s: %w", m.path, err)
		}
	}
	return nil
}
