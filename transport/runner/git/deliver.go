package git

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// deliver pushes the work, and says what it added to the agent's commits and what it left out.
func (y *syncer) deliver(ctx context.Context) (synced checkpoint.Synced, err error) {
	if err := y.checkBranchIsSound(ctx); err != nil {
		return synced, err
	}
	if err := y.gather(ctx); err != nil {
		return synced, err
	}
	nothing, err := y.nothingToOffer(ctx)
	if err == nil && !nothing {
		err = y.join(ctx)
	}
	if err != nil {
		return synced, err
	}
	synced.Held = y.held
	synced.Elsewhere, err = y.elsewhere(ctx)
	if err != nil {
		return synced, err
	}
	if nothing || y.head == y.Pushed {
		if err := y.checkElsewhere(synced.Elsewhere); err != nil || nothing {
			return synced, err
		}
	}
	if y.head != y.remote {
		if err := y.publish(ctx); err != nil {
			return synced, err
		}
	}
	if err := y.signatures.notePushed(ctx, y.Git, y.branch.Records, y.head); err != nil {
		return synced, err
	}
	synced.Commit, synced.ForkPoint = y.head, checkpoint.ForkPoint{Base: y.baseBranch, Commit: y.forkPoint(ctx)}
	synced.Landed, synced.Kept = y.Landed, y.ledger.Kept[y.Pushed]
	synced.Added, err = y.added(ctx)
	return synced, err
}

// elsewhere returns the refs whose work a push of the head leaves behind.
func (y *syncer) elsewhere(ctx context.Context) ([]checkpoint.Ref, error) {
	originals, err := y.signatures.unpushedIn(ctx, y.Git, y.head)
	if err != nil {
		return nil, err
	}
	refs := Refs{Git: y.branch.Git, Sandbox: y.branch.Sandbox, Records: y.branch.Records, FilesDelivered: true}
	refs.Delivered = slices.Concat(y.ledger.Rewritten, originals)
	return refs.Unique(ctx)
}

// checkBranchIsSound refuses a branch that was pushed with a commit which has since been purged from the base.
func (y *syncer) checkBranchIsSound(ctx context.Context) error {
	commit, err := y.purged(ctx, y.remote, y.ledger.Seen[y.baseBranch])
	if commit == "" {
		return err
	}
	return fault.New(fault.Refused, "the branch %s has commit %.12s, which a force-push has removed from %s, and merging it would bring that back.\n"+
		"Nothing was pushed, and no push is forced. A person has to delete that branch, or rebase it; then send the issue back.", y.Name, commit, y.baseBranch)
}

// nothingToOffer reports whether the sandbox has nothing that the base lacks, and there is no open branch to update.
func (y *syncer) nothingToOffer(ctx context.Context) (bool, error) {
	if y.remote != "" && !y.Merged || len(y.merged) > 0 {
		return false, nil
	}
	if clean, err := y.hasTreeOf(ctx, cmp.Or(y.head, y.base)); err != nil || !clean || y.head == "" {
		return clean, err
	}
	if forkPoint := y.forkPoint(ctx); y.Merged && forkPoint != "" { // After a squash the base lacks our commits but has their files.
		return y.hasTreeOf(ctx, forkPoint)
	}
	own, err := y.between(ctx, []string{y.branch.Base, y.baseTip()}, []string{y.head}, "--max-count=1")
	return len(own) == 0, err
}

// publish pushes the head. If the remote refuses it, publish tries once more without the files that we auto-committed and the
// agent has since withdrawn.
func (y *syncer) publish(ctx context.Context) error {
	if err := y.checkPurged(ctx, y.head, y.ledger.Seen[y.baseBranch]); err != nil {
		return err
	}
	refusal := y.pushHead(ctx)
	if refusal == nil || errors.Is(refusal, errNotForward) {
		return refusal
	}
	head, err := y.withoutWithdrawn(ctx)
	if err != nil || head == y.head {
		return refusal
	}
	originals, err := y.signatures.unpushedIn(ctx, y.Git, y.head)
	if err != nil {
		return err
	}
	y.ledger.Rewritten = withNew(y.ledger.Rewritten, append(originals, y.head)...)
	if err := y.saveLedger(); err != nil {
		return err
	}
	if err := y.settle(ctx, head); err != nil {
		return err
	}
	return y.pushHead(ctx)
}

func (y *syncer) pushHead(ctx context.Context) error {
	commits, err := y.outgoing(ctx, y.head)
	if err != nil {
		return err
	}
	// Skip the commits that are pushed again after the branch was deleted. They were checked before, and may be other people's.
	fresh, err := y.between(ctx, []string{y.Pushed}, []string{y.head})
	if err != nil {
		return err
	}
	commits = slices.DeleteFunc(commits, func(commit string) bool { return !slices.Contains(fresh, commit) })
	if err := y.checkMessages(ctx, commits, y.Issue); err != nil {
		return err
	}
	y.ledger.Ours = withNew(y.ledger.Ours, commits...)
	if err := y.saveLedger(); err != nil {
		return err
	}
	if err := y.push(ctx, y.Name, y.head); err != nil {
		return err
	}
	y.ledger.Seen[y.Name] = withNew(y.ledger.Seen[y.Name], y.head)
	y.ledger.Unpushed = nil
	y.origin[originRefs+y.Name] = y.head
	return errors.Join(y.saveLedger(), y.dir.setOrigin(y.origin))
}

// added returns the new files that our auto-commits have added since the last push.
func (y *syncer) added(ctx context.Context) (paths []checkpoint.Path, err error) {
	commits, err := y.between(ctx, []string{y.Pushed, y.Landed, y.branch.Base}, []string{y.head})
	if err != nil {
		return nil, err
	}
	changes, err := y.changesOf(ctx, slices.DeleteFunc(commits, func(commit string) bool { return !slices.Contains(y.ledger.AutoCommits, commit) })...)
	for _, c := range changes {
		if c.added() && exists(y.Dir, c.path) {
			paths = append(paths, checkpoint.Path(c.path))
		}
	}
	return sorted(paths), err
}
