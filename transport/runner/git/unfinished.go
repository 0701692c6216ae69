package git

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// operationFiles are what git keeps in .git during a merge, a rebase, a cherry-pick or a revert.
var operationFiles = []string{
	"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_RR", "AUTO_MERGE", "SQUASH_MSG",
	"REBASE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD", "sequencer",
}

func (d gitDir) endOperation() (err error) {
	for _, name := range operationFiles {
		err = errors.Join(err, d.RemoveAll(name))
	}
	return err
}

// operation names the operation that git is in the middle of, or returns "" if there is none.
func (d gitDir) operation() string {
	switch {
	case d.has("rebase-merge") || d.has("rebase-apply"):
		return "a rebase"
	case d.has("MERGE_HEAD"):
		return "a merge"
	case d.has("CHERRY_PICK_HEAD") || d.has("REVERT_HEAD") || d.has("sequencer"):
		return "a cherry-pick or a revert"
	}
	return ""
}

// holdsWorkBack reports whether an operation has commits or a stash that it has yet to apply.
func (d gitDir) holdsWorkBack() bool {
	steps := func(name string) (n int) {
		for line := range strings.Lines(d.text(name)) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				n++
			}
		}
		return n
	}
	next, _ := strconv.Atoi(d.text("rebase-apply/next"))
	last, _ := strconv.Atoi(d.text("rebase-apply/last"))
	// A sequencer's list includes the step that it stopped at.
	return steps("rebase-merge/git-rebase-todo") > 0 || steps("sequencer/todo") > 1 || 0 < next && next < last ||
		slices.ContainsFunc([]string{"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"}, d.has)
}

// merging returns the commits that an unfinished merge brings in.
func (y *syncer) merging(ctx context.Context) []string {
	return slices.DeleteFunc(strings.Fields(y.dir.text("MERGE_HEAD")), func(commit string) bool { return !y.has(ctx, commit) })
}

// checkFinished refuses a tree that an operation has left with conflicts, or with part of the work.
func (y *syncer) checkFinished(ctx context.Context) error {
	untouched, conflicted, err := y.unmerged(ctx)
	if err != nil {
		return err
	}
	// A project may contain conflict markers of its own, as in its tests. So outside an operation, only the markers that a merge
	// of a remote's branch writes count.
	marked, err := y.marked(ctx, y.base, "^>{7,} (refs/remotes/)?origin/")
	if err == nil && y.head != "" && (conflicted || slices.ContainsFunc(operationFiles, y.dir.has)) {
		var more []checkpoint.Path
		more, err = y.marked(ctx, y.head, "^>{7,} ")
		marked = append(marked, more...)
	}
	if err != nil {
		return err
	}
	if paths := slices.Concat(untouched, marked); len(paths) > 0 {
		slices.Sort(paths)
		return fault.Refusal(conflict, "the work for the branch %s has unresolved conflicts, so nothing was pushed:%s\nResolve each, and `git add` it.",
			y.Name, checkpoint.List(slices.Compact(paths)))
	}
	if y.dir.holdsWorkBack() {
		return fault.Refusal(conflict, "the work for the branch %s is in the middle of a rebase or the like, so nothing was pushed; continue that, or abort it", y.Name)
	}
	return nil
}

// unmerged returns the conflicts that can have no markers, as of a binary or a removed file,
// and are still as git left them. conflicted says that the index has any conflict at all.
func (y *syncer) unmerged(ctx context.Context) (untouched []checkpoint.Path, conflicted bool, err error) {
	listed, err := y.branch.own().Run(ctx, "ls-files", "-z", "--unmerged")
	if err != nil || listed == "" {
		return nil, false, err
	}
	left := map[string]string{}
	for _, entry := range fields(listed) {
		// Git leaves our side, or theirs if we have none.
		if info, at, _ := strings.Cut(entry, "\t"); !strings.HasSuffix(info, " 1") && left[at] == "" {
			left[at] = strings.Fields(info)[1]
		}
	}
	listed, err = y.Run(ctx, "ls-files", "-z", "--stage")
	for _, entry := range fields(listed) {
		if info, at, _ := strings.Cut(entry, "\t"); left[at] == strings.Fields(info)[1] {
			untouched = append(untouched, checkpoint.Path(at))
		}
	}
	return untouched, true, err
}

// marked returns the files that have gained a line that matches marker.
func (y *syncer) marked(ctx context.Context, since, marker string) ([]checkpoint.Path, error) {
	changed, err := y.differing(ctx, since, y.tree, "--diff-filter=d", "-G"+marker)
	if err != nil || len(changed) == 0 {
		return nil, err
	}
	listed, err := y.Run(ctx, "grep", "--cached", "--no-recurse-submodules", "--no-color", "-lzIE", marker)
	if err != nil && !Exited(err, answeredNo) {
		return nil, err
	}
	return y.unshared(ctx, slices.DeleteFunc(sortedPaths(listed), func(at checkpoint.Path) bool { return !among(changed, at) }))
}
