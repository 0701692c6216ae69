package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// conflicts is the error of a merge that needs a person or an agent.
type conflicts []checkpoint.Path

func (c conflicts) Error() string { return "these paths conflict:" + checkpoint.List(c) }

// mergeTrees returns the tree of a three-way merge. Each side is a commit or a tree.
func (s snapshot) mergeTrees(ctx context.Context, bases []string, ours, theirs string) (string, error) {
	// Before 2.38, git cannot merge without a work tree. An empty work tree is enough, since git writes only
	// the files that change.
	dir := filepath.Join(s.scratch, "merge")
	if err := errors.Join(disk.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return "", err
	}
	aside, err := s.indexOf(ctx, ours)
	if err != nil {
		return "", err
	}
	aside.Dir, aside.Flags = dir, slices.Concat(aside.Flags, []string{"--work-tree", dir})
	_, err = aside.with(skipLFS).Run(ctx, slices.Concat([]string{"merge-recursive"}, bases, []string{"--", ours, theirs})...)
	if Exited(err, answeredNo) {
		listed, _ := aside.Run(ctx, "diff-files", "-z", "--name-only", "--diff-filter=U")
		return "", conflicts(sortedPaths(listed))
	}
	if err != nil {
		return "", err
	}
	return aside.Run(ctx, "write-tree")
}

// bringIn merges one of the remote's branches into a settled sandbox. If from is not empty, it is used as the merge base.
func (y *syncer) bringIn(ctx context.Context, branch, from string) error {
	tip := y.origin[originRefs+branch]
	if has, err := y.contains(ctx, y.head, tip); err != nil || has || tip == "" {
		return err
	}
	merged, err := y.merge(ctx, branch, tip, from)
	if paths, ok := errors.AsType[conflicts](err); ok {
		return errToMerge(branch, "has other people's commits, which conflict with the work", paths)
	}
	if err != nil {
		return err
	}
	return y.take(ctx, merged, y.taking())
}

// merge returns a commit that contains both the sandbox's head and a branch's tip.
func (y *syncer) merge(ctx context.Context, branch, tip, from string) (string, error) {
	if y.head == "" {
		return tip, nil
	}
	bases, err := y.Run(ctx, "merge-base", "--all", y.head, tip)
	switch {
	case Exited(err, answeredNo):
		return "", errToMerge(branch, "has no commit in common with the work", nil)
	case err != nil || bases == y.head:
		return tip, err
	}
	tree, err := y.mergeTrees(ctx, strings.Fields(cmp.Or(from, bases)), y.head, tip)
	if err != nil {
		return "", err
	}
	return y.commitTree(ctx, tree, "Merge origin/"+branch+"\n", y.At, y.head, tip)
}

func errToMerge(branch, why string, paths []checkpoint.Path) error {
	return fault.Refusal(conflict, "the branch %s %s\nNothing was pushed, and the work is kept; origin/%[1]s has to be merged into it, keeping people's changes.", branch, listing(why, paths))
}

// listing ends a sentence, with the paths if there are any.
func listing(sentence string, paths []checkpoint.Path) string {
	if len(paths) == 0 {
		return sentence + "."
	}
	return sentence + ":" + checkpoint.List(paths)
}
