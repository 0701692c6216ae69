package work

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// Search looks in a workspace for work that exists nowhere else. It asks the terminal only what
// its fields call for, and even a search that asks nothing shows that the terminal answers.
type Search struct {
	Workspace
	// Refs asks for the commits that neither the source nor a remote has.
	Refs bool
	// Source is the source's directory, if that is on this terminal. Pushed has commits that a remote is known to have.
	Source string
	Pushed []string

	// Delivery asks what an apply would do. AppliedAt is set if one has been made: it is the
	// tree that was applied, so only changes since then count. LeftOut says that the apply
	// may have left files behind.
	Delivery  *Delivery
	AppliedAt string
	LeftOut   bool
	// EndedAt, if it is set, is the tree that the steps left in a workspace that was never applied.
	EndedAt string
	// ByHand has files that a person changed between steps.
	ByHand []checkpoint.Path

	// Digest, if it is set, is what the workspace's digest should still be. Edited says that a person
	// is already known to have changed its files.
	Digest string
	Edited bool
	// Clone describes a workspace that was made from a git URL. Built says that the directories of build tools count as output.
	Clone Clone
	Built bool
}

// Found has the Reason why a workspace must be kept; empty if it need not be.
type Found struct {
	Reason string
	// InUse says that a shell is open in the workspace, which therefore cannot be judged yet.
	InUse bool
}

func (Search) returns(Found) {}
func (Found) isResult()      {}

// Evidence is what the terminal gathers for a Search.
type Evidence struct {
	Digest string
	Refs   []checkpoint.Ref
	// Since has the changes since AppliedAt or EndedAt, and Preview says what an apply would do now.
	Since   []checkpoint.Change
	Preview checkpoint.Comparison
	// Ignored has the files that were made or changed, not by a hook, and that no delivery takes: git ignores
	// them, or they are in a nested repository.
	Ignored []checkpoint.Path
	// Directories describes those on the way to each of Ignored.
	Directories Directories
	// Patched has those of Ignored that are in an installed package, and may not be as an install left them.
	Patched map[checkpoint.Path]bool
}

// Judge decides whether the evidence shows work that exists nowhere else.
func (s Search) Judge(e Evidence) Found {
	unapplied := s.unapplied(e)
	output := s.output(e)
	switch {
	case e.Digest != s.Digest:
		return Found{Reason: "it has changed since its last run"}
	case len(unapplied) > 0:
		return Found{Reason: fmt.Sprintf("it has changes that were never applied, as to %s", unapplied[0])}
	case len(e.Preview.Withheld) > 0:
		return Found{Reason: fmt.Sprintf("it has files that were held back because they look like credentials, such as %s", e.Preview.Withheld[0])}
	case len(e.Refs) > 0:
		return Found{Reason: "it has work that exists nowhere else: " + strings.Join(checkpoint.Names(e.Refs), ", ")}
	case s.Edited:
		return Found{Reason: "it was changed by hand between two rounds"}
	case len(output) > 0 && s.Delivery == nil:
		return Found{Reason: "it has files that git ignores, which no pull request has: " + checkpoint.Inline(output)}
	case len(output) > 0:
		return Found{Reason: "it has output that git ignores and that was never applied, such as " + checkpoint.Inline(output)}
	}
	return Found{}
}

// output returns those of the ignored files that cannot simply be made again. What has changed
// between the steps, or since they ended, is a person's, whatever its name.
func (s Search) output(e Evidence) []checkpoint.Path {
	changed := slices.Clone(s.ByHand)
	for _, change := range e.Since {
		if change.Action != checkpoint.Removed {
			changed = append(changed, change.Path)
		}
	}
	byHand := map[checkpoint.Path]bool{}
	for _, at := range changed {
		byHand[at] = true
		for _, dir := range DirectoriesOf(at) {
			byHand[checkpoint.Path(dir+"/")] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(e.Ignored), func(at checkpoint.Path) bool {
		if byHand[at] || e.Patched[at] {
			return false
		}
		return e.Directories.isByProduct(at) || !s.Built && e.Directories.isBuilt(at)
	})
}

// OfClone reports whether the workspace was made from a git URL or from nothing, and so has no file from a directory.
// A clone of an empty repository has no Base.
func (s Search) OfClone() bool {
	if s.Delivery != nil {
		return s.Delivery.URL != ""
	}
	return s.Clone.Base != "" || s.Source == ""
}

// NeedsPreview reports whether the search has to compare the workspace with its source, given the
// changes since AppliedAt. One that was applied whole does not, and its source may be gone by now.
func (s Search) NeedsPreview(since []checkpoint.Change) bool {
	edited := slices.ContainsFunc(since, func(c checkpoint.Change) bool { return !strings.HasPrefix(string(c.Path), ".git/") })
	return s.AppliedAt == "" || s.LeftOut || edited
}

// unapplied returns the changes that the source lacks. After an apply, only those made since then count.
func (s Search) unapplied(e Evidence) []checkpoint.Path {
	paths := slices.Clone(e.Preview.Conflicts)
	for _, change := range e.Preview.Changes {
		paths = append(paths, change.Path)
	}
	if s.AppliedAt == "" {
		return paths
	}
	return slices.DeleteFunc(paths, func(at checkpoint.Path) bool {
		return !slices.ContainsFunc(e.Since, func(c checkpoint.Change) bool {
			return c.Path == at || strings.HasSuffix(string(at), "/") && strings.HasPrefix(string(c.Path), string(at))
		})
	})
}
