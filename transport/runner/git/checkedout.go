package git

import (
	"cmp"
	"context"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// strandedTip returns the tip of the sandbox's branch if that has work which HEAD lacks, as after
// a checkout of something else. Settling at HEAD would reset the branch over that work.
func (y *syncer) strandedTip(ctx context.Context) (string, error) {
	ref := "refs/heads/" + y.Name
	tip, err := y.branch.own().Run(ctx, "rev-parse", "--quiet", "--verify", ref+"^{commit}")
	if Exited(err, answeredNo) {
		return "", nil
	}
	if err != nil || y.dir.text("rebase-merge/head-name") == ref || y.dir.text("rebase-apply/head-name") == ref {
		return "", err
	}
	lacking, err := y.between(ctx, []string{y.head, y.baseTip()}, []string{tip}, "--max-count=1")
	if len(lacking) == 0 {
		return "", err
	}
	return tip, err
}

// returnToBranch checks the branch out again, if nothing was done where the sandbox is.
func (y *syncer) returnToBranch(ctx context.Context, tip string) error {
	own, err := y.outgoing(ctx, y.head, "--max-count=1")
	if err != nil {
		return err
	}
	if len(own) > 0 { // It may be an earlier commit of the branch's.
		if earlier, err := y.contains(ctx, tip, y.head); err != nil || !earlier {
			return cmp.Or(err, y.errOffBranch())
		}
	}
	if clean, err := y.hasTreeOf(ctx, y.head); err != nil || !clean || slices.ContainsFunc(operationFiles, y.dir.has) {
		return cmp.Or(err, y.errOffBranch())
	}
	return y.take(ctx, tip, y.note)
}

func (y *syncer) errOffBranch() error {
	return fault.Refusal(checkpoint.UnfitToPush, "the branch %s is not checked out, and has commits that what is checked out lacks, so nothing was pushed.\n"+
		"Bring all the work together on that branch, and leave it checked out.", y.Name)
}

// checkElsewhere is for a round that leaves nothing new to push. Its work may be on another ref,
// of which the agent is told once.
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
	return fault.Refusal(checkpoint.UnfitToPush, "the branch %s has nothing new, and only that is pushed. These have commits that exist nowhere else:%s\n"+
		"Bring onto the branch what belongs to the work.", y.Name, checkpoint.DescribeRefs(refs))
}
