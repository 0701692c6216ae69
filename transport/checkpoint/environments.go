package checkpoint

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	record "agentsctl/domain/checkpoint"
)

// Environments decides whether to apply the Python and conda environments, and the CMake and Meson builds, that steps made. Their
// files contain the sandbox's path, so by default they are left out, like the files that git ignores.
type Environments struct {
	// Wanted applies them all, but never over an environment that the source already has.
	Wanted bool
	// Named is like Wanted, but only for the environments whose directories it matches.
	Named Patterns
	// Tracked returns the paths below a directory of the sandbox that git tracks, which are always applied. It may be nil.
	Tracked func(dir string) map[string]bool
}

// NamedIn returns the `copy.include` patterns whose last element has no wildcard.
func NamedIn(include []string) Patterns {
	return ParsePatterns(slices.DeleteFunc(slices.Clone(include), func(pattern string) bool { return strings.ContainsAny(path.Base(pattern), "*?[") }))
}

// CMakeFiles is in each directory that CMake has configured.
const CMakeFiles = "CMakeFiles"

// CMakeParts returns the names that `cmake .` adds to a project's directory. inCMakeFiles reports whether
// that directory's CMakeFiles holds a name.
func CMakeParts(inCMakeFiles func(name string) bool) []string {
	parts := []string{CMakeFiles, "CMakeCache.txt", "cmake_install.cmake", "CTestTestfile.cmake", "CPackConfig.cmake", "CPackSourceConfig.cmake"}
	if inCMakeFiles("progress.marks") { // With another generator, a Makefile is the user's own.
		parts = append(parts, "Makefile")
	}
	if inCMakeFiles("rules.ninja") {
		parts = append(parts, "build.ninja", ".ninja_deps", ".ninja_log")
	}
	return parts
}

// added returns the change that makes a new entry in a directory; nil if there is none.
func (d *delta) added(name string) *delta {
	i, found := slices.BinarySearchFunc(d.children, name, func(child *delta, name string) int { return strings.Compare(child.name, name) })
	if !found || d.children[i].old.kind != absent {
		return nil
	}
	return d.children[i]
}

// environment detects whether d adds an environment. It returns the file name that identifies the
// environment, and the changes that make it up.
func (d *delta) environment() (marker string, parts []*delta) {
	adds := func(name string) bool { return d.added(name) != nil }
	addsBelow := func(name string) bool {
		return slices.ContainsFunc(d.children, func(child *delta) bool { return child.added(name) != nil })
	}
	switch {
	case d.old.kind == absent && adds("pyvenv.cfg") && addsBelow("activate"):
		return "pyvenv.cfg", d.children
	case d.old.kind == absent && adds("conda-meta") && addsBelow("history"):
		return "conda-meta", d.children
	case d.old.kind == absent && adds("meson-private"):
		return "meson-private", d.children
	case d.old.kind == absent && adds("CMakeCache.txt") && adds(CMakeFiles) && !adds("CMakeLists.txt"):
		return "CMakeCache.txt", d.children
	case adds(CMakeFiles):
		for _, name := range CMakeParts(func(name string) bool { return d.added(CMakeFiles).added(name) != nil }) {
			if adds(name) {
				parts = append(parts, d.added(name))
			}
		}
		return CMakeFiles, parts
	}
	return "", nil
}

// leftOut returns the paths of environments that are not to be applied. source is empty if the source is on another machine.
func (e Environments) leftOut(d *delta, source string) (paths []record.Path) {
	judged := map[*delta]bool{}
	d.walk("", func(dir string, d *delta) bool {
		if judged[d] {
			return false
		}
		marker, parts := d.environment()
		for _, part := range parts {
			judged[part] = true
		}
		if len(parts) > 0 && !e.applies(dir, marker, source) {
			paths = append(paths, e.untracked(dir, marker, parts)...)
		}
		return true
	})
	return paths
}

func (e Environments) applies(dir, marker, source string) bool {
	if !e.Wanted && !e.Named.Match(dir, true, false) {
		return false
	}
	if source == "" {
		return true
	}
	_, err := os.Lstat(filepath.Join(source, dir, marker))
	return err != nil
}

func (e Environments) untracked(dir, marker string, parts []*delta) (paths []record.Path) {
	var tracked map[string]bool
	if e.Tracked != nil {
		tracked = e.Tracked(dir)
	}
	if tracked[path.Join(dir, marker)] { // It is a part of the project, such as a test's fixture.
		return nil
	}
	for _, part := range parts {
		part.walk(dir, func(at string, d *delta) bool {
			for _, l := range d.own(at) {
				if !tracked[at] {
					paths = append(paths, l.path())
				}
			}
			return true
		})
	}
	return paths
}
