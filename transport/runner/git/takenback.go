package git

import (
	"context"
	"errors"
	"strings"
)

// takenBack is other people's pushed work that a rollback, a reset or a rebase has removed from the sandbox. It must be restored.
type takenBack struct {
	// base is a commit of the base branch that had been merged into ours.
	base string
	// commits are other people's commits, oldest first.
	commits []string
}

func (t takenBack) none() bool { return t.base == "" && len(t.commits) == 0 }

// findTakenBack searches the commits that are in last, a pushed commit, but not in the sandbox.
func (y *syncer) findTakenBack(ctx context.Context, last string) (t takenBack, err error) {
	if has, err := y.contains(ctx, y.head, last); err != nil || has || y.head == "" {
		return t, err
	}
	// A commit that a rebase has copied is not missing.
	args := []string{"rev-list", "--reverse", "--topo-order", "--cherry-pick", "--right-only", y.head + "..." + last}
	if y.has(ctx, y.Landed) { // Commits that were merged now belong to the base.
		args = append(args, "^"+y.Landed)
	}
	if tip := y.baseTip(); tip != "" {
		args = append(args, "^"+tip)
		t.base, err = y.Run(ctx, "merge-base", tip, last)
		if err != nil && !Exited(err, answeredNo) {
			return t, err
		}
		if has, err := y.contains(ctx, y.head, t.base); err != nil {
			return t, err
		} else if has {
			t.base = ""
		}
	}
	listed, err := y.Run(ctx, args...)
	for _, commit := range strings.Fields(listed) {
		if ours, err := y.isOurs(ctx, commit); err != nil {
			return t, err
		} else if !ours {
			t.commits = append(t.commits, commit)
		}
	}
	return t, err
}

// restore moves a settled sandbox to a commit that descends from last. Its tree keeps other people's changes,
// and drops only ours.
func (y *syncer) restore(ctx context.Context, t takenBack, last string) error {
	tree, err := y.reapply(ctx, t)
	if paths, ok := errors.AsType[conflicts](err); ok {
		return errToMerge(y.Name, "has other people's commits, which build on work that has been taken back here", paths)
	}
	if err != nil {
		return err
	}
	if err := y.noteKept(ctx, t.commits); err != nil {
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
		parent, err := y.before(ctx, commit)
		if err != nil {
			return "", err
		}
		if tree, err = y.mergeTrees(ctx, []string{parent}, tree, commit); err != nil {
			return "", err
		}
	}
	return tree, nil
}

// before returns the commit or tree that a commit's own changes apply to. For a merge, that is git's
// automatic merge of its parents.
func (y *syncer) before(ctx context.Context, commit string) (string, error) {
	listed, err := y.Run(ctx, "rev-parse", commit+"^@")
	parents := strings.Fields(listed)
	switch {
	case err != nil || len(parents) == 1:
		return listed, err
	case len(parents) == 0:
		return y.Run(ctx, "mktree")
	}
	merged := parents[0]
	for _, parent := range parents[1:] {
		bases, err := y.Run(ctx, "merge-base", "--all", parents[0], parent)
		if err != nil && !Exited(err, answeredNo) {
			return "", err
		}
		if merged, err = y.mergeTrees(ctx, strings.Fields(bases), merged, parent); err != nil {
			return "", err
		}
	}
	return merged, nil
}

// noteKept records the commits that stay, for the next push to report. A commit of the agent's is among them
// if its origin is in doubt.
func (y *syncer) noteKept(ctx context.Context, commits []string) error {
	if len(commits) == 0 {
		return nil
	}
	listed, err := y.feed(ctx, strings.Join(commits, "\n")+"\n", "log", "--no-walk=unsorted", "--no-show-signature", "--format=%h %s", "--stdin")
	if err != nil {
		return err
	}
	y.ledger.Kept[y.Pushed] = strings.Split(listed, "\n")
	return y.saveLedger()
}
