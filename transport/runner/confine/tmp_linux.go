package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// mostShown bounds the cost of a crowded /tmp. Each entry that is shown takes a mount, which is about 0.15 ms.
const mostShown = 256

const tmp = "/tmp"

// ownTmp returns the mounts that give a run a /tmp of its own, and its temporary directory there. What the real /tmp holds stays
// readable, since a source or a tool may be there: it is added to the paths. The mount points are in memory, where they cost least.
func ownTmp(r request) ([]mount, error) {
	top, err := newTmpfs()
	if err != nil {
		return nil, err
	}
	for _, entry := range entriesToShow(tmp, slices.Concat(r.Env, r.Argv, r.Mentions, []string{r.Program}, r.Paths.sorted())) {
		path := filepath.Join(tmp, entry.Name())
		_, listed := r.Paths[path]
		switch {
		case listed:
		case entry.IsDir() || entry.Mode().IsRegular():
			r.Paths[path] = Read
		case entry.Mode().Type() == fs.ModeSymlink:
			if target, err := os.Readlink(path); err == nil {
				_ = unix.Symlinkat(target, top, entry.Name()) // Without it, the entry is only not shown.
			}
		}
	}
	r.Paths[tmp] = Write
	own, err := copyTree(r.Tmp, 0)
	return []mount{{path: tmp, access: Write, isDir: true, tree: top}, {path: r.TmpDir, access: Write, isDir: true, tree: own}}, err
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

// entriesToShow returns the newest entries of a directory, and any other whose path is in one of the texts.
func entriesToShow(dir string, texts []string) (shown []fs.FileInfo) {
	entries, _ := os.ReadDir(dir)
	var all []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !strings.Contains(text, dir) })
	text := strings.Join(texts, "\n")
	for i, info := range all {
		if i < mostShown || strings.Contains(text, dir+"/"+info.Name()) {
			shown = append(shown, info)
		}
	}
	return shown
}
