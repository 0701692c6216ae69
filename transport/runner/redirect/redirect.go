// Package redirect makes a run use its sandbox where its environment would lead it to the source. A check that imported or
// executed the source's files would pass, whatever the run had done to the sandbox's files.
//
// The package covers search paths, and Python packages that are installed in place. A path that a command
// spells out is left alone.
package redirect

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// searchPaths are the variables that can point into the source, as they do when the user's shell has
// activated an environment there.
var searchPaths = []string{
	"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "PYTHONPATH", "PYTHONHOME", "NODE_PATH",
	"GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "GOBIN", "GOWORK", "CARGO_TARGET_DIR",
}

const listSeparator = string(filepath.ListSeparator)

// Run names the directories of a run.
type Run struct {
	// Source is a directory or a git URL. Only a file: URL leads to anything on this machine.
	Source  string
	Sandbox string
	// Root is the terminal's root. If it lies within the source, it is not part of the copy.
	Root string
}

// Environ returns env with its paths redirected for the run. It writes nothing outside the root.
func (r Run) Environ(env []string) ([]string, error) {
	source := directoryOf(r.Source)
	if !filepath.IsAbs(source) {
		return env, nil
	}
	startup, err := installStartup(r.Root)
	if err != nil {
		return nil, err
	}
	m := mapping{source: namesOf(source), sandbox: r.Sandbox, kept: slices.Concat(namesOf(r.Sandbox), namesOf(startup))}
	if root := namesOf(r.Root); m.holds(root) {
		m.kept = append(m.kept, root...)
	}
	var moved []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if slices.Contains(searchPaths, process.VariableKey(name)) {
			pair = name + "=" + m.moveAll(value)
		}
		moved = append(moved, pair)
	}
	return r.withOverlay(withStartup(moved, startup, m), m)
}

func directoryOf(source string) string {
	if address, err := url.Parse(source); err == nil && address.Scheme == "file" {
		return address.Path
	}
	return disk.ExpandHome(source)
}

// mapping translates paths in a source to paths in a sandbox. sitecustomize.py follows the same rules.
type mapping struct {
	// source has each spelling of the source's path. kept has each spelling of the directories whose paths are not redirected.
	source, kept []string
	sandbox      string
}

// holds reports whether a directory lies within the source, and is not the source itself.
func (m mapping) holds(names []string) bool {
	rest, found := within(m.source, names)
	return found && rest != "."
}

func (m mapping) moveAll(list string) string {
	entries := strings.Split(list, listSeparator)
	for i, entry := range entries {
		entries[i] = m.move(entry)
	}
	return strings.Join(entries, listSeparator)
}

func (m mapping) move(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	names := namesOf(path)
	rest, inSource := within(m.source, names)
	if _, kept := within(m.kept, names); kept || !inSource {
		return path
	}
	return filepath.Join(m.sandbox, rest)
}

// namesOf returns a path and, if it exists and differs, the path that its links lead to.
func namesOf(path string) []string {
	if resolved, err := disk.Resolve(path); err == nil && resolved != path {
		return []string{path, resolved}
	}
	return []string{path}
}

// within returns the first of names that lies in one of dirs, relative to that directory.
func within(dirs, names []string) (rest string, found bool) {
	for _, name := range names {
		for _, dir := range dirs {
			if rest, found := disk.Within(name, dir); found {
				return rest, true
			}
		}
	}
	return "", false
}
