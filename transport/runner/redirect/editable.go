package redirect

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// This file finds out whether a Python has an editable install of the source. Every launch asks, so it looks at files: starting
// Python would take longer than the rest of a launch.

// libraries match the directories of packages below a prefix.
var libraries = []string{"lib*/py*/*-packages", "local/lib/python*/dist-packages"}

// prefixOf returns the directory above a Python's bin.
func prefixOf(python string) string { return filepath.Dir(filepath.Dir(python)) }

// packageDirs returns the directories from which a Python may import packages.
func packageDirs(python string, env []string) []string {
	prefix := prefixOf(python)
	dirs := glob(prefix, libraries...)
	settings, err := os.ReadFile(filepath.Join(prefix, "pyvenv.cfg"))
	if err == nil && !strings.Contains(string(settings), "include-system-site-packages = true") {
		return dirs
	}
	if resolved, err := disk.Resolve(python); err == nil && prefixOf(resolved) != prefix {
		dirs = append(dirs, glob(prefixOf(resolved), libraries...)...)
	}
	home := process.Variable(env, "HOME")
	user := cmp.Or(process.Variable(env, "PYTHONUSERBASE"), filepath.Join(home, ".local"))
	return slices.Concat(dirs, glob(user, libraries...), glob(home, "Library/Python/*/lib/python/site-packages"))
}

// isShim reports whether a program is one by which pyenv, asdf or mise chooses a version.
func isShim(program string) bool { return filepath.Base(filepath.Dir(program)) == "shims" }

// behindShim returns the Python that a shim runs in the source. It is empty if there is none, or if no version has an editable
// install of the source.
func (m mapping) behindShim(shim string, env []string) string {
	versions := glob(prefixOf(shim), "versions/*/bin/python3", "installs/python/*/bin/python3")
	if !slices.ContainsFunc(versions, func(python string) bool { return m.installedIn(packageDirs(python, env)) }) {
		return ""
	}
	python, _ := runPython(shim, m.source[0], env, "import sys; print(sys.executable)") // A Python that cannot start imports nothing.
	return python
}

// installedIn reports whether one of the directories has a link into the source, or a .pth file or a finder that names it.
func (m mapping) installedIn(dirs []string) bool {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // Python cannot import from it either.
		for _, entry := range entries {
			if slices.ContainsFunc(pathsIn(dir, entry), func(path string) bool { return m.move(path) != path }) {
				return true
			}
		}
	}
	return false
}

// pathsIn returns whatever in an entry of a directory of packages could be a path that is imported from.
func pathsIn(dir string, entry fs.DirEntry) (paths []string) {
	name, file := entry.Name(), filepath.Join(dir, entry.Name())
	if entry.Type() == fs.ModeSymlink {
		paths = append(paths, file)
	}
	if isFinder := strings.HasPrefix(name, "_") && strings.HasSuffix(name, ".py"); isFinder || strings.HasSuffix(name, ".pth") {
		text, _ := os.ReadFile(file)
		paths = append(paths, strings.FieldsFunc(string(text), func(c rune) bool { return strings.ContainsRune("\r\n'\"", c) })...)
	}
	return paths
}

// glob matches patterns below a directory, whose own name is no pattern.
func glob(dir string, patterns ...string) (paths []string) {
	if !filepath.IsAbs(dir) {
		return nil
	}
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(dir), pattern) // Each pattern is well formed.
		for _, match := range matches {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	return paths
}
