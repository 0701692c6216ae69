package checkpoint

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"agentsctl/domain/fault"
)

// Path is a path within a workspace. It may hold any bytes. A directory's path ends in a slash.
type Path string

// MarshalText quotes a path that JSON would mangle. It therefore also has to quote a path that already looks quoted.
func (p Path) MarshalText() ([]byte, error) {
	if !utf8.ValidString(string(p)) || strings.HasPrefix(string(p), `"`) {
		return []byte(strconv.Quote(string(p))), nil
	}
	return []byte(p), nil
}

// UnmarshalText undoes MarshalText.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if unquoted, err := strconv.Unquote(string(text)); err == nil && text[0] == '"' {
		*p = Path(unquoted)
	}
	return nil
}

// String gives the path on one line, quoted if it holds anything unusual.
func (p Path) String() string {
	if quoted := strconv.Quote(string(p)); len(quoted) != len(p)+2 {
		return quoted
	}
	return string(p)
}

// List names the first few paths, each on a line of its own.
func List(paths []Path) string { return indented(Names(paths)) }

// Names lists the first few items, and then says how many more there are.
func Names[T fmt.Stringer](items []T) []string { return firstNames(items, 20) }

func firstNames[T fmt.Stringer](items []T, shown int) (names []string) {
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, item.String())
	}
	if len(items) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return names
}

func indented(lines []string) string { return strings.Join(append([]string{""}, lines...), "\n  ") }

// Action is what happens to a path.
type Action string

// The actions. Modified covers content, mode, and a file becoming a link.
const (
	Added    Action = "added"
	Modified Action = "modified"
	Removed  Action = "removed"
)

// Change is one difference between two trees. A directory is listed only for its
// mode, or if it comes or goes with nothing in it.
type Change struct {
	Path   Path   `json:"path"`
	Action Action `json:"action"`
}

// Comparison is the difference between two trees, and what stands in the way of applying it.
type Comparison struct {
	Changes []Change `json:"changes"`
	// Conflicts are the paths that also changed in the source, and cannot be merged.
	Conflicts []Path `json:"conflicts"`
	// Merged are those of Changes that also changed in the source, and get the changes of both.
	Merged []Path `json:"merged"`
	// Ignored are left out of Changes because git ignores them.
	Ignored []Path `json:"ignored"`
	// Protected are changes that the plan's `protect` forbids.
	Protected []Breach `json:"protected"`
	// Withheld are new files that are left out of a branch because they look like credentials.
	Withheld []Path `json:"withheld"`
	// Refs have commits that exist only in the sandbox, and that no apply delivers.
	Refs []Ref `json:"refs"`
	// Submodules are changes that have to be made in the source by hand.
	Submodules []Bump `json:"submodules,omitempty"`
	// Uncommitted has the paths at which a branch leaves out what the source had not committed when the plan began.
	Uncommitted []Path `json:"uncommitted,omitempty"`
	// NotShown has the files that the plan changed, and that such a branch leaves as they were committed.
	NotShown []Path `json:"not_shown,omitempty"`
	// Diverges says that such a branch is not simply ahead of the commit at which the plan began.
	Diverges bool `json:"diverges,omitempty"`
}

// Listed returns the comparison with nil lists made empty, so that none is null in JSON.
func (c Comparison) Listed() Comparison {
	return Comparison{
		append([]Change{}, c.Changes...), append([]Path{}, c.Conflicts...), append([]Path{}, c.Merged...), append([]Path{}, c.Ignored...),
		append([]Breach{}, c.Protected...), append([]Path{}, c.Withheld...), append([]Ref{}, c.Refs...), c.Submodules, c.Uncommitted, c.NotShown, c.Diverges,
	}
}

// Notes describes what an apply leaves behind in the sandbox, besides what git ignores.
func (c Comparison) Notes() (notes []string) {
	if len(c.Withheld) > 0 {
		notes = append(notes, "these files look like credentials, and are held back:"+List(c.Withheld)+"\n"+PushAdvice)
	}
	if len(c.Uncommitted) > 0 {
		notes = append(notes, "the branch leaves out the work that was uncommitted in the source when the plan began, in:"+List(c.Uncommitted))
	}
	if len(c.NotShown) > 0 {
		notes = append(notes, "the branch cannot show what the plan did to these files, such as undoing uncommitted work:"+List(c.NotShown))
	}
	if c.Diverges {
		notes = append(notes, "a step amended, dropped or brought in commits of the source's, so the branch's history is not just the plan's commits on top of yours; look with `git log --graph`")
	}
	if len(c.Refs) > 0 {
		notes = append(notes, "these branches, tags or stashes have work that exists only in the sandbox, and an apply does not deliver it:"+DescribeRefs(c.Refs))
	}
	return notes
}

// Delivered describes a branch that has these changes, and whose tip is commit.
func (c Comparison) Delivered(commit string) Delivered {
	return Delivered{Commit: commit, Changes: len(c.Changes), Ignored: len(c.Ignored), Notes: c.Notes()}
}

// Obstacle returns why the changes must not be applied; nil if they may.
func (c Comparison) Obstacle() error {
	switch {
	case len(c.Protected) > 0:
		return fault.Refusal("protected", "the sandbox has changes to protected paths:%s\n"+
			"Take them back with `agentsctl plan rollback ID c1 --path PATH`, and apply again.", DescribeBreaches(c.Protected))
	case len(c.Submodules) > 0:
		return RefuseBumps(c.Submodules)
	case len(c.Conflicts) > 0:
		return fault.Refusal("conflict", "these paths also changed in the source, and the two changes conflict:%s\n"+
			"Put each back as it was, or make it the same as the sandbox's, and apply again.", List(c.Conflicts))
	}
	return nil
}

// RefuseLateChanges says why an apply stops if the source has changed at some paths since it was checked; nil if there are none.
func RefuseLateChanges(paths []Path) error {
	if len(paths) == 0 {
		return nil
	}
	return fault.Refusal("conflict", "these paths changed in the source while the apply was under way, which is a conflict:%s\n"+
		"Apply again, which merges them if it can.", List(paths))
}

// Breach is a changed path, and the pattern that protects it.
type Breach struct {
	Path Path   `json:"path"`
	Rule string `json:"rule"`
}

func (b Breach) String() string { return fmt.Sprintf("%s (protect: %s)", b.Path, b.Rule) }

// DescribeBreaches names the first few, each on a line of its own.
func DescribeBreaches(breaches []Breach) string { return indented(firstNames(breaches, 10)) }

// Guard holds the paths that must stay as they were in a tree.
type Guard struct {
	Baseline string
	// Patterns are in gitignore syntax.
	Patterns []string
}
