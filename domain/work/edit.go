package work

import (
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
)

// MaxEditPaths keeps a reply and a record small. One path is enough to keep a workspace.
const MaxEditPaths = 50

// Edit is what a person has changed in a workspace while nothing ran there. It is zero if they have changed nothing.
type Edit struct {
	// Content is the tree Save.Onto with the person's changes or, if Whole is set, the workspace as it is.
	Content checkpoint.Content
	// Whole says that they changed a repository, as by a commit. That rests on the files as they found them, so it cannot be
	// carried over to another tree.
	Whole bool
	// Paths has the first few changed files that retention, judging by their names, could take for something that a tool made.
	Paths []checkpoint.Path
}

// gitIndex matches the index of a repository, of a submodule or of a linked worktree, and also their refs of that name.
var gitIndex = regexp.MustCompile(`(^|/)\.git/((modules|worktrees)/.+/)?index$`)

func isGitIndex(at checkpoint.Path) bool {
	index := gitIndex.FindString(string(at))
	return index != "" && !strings.Contains(index, "/refs/")
}

// EditIn returns the edit that some changes amount to, without its Content. A change to git's index is none, since even
// `git status` rewrites that.
func EditIn(changes []checkpoint.Change) (edit Edit, found bool) {
	for _, change := range changes {
		if isGitIndex(change.Path) {
			continue
		}
		found = true
		if slices.Contains(strings.Split(string(change.Path), "/"), ".git") {
			edit.Whole = true
		} else if change.Action != checkpoint.Removed && len(edit.Paths) < MaxEditPaths && mayBeByProduct(change.Path) {
			edit.Paths = append(edit.Paths, change.Path)
		}
	}
	return edit, found
}
