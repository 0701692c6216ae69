package actors

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/transport/runner/disk"
)

// searchPaths are the variables by which a shell that has activated something in the source would have steps use it.
var searchPaths = []string{
	"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "PYTHONPATH", "PYTHONHOME", "NODE_PATH",
	"GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH", "GOBIN", "GOWORK", "CARGO_TARGET_DIR",
}

// awayFromSource points at the sandbox those search paths of a local plan's environment that lead into its source,
// and has Python import from the sandbox what is installed in place from the source.
func awayFromSource(o owner, env []string) []string {
	p, isPlan := o.(planOwner)
	if !isPlan || len(env) == 0 || p.Plan.Terminal != config.Local || p.Plan.Sandbox == "" {
		return env
	}
	source := disk.ExpandHome(p.Stored.Settings().Source.Dir)
	if source == "" {
		return env
	}
	resolved, _ := disk.Resolve(source) // A source that has gone has no other name.
	inSandbox := func(entry string) (string, bool) {
		for _, top := range []string{source, resolved} {
			if within, err := filepath.Rel(top, entry); err == nil && filepath.IsAbs(entry) && filepath.IsLocal(within) {
				return filepath.Join(p.Plan.Sandbox, within), true
			}
		}
		return entry, false
	}
	env = slices.Clone(env)
	for i, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if !slices.Contains(searchPaths, name) {
			continue
		}
		entries := filepath.SplitList(value)
		for n, entry := range entries {
			entries[n], _ = inSandbox(entry)
		}
		env[i] = name + "=" + strings.Join(entries, string(filepath.ListSeparator))
	}
	var first []string
	for _, dir := range editableInstalls(env) {
		if copied, inSource := inSandbox(dir); inSource && !slices.Contains(first, copied) {
			first = append(first, copied)
		}
	}
	if len(first) == 0 {
		return env
	}
	// Python looks in PYTHONPATH before any install.
	first = append(filepath.SplitList(variable(env, "PYTHONPATH")), first...)
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "PYTHONPATH=") })
	return append(env, "PYTHONPATH="+strings.Join(first, string(filepath.ListSeparator)))
}

func variable(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// mappedPackage is an entry of the table by which setuptools finds an editable package.
var mappedPackage = regexp.MustCompile(`'([\w.]+)': '(/[^']+)'`)

// editableInstalls returns the directories from which the Pythons that an environment has activated, or has on its PATH, import in place.
func editableInstalls(env []string) (dirs []string) {
	prefixes := []string{variable(env, "VIRTUAL_ENV"), variable(env, "CONDA_PREFIX")}
	for _, bin := range filepath.SplitList(variable(env, "PATH")) {
		prefixes = append(prefixes, filepath.Dir(bin))
	}
	for _, prefix := range slices.Compact(slices.Sorted(slices.Values(prefixes))) {
		if !filepath.IsAbs(prefix) {
			continue
		}
		for _, line := range linesOf(prefix, "lib/python*/*-packages/*.pth") {
			dirs = append(dirs, strings.TrimSpace(line))
		}
		for _, line := range linesOf(prefix, "lib/python*/*-packages/__editable__*_finder.py") {
			for _, entry := range mappedPackage.FindAllStringSubmatch(line, -1) {
				if dir, found := strings.CutSuffix(entry[2], "/"+strings.ReplaceAll(entry[1], ".", "/")); found {
					dirs = append(dirs, dir)
				}
			}
		}
	}
	return dirs
}

// linesOf passes over a file that cannot be read, as Python does.
func linesOf(dir, pattern string) (lines []string) {
	files, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, file := range files {
		text, _ := os.ReadFile(filepath.Join(dir, file))
		lines = slices.AppendSeq(lines, strings.Lines(string(text)))
	}
	return lines
}
