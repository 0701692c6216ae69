package git

import (
	"context"
	"errors"
	"slices"

	"agentsctl/domain/fault"
)

// lastShared is the commit at which the sandbox and the remote's branch last agreed.
func (y *syncer) lastShared() string {
	if y.Pushed != "" && y.note.Replaced == y.Pushed {
		return y.note.Replacement
	}
	return y.Pushed
}

// commitWork commits the gathered tree with others as further parents, and settles the sandbox at that commit. The commit stays
// even if a later merge fails, so that an agent can make the merge from a clean work tree.
func (y *syncer) commitWork(ctx context.Context, others ...string) error {
	parents := slices.Concat([]string{y.head}, y.merged, others)
	work, err := y.commit(ctx, y.Push, parents...)
	if err != nil {
		return err
	}
	if !slices.Contains(parents, work) {
		y.ledger.AutoCommits = withNew(y.ledger.AutoCommits, work)
		y.ledger.noteUnpushed(y.untracked)
		if err := errors.Join(y.noteWritten(ctx, []string{work}), y.saveLedger()); err != nil {
			return err
		}
	}
	return y.settle(ctx, work)
}

// join commits the work, and leaves the sandbox at a commit that contains the remote's.
func (y *syncer) join(ctx context.Context) error {
	dropped, err := y.droppedFromBranch(ctx)
	if err != nil {
		return err
	}
	if dropped != "" {
		return y.followRewrite(ctx, dropped)
	}
	last, err := y.lastOnBranch(ctx)
	switch {
	case err != nil:
	case y.Merged && y.remote != "":
		err = y.supersedeMerged(ctx)
	case last != "":
		err = y.buildOn(ctx, last)
	default:
		err = y.commitWork(ctx)
	}
	if err != nil {
		return err
	}
	return y.bringIn(ctx, y.Name, "")
}

// lastOnBranch returns the commit on the remote's branch that contains everything we have pushed, or "" if there is none.
func (y *syncer) lastOnBranch(ctx context.Context) (string, error) {
	last := y.lastShared()
	if intact, err := y.contains(ctx, y.remote, last); err != nil || intact || last == "" {
		return last, err
	}
	return y.remote, nil // The branch was rewritten, so our commits may be there with other hashes.
}

// buildOn commits the work on top of what was last pushed. If the agent's pushed work has since been undone in the sandbox, it is
// thereby undone on the branch too, and no merge brings it back.
func (y *syncer) buildOn(ctx context.Context, last string) error {
	var t takenBack
	merging, err := y.between(ctx, y.merged, []string{last}, "--max-count=1")
	if err == nil && len(merging) > 0 { // Otherwise the merge that is under way brings all of it back.
		t, err = y.findTakenBack(ctx, last)
	}
	if err != nil {
		return err
	}
	if t.none() {
		return y.commitWork(ctx, last)
	}
	if err := y.commitWork(ctx); err != nil {
		return err
	}
	return y.restore(ctx, t, last)
}

// supersedeMerged commits the work on top of a branch that has been merged, without taking any files from that branch. After a
// squash the base has those files, and may have changed them since.
func (y *syncer) supersedeMerged(ctx context.Context) error {
	landed, err := y.landed(ctx)
	if err != nil {
		return err
	}
	y.Landed = landed
	return y.commitWork(ctx, landed)
}

// droppedFromBranch returns the sandbox's newest commit that a force-push has removed from our branch.
func (y *syncer) droppedFromBranch(ctx context.Context) (string, error) {
	if y.remote == "" {
		return "", nil
	}
	return y.dropped(ctx, y.head, withNew(y.ledger.Seen[y.Name], y.lastShared()), y.remote, y.baseTip())
}

// followRewrite handles a remote branch that was force-pushed. Before a round, if the sandbox has no new work, it adopts the
// remote's branch as it is. Otherwise it refuses, and asks for a rebase.
func (y *syncer) followRewrite(ctx context.Context, dropped string) error {
	if err := y.commitWork(ctx); err != nil {
		return err
	}
	if y.FetchOnly && y.head == dropped {
		return y.take(ctx, y.remote, note{Call: y.call(), Replaced: y.Pushed, Replacement: y.remote})
	}
	paths, err := y.differing(ctx, y.tree, y.remote)
	if err != nil {
		return err
	}
	// A merge would bring back whatever the rewrite was meant to remove.
	return fault.Refusal(conflict, "the branch %s %s\nNothing was pushed, and the work is kept. Move it onto the new branch: git rebase --onto origin/%[1]s %.12[3]s",
		y.Name, listing("was rewritten, and no longer has the commit that was last pushed", paths), dropped)
}
