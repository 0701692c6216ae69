package checkpoint

import (
	"fmt"
	"strings"

	"agentsctl/domain/document"
)

// Copy adjusts which paths a copy, an upload, a move and a mirror include. Its patterns are in gitignore syntax.
type Copy struct {
	// Include names paths that are copied although git ignores them.
	Include []string `json:"include,omitempty"`
	// Exclude names paths that are not copied, even if Include names them too.
	Exclude []string `json:"exclude,omitempty"`
}

// ReadCopy reads a `copy` setting.
func ReadCopy(v document.Value) (c Copy) {
	v.Read(document.Fields{
		"include": func(v document.Value) { c.Include = document.List(v, ReadPattern) },
		"exclude": func(v document.Value) { c.Exclude = document.List(v, ReadPattern) },
	})
	return c
}

// Reason says why a copy leaves a path out.
type Reason string

// The reasons. All but the first two are for directories whose files contain the path where they were made. A copy of such a
// directory would go on reading and writing the original.
const (
	GitIgnored Reason = "ignored"
	Excluded   Reason = "excluded"
	Virtualenv Reason = "virtualenv"
	CondaEnv   Reason = "conda"
	CMakeBuild Reason = "cmake"
	MesonBuild Reason = "meson"
)

// Omission is a path that a copy leaves out, with all that is below it.
type Omission struct {
	Path   Path
	Reason Reason
}

// DescribeOmissions gives one line for each reason.
func DescribeOmissions(omitted []Omission) (lines []string) {
	paths := map[Reason][]Path{}
	for _, o := range omitted {
		paths[o.Reason] = append(paths[o.Reason], o.Path)
	}
	const tied = " would still use the directory that it was made in; make a new one in a step, as with: "
	for _, kind := range []struct {
		reason Reason
		format string
	}{
		{GitIgnored, "left out what git ignores: %s; `copy.include` takes such paths along"},
		{Excluded, "left out what `copy.exclude` names: %s"},
		{Virtualenv, "left out %s: a copy of a Python virtual environment" + tied + "python3 -m venv .venv && .venv/bin/pip install -e ."},
		{CondaEnv, "left out %s: a copy of a conda environment" + tied + "conda env create --prefix ./env"},
		{CMakeBuild, "left out %s: a copy of a CMake build directory" + tied + "cmake -B build"},
		{MesonBuild, "left out %s: a copy of a Meson build directory" + tied + "meson setup build"},
	} {
		if len(paths[kind.reason]) > 0 {
			lines = append(lines, fmt.Sprintf(kind.format, Inline(paths[kind.reason])))
		}
	}
	return lines
}

// Few is how many paths fit on a line.
const Few = 5

// Inline names the first few paths on one line.
func Inline(paths []Path) string {
	var names []string
	for _, at := range paths[:min(len(paths), Few)] {
		names = append(names, at.String())
	}
	if len(paths) > Few {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-Few)
	}
	return strings.Join(names, ", ")
}

// Copied describes a sandbox that was just made, or moved.
type Copied struct {
	// Notices say what was left out of the sandbox.
	Notices []string
	// Stranded are the first few paths that a move left behind, and of which the source has no identical copy.
	Stranded []Path
	// Submodules are the submodules that the sandbox starts with. The list is valid only if SubmodulesKnown is set.
	Submodules      []Submodule
	SubmodulesKnown bool
	// Head is the commit that is checked out, if the sandbox is the top of a repository.
	Head string
}
