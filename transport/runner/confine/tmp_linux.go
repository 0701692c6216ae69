package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mostShown bounds the cost of a crowded /tmp. Each entry that is shown takes a mount, and an open file until it is mounted.
const mostShown = 256

// replaceTmp puts the run's own directory at /tmp, unless a person has allowed the real one. What the real one holds stays readable,
// since a source or a tool may be there. It returns what to mount at a path in place of the path itself.
func replaceTmp(paths Paths, own string, command []string) map[string]string {
	const tmp = "/tmp"
	if paths.at(tmp) == Write {
		return nil
	}
	for _, entry := range entriesToShow(tmp, slices.Concat(command, paths.sorted())) {
		path := filepath.Join(tmp, entry.Name())
		_, listed := paths[path]
		switch {
		case listed:
		case entry.IsDir() || entry.Mode().IsRegular():
			paths[path] = Read
		case entry.Mode().Type() == fs.ModeSymlink:
			if target, err := os.Readlink(path); err == nil {
				_ = os.Symlink(target, filepath.Join(own, entry.Name())) // The run's own entry comes first.
			}
		}
	}
	paths[tmp] = Write
	return map[string]string{tmp: own}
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
