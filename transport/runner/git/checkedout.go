package git

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// checkBranch makes sure that the branch's work is checked out. If the agent has checked out something else and made no changes
// there, checkBranch checks the branch out again and reports moved.
func (y *syncer) checkBranch(ctx context.Context) (moved bool, err error) {
	ref := "refs/heads/" + y.Name
	if y.dir.text("HEAD") == "ref: "+ref || y.dir.text("rebase-merge/head-name") == ref || y.dir.text("rebase-apply/head-name") == ref {
		return false, y.checkRelated(ctx)
	}
	tip, err := y.branch.own().Run(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	if err != nil && !Exited(err, answeredNo) {
		return false, err
	}
	tip = y.asSigned(ctx, cmp.Or(tip, y.branch.Base))
	if builds, err := y.buildsOnBranch(ctx, tip); err != nil || builds {
		return false, cmp.Or(err, y.checkRelated(ctx))
	}
	own, err := y.between(ctx, append(slices.Collect(maps.Values(y.origin)), tip), []string{y.head}, "--max-count=1")
	if err != nil {
		return false, err
	}
	if clean, err := y.hasTreeOf(ctx, y.head); err != nil || !clean || len(own) > 0 || y.dir.operation() != "" {
		return false, cmp.Or(err, y.errOffBranch())
	}
	return true, y.take(ctx, tip, y.note)
}

// buildsOnBranch reports whether the branch can be moved to HEAD without dropping any of its work, and without adding commits
// from another of the remote's branches.
func (y *syncer) buildsOnBranch(ctx context.Context, tip string) (bool, error) {
	lacking, err := y.between(ctx, []string{y.head, y.baseTip()}, []string{tip}, "--max-count=1")
	if err != nil || len(lacking) > 0 {
		return false, err
	}
	gained, err := y.between(ctx, []string{tip, y.baseTip(), y.remote}, []string{y.head})
	if err != nil {
		return false, err
	}
	own, err := y.outgoing(ctx, y.head)
	return !slices.ContainsFunc(gained, func(commit string) bool { return !slices.Contains(own, commit) }), err
}

// checkRelated refuses a history that is unrelated to the base, since no forge could merge it.
func (y *syncer) checkRelated(ctx context.Context) error {
	if y.branch.Base == "" || y.forkPoint(ctx) != "" {
		return nil
	}
	if _, err := y.Run(ctx, "merge-base", y.head, y.branch.Base); !Exited(err, answeredNo) {
		return err
	}
	return fault.Refusal(checkpoint.UnfitToPush, "the work has no commit in common with origin/%s, so nothing was pushed.\nPut it on top of that, on the branch %s.", y.baseBranch, y.Name)
}

func (y *syncer) errOffBranch() error {
	return fault.Refusal(checkpoint.UnfitToPush, "the branch %s is not checked out, and the work that is does not simply add to it, so nothing was pushed.\n"+
		"Bring all the work together on that branch, and leave it checked out.", y.Name)
}

// checkElsewhere handles a round that leaves nothing new to push. The work may be on another ref, so it refuses once for each
// such commit, to tell the agent.
func (y *syncer) checkElsewhere(refs []checkpoint.Ref) error {
	untold := false
	for _, ref := range refs {
		if y.ledger.Told[ref.Commit] == "" {
			y.ledger.Told[ref.Commit] = y.call()
		}
		untold = untold || y.ledger.Told[ref.Commit] == y.call()
	}
	if !untold {
		return nil
	}
	if err := y.saveLedger(); err != nil {
		return err
	}
	return fault.Refusal(checkpoint.UnfitToPush, "the branch %s has nothing new, and only that is pushed. These have work that exists nowhere else:%s\n"+
		"Bring onto the branch what belongs to the work.", y.Name, checkpoint.DescribeRefs(refs))
}
