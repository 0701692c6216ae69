package checkpoint

import "io/fs"

// Lstat returns the type and permission bits of what is at a path, and the target of a link. It follows no link.
func (t *Tree) Lstat(at string) (mode fs.FileMode, target string, err error) {
	n, err := t.find(at)
	if err != nil {
		return 0, "", err
	}
	switch n.kind {
	case directory:
		return fs.ModeDir, "", nil
	case symlink:
		return fs.ModeSymlink, n.target, nil
	case file:
		return fs.FileMode(n.mode).Perm(), "", nil
	default:
		return 0, "", fs.ErrNotExist
	}
}
