package git

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// takenBack is what a rollback, a reset or a rebase has taken out of the sandbox after it was
// pushed, and was not ours to take back.
type takenBack struct {
	// base is a commit of the base branch's that had been merged.
	base string
	// commits are people's own, oldest first.
	commits []string
}

func (t takenBack) none() bool { return t.base == "" && len(t.commits) == 0 }

// findTakenBack looks among what the pushed commit last has, and the sandbox lacks.
func (y *syncer) findTakenBack(ctx context.Context, last string) (t takenBack, err error) {
	if has, err := y.contains(ctx, y.head, last); err != nil || has || y.head == "" {
		return t, err
	}
	// A commit that a rebase has copied is not missing.
	args := []string{"rev-list", "--reverse", "--topo-order", "--no-merges", "--cherry-pick", "--right-only", y.head + "..." + last}
	if tip := y.baseTip(); tip != "" {
		args = append(args, "^"+tip)
		if t.base, err = y.Run(ctx, "merge-base", tip, last); err != nil && !Exited(err, answeredNo) {
			return t, err
		}
		if has, err := y.contains(ctx, y.head, t.base); err != nil {
			return t, err
		} else if has {
			t.base = ""
		}
	}
	listed, err := y.Run(ctx, args...)
	t.commits = slices.DeleteFunc(strings.Fields(listed), func(commit string) bool { return slices.Contains(y.ledger.Ours, commit) })
	return t, err
}

// restore moves a settled sandbox to a commit that contains last, and lacks only our own part of it.
func (y *syncer) restore(ctx context.Context, t takenBack, last string) error {
	tree, err := y.reapply(ctx, t)
	if paths, is := errors.AsType[conflicts](err); is {
		return errToMerge(y.Name, "has other people's commits, which build on work that has been taken back here", paths)
	}
	if err != nil {
		return err
	}
	parents, err := y.independent(ctx, []string{y.head, last})
	if err != nil {
		return err
	}
	commit, err := y.commitTree(ctx, tree, "Take back the agent's earlier work, and keep other people's\n", y.At, parents...)
	if err != nil {
		return err
	}
	return y.take(ctx, commit, y.taking())
}

func (y *syncer) reapply(ctx context.Context, t takenBack) (tree string, err error) {
	tree = y.tree
	if t.base != "" {
		bases, err := y.Run(ctx, "merge-base", "--all", y.head, t.base)
		if err != nil {
			return "", err
		}
		if tree, err = y.mergeTrees(ctx, strings.Fields(bases), tree, t.base); err != nil {
			return "", err
		}
	}
	for _, commit := range t.commits {
		parent, err := y.Run(ctx, "rev-parse", "--quiet", "--verify", commit+"^")
		if Exited(err, answeredNo) {
			parent, err = y.Run(ctx, "mktree")
		}
		if err != nil {
			return "", err
		}
		if tree, err = y.mergeTrees(ctx, []string{parent}, tree, commit); err != nil {
			return "", err
		}
	}
	return tree, nil
}
