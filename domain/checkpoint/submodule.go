package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/fault"
)

// Submodule is the state of one submodule in a directory.
type Submodule struct {
	Path Path `json:"path"`
	// Staged is the commit in the parent repository's index. Head is the commit that is checked out, if any.
	Staged string `json:"staged"`
	Head   string `json:"head,omitempty"`
	Holder
}

// Holder says which repository a submodule belongs to. Its zero value is the top-level repository.
type Holder struct {
	// In is the outermost repository on the path to the submodule that is not itself a submodule.
	In Path `json:"in,omitempty"`
	// Loose marks a repository that is not a submodule of any repository in the directory. It may still be a submodule of a
	// repository above the source.
	Loose bool `json:"loose,omitempty"`
}

// Bump is a change to a submodule. Copying files cannot make it, since it lies in .git.
type Bump struct {
	Path Path `json:"path"`
	// Commit is empty if the submodule was removed.
	Commit     string `json:"commit"`
	CheckedOut bool   `json:"checked_out"`
	Holder
}

func (b Bump) String() string {
	switch {
	case b.Commit == "":
		return fmt.Sprintf("%s is removed", b.Path)
	case !b.CheckedOut:
		return fmt.Sprintf("%s is at %s, and not checked out", b.Path, b.Commit)
	}
	return fmt.Sprintf("%s is at %s", b.Path, b.Commit)
}

func submoduleAt(all []Submodule, at Path) Submodule {
	if i := slices.IndexFunc(all, func(s Submodule) bool { return s.Path == at }); i >= 0 {
		return all[i]
	}
	return Submodule{Path: at}
}

// state returns the submodule's commit. It prefers the checked-out commit to the staged one, as `git add` would.
func (s Submodule) state() Bump {
	if s.Head == "" {
		return Bump{Path: s.Path, Commit: s.Staged, Holder: s.Holder}
	}
	return Bump{Path: s.Path, Commit: s.Head, CheckedOut: true, Holder: s.Holder}
}

// Commit returns the commit that `git add` would store for the submodule.
func (s Submodule) Commit() string { return s.state().Commit }

// Bumps returns how a sandbox's submodules have changed.
func Bumps(before, now []Submodule) (bumps []Bump) {
	for _, ok := range now {
		switch was := submoduleAt(before, ok.Path); {
		case ok.state() != was.state():
			bumps = append(bumps, ok.state())
		case ok.Staged != was.Staged && ok.Staged != ok.Head: // As after a merge, which leaves the checkout behind.
			bumps = append(bumps, Bump{Path: ok.Path, Commit: ok.Staged, CheckedOut: true, Holder: ok.Holder})
		}
	}
	for _, was := range before {
		if submoduleAt(now, was.Path).Staged == "" {
			bumps = append(bumps, Bump{Path: was.Path, Holder: was.Holder})
		}
	}
	return bumps
}

// MissingBumps returns the bumps that a source with these submodules still lacks.
func MissingBumps(bumps []Bump, source []Submodule) []Bump {
	return slices.DeleteFunc(slices.Clone(bumps), func(b Bump) bool {
		there := submoduleAt(source, b.Path)
		if b.Loose && (there.Loose || there.Staged == "") { // Its commits arrive as changes to files, like the top-level repository's.
			return true
		}
		made := there.state()
		return made.Commit == b.Commit && made.CheckedOut == b.CheckedOut || there.Loose && b.Commit == ""
	})
}

// WithChanges returns the bumps of the submodules whose files have changed. It is the only evidence available for a sandbox whose
// initial submodules were not recorded.
func WithChanges(bumps []Bump, changes []Change) []Bump {
	return slices.DeleteFunc(slices.Clone(bumps), func(b Bump) bool {
		return !slices.ContainsFunc(changes, func(c Change) bool { return strings.HasPrefix(string(c.Path), string(b.Path)+"/") })
	})
}

// RefuseBumps says why a sandbox with such changes cannot be applied yet.
func RefuseBumps(bumps []Bump) error {
	return fault.Refusal("submodule", "the sandbox has changes to submodules, which copying files cannot make:%s\n"+
		"Make the same in the source, as with `git -C PATH fetch` and `git -C PATH checkout COMMIT`, or `git submodule add`, `update --init` or `deinit`, "+
		"and apply again. A commit that a step made has to be fetched from the sandbox.", indented(Names(bumps)))
}
