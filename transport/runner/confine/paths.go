package confine

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Access is what a run can do with a path and all that is beneath it.
type Access int

// Each Access includes those before it. Write also lets a run connect to a socket.
const (
	Hidden Access = iota
	Read
	Write
)

// Paths says what a run can reach. The longest path that holds a file decides. No path has a symbolic link in it, and one may not exist.
type Paths map[string]Access

// at returns the access to a path.
func (p Paths) at(path string) Access {
	for {
		access, listed := p[path]
		if listed || path == filepath.Dir(path) {
			return access
		}
		path = filepath.Dir(path)
	}
}

// sorted puts each directory before what it holds.
func (p Paths) sorted() []string { return slices.Sorted(maps.Keys(p)) }

// narrowsWithin reports whether something in dir has less than the given access.
func (p Paths) narrowsWithin(dir string, access Access) bool {
	for path, own := range p {
		if own < access && path != dir && within(path, dir) {
			return true
		}
	}
	return false
}

// opensWithin reports whether something in a hidden directory is not hidden.
func (p Paths) opensWithin(dir string) bool {
	for path, access := range p {
		if access != Hidden && within(path, dir) {
			return true
		}
	}
	return false
}

type grant struct {
	path   string
	access Access
}

// grant opens paths to the run. An earlier run could have put a link to anywhere in a directory that it was able to write, so
// a path that enters such a directory is opened only if it also ends there.
func (p Paths) grant(wanted []grant, workspace string) {
	changeable := []string{workspace}
	for _, g := range wanted {
		if g.access == Write {
			changeable = append(changeable, resolve(g.path))
		}
	}
	resolved := map[string]string{}
	leaves := func(path, target string) bool {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if resolved[dir] == "" {
				resolved[dir] = resolve(dir)
			}
			if slices.ContainsFunc(changeable, func(top string) bool { return within(resolved[dir], top) && !within(target, top) }) {
				return true
			}
		}
		return false
	}
	for _, g := range wanted {
		if target := resolve(g.path); !leaves(filepath.Clean(g.path), target) {
			p[target] = max(p[target], g.access)
		}
	}
}

// within is true for dir itself too.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	path = filepath.Clean(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// matches returns the paths in dir that match any of the patterns.
func matches(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // A pattern that is not valid matches nothing.
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}
