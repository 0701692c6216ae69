package confine

import (
	"cmp"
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

// leastWithin returns, for each directory that holds listed paths, the least access that any of those has.
func (p Paths) leastWithin() map[string]Access {
	least := map[string]Access{}
	for path, access := range p {
		for path != filepath.Dir(path) {
			path = filepath.Dir(path)
			if known, found := least[path]; found && known <= access {
				break
			}
			least[path] = access
		}
	}
	return least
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

// grant opens the wanted paths to the run. An earlier run could have put a link to anywhere in a directory that it was able to write, so
// a path that enters such a directory is opened only if it also ends there.
func (p *planner) grant() {
	changeable := []string{p.resolve(p.Workspace)}
	for _, g := range p.wanted {
		if g.access == Write {
			changeable = append(changeable, p.resolve(g.path))
		}
	}
	leaves := func(path, target string) bool {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			entered := p.resolve(dir)
			if slices.ContainsFunc(changeable, func(top string) bool { return within(entered, top) && !within(target, top) }) {
				return true
			}
		}
		return false
	}
	for _, g := range p.wanted {
		if target := p.resolve(g.path); !leaves(filepath.Clean(g.path), target) {
			p.Paths[target] = max(p.Paths[target], g.access)
		}
	}
}

// within is true for dir itself too.
func within(path, dir string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && (rest == "" || rest[0] == '/' || strings.HasSuffix(dir, "/"))
}

// resolver remembers where paths lead. A launch resolves hundreds, most of them in the same few directories.
type resolver map[string]string

// resolve follows the links in as much of a path as exists.
func (r resolver) resolve(path string) string {
	path = filepath.Clean(path)
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	if target, known := r[path]; known {
		return target
	}
	target := filepath.Join(r.resolve(parent), filepath.Base(path))
	if _, err := os.Readlink(target); err == nil {
		followed, _ := filepath.EvalSymlinks(target) // A link that leads nowhere stands for itself.
		target = cmp.Or(followed, target)
	}
	r[path] = target
	return target
}

func resolve(path string) string { return resolver{}.resolve(path) }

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
