package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// Sync says which branch a clone is kept in step with.
type Sync struct {
	Push
	// From is the branch that our branch is to be merged into. Empty means the remote's default.
	From string
	// Pushed is the commit that the last push left on the branch, or "" if there was no push.
	Pushed string
	// Merged says that the branch has been merged since the last push. Landed is the commit at which it was
	// last merged, if that is known.
	Merged bool
	Landed string
	// ForkPoint is the one that the last push returned, perhaps in another sandbox.
	ForkPoint checkpoint.ForkPoint
	// Issue is the number of the one issue on the remote's forge that a commit may close; zero if there is none.
	Issue int
	// FetchOnly pushes nothing, and changes the work tree only to bring in other people's commits.
	FetchOnly bool
	// Intent and At together distinguish a repeated Sync from a new one.
	Intent uint64
}

const (
	// conflict is the reason of a refusal that a merge or a rebase in the sandbox would fix.
	conflict = "conflict"
	// pushTries bounds the race with somebody who pushes between our fetch and our push.
	pushTries = 3
)

// syncer is one attempt at a Sync. It builds each commit in the scratch repository, stores it in the sandbox, and only then
// pushes it. A repeat therefore finds the commit in the sandbox, and does not make another.
type syncer struct {
	snapshot
	Sync
	branch Branch
	dir    gitDir
	note   note
	ledger ledger
	// signatures is read with the ledger. unsignedHead is what HEAD still names, while head is its signed copy.
	signatures   signatures
	unsignedHead string
	// remote is the tip of our branch on the remote, or "" if the remote lacks the branch.
	remote string
	// rewrote says that files of the work tree have been written.
	rewrote bool
}

// Sync brings the remote branch's commits into the sandbox and, unless FetchOnly is set, pushes the work. It never forces, and
// leaves the remote's branches in the sandbox as origin/*.
func (b Branch) Sync(ctx context.Context, sync Sync) (synced checkpoint.Synced, err error) {
	dir, err := openGitDir(b.Sandbox)
	if err != nil {
		return synced, err
	}
	defer func() { err = errors.Join(err, dir.Close(), disk.RemoveAll(b.Scratch)) }()
	for range pushTries {
		y := &syncer{Sync: sync, branch: b, dir: dir}
		if synced, err = y.try(ctx); !errors.Is(err, errNotForward) {
			return synced, err
		}
	}
	return synced, fmt.Errorf("the branch %s gained commits during each of %d tries to push it; try again when it is quiet", sync.Name, pushTries)
}

func (y *syncer) try(ctx context.Context) (synced checkpoint.Synced, err error) {
	y.snapshot, err = y.branch.open(ctx)
	if err != nil {
		return synced, err
	}
	y.setRemote(y.URL)
	if err := y.resume(ctx); err != nil {
		return synced, err
	}
	if err := y.update(ctx); err != nil {
		return synced, err
	}
	if y.FetchOnly {
		synced, err = y.prepareRound(ctx)
	} else {
		synced, err = y.deliver(ctx)
	}
	synced.Taken = y.note.Call == y.call()
	synced.Rewrote = y.rewrote || synced.Taken
	return synced, err
}

// update fetches, and records the branches' tips in the ledger before it overwrites the sandbox's origin/* refs.
func (y *syncer) update(ctx context.Context) error {
	if err := y.fetch(ctx, y.From); err != nil {
		return err
	}
	y.remote = y.origin[originRefs+y.Name]
	if err := y.openLedger(ctx); err != nil {
		return err
	}
	seen := y.ledger.Seen
	known, readErr := y.branch.own().tips(ctx)
	if err := y.noteGone(ctx, slices.AppendSeq(slices.Clone(seen[y.Name]), maps.Values(known))); err != nil {
		return err
	}
	seen[y.ForkPoint.Base] = withNew(seen[y.ForkPoint.Base], y.ForkPoint.Commit)
	seen[y.baseBranch] = withNew(seen[y.baseBranch], append(y.branch.seenInSandbox(ctx, y.baseBranch), y.baseTip())...)
	seen[y.Name] = withNew(seen[y.Name], y.remote)
	if y.remote == "" { // A branch that was deleted is begun anew.
		delete(seen, y.Name)
	}
	if err := y.saveLedger(); err != nil {
		return err
	}
	if readErr == nil && maps.Equal(known, y.origin) {
		return nil
	}
	if err := y.store(ctx, slices.Collect(maps.Values(y.origin))...); err != nil {
		return err
	}
	return y.dir.setOrigin(y.origin)
}

// prepareRound merges what it can before an agent's round, and returns advice for the agent about the rest.
func (y *syncer) prepareRound(ctx context.Context) (synced checkpoint.Synced, err error) {
	if operation := y.dir.operation(); operation != "" {
		synced.Advice = append(synced.Advice, "git is in the middle of "+operation+". Continue that, or abort it: `git status` says how.")
	}
	if err := y.catchUp(ctx); fault.Is(err, fault.Refused) {
		synced.Advice = append(synced.Advice, err.Error())
	} else if err != nil {
		return synced, err
	}
	if err := y.checkPurged(ctx, y.head, y.ledger.Seen[y.baseBranch]); fault.Is(err, fault.Refused) {
		synced.Advice = append(synced.Advice, err.Error())
	} else if err != nil {
		return synced, err
	}
	stale, err := y.staleSubmodules(ctx)
	if len(stale) > 0 {
		synced.Advice = append(synced.Advice, listing("people have moved these submodules on; `git submodule update` checks that out", stale))
	}
	return synced, err
}

func (y *syncer) catchUp(ctx context.Context) error {
	if behind, err := y.behind(ctx); err != nil || !behind {
		return err
	}
	if err := y.gather(ctx); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// The agent's round may fix this. If it does not, the push reports it.
		return fault.Refusal(conflict, "people's commits in origin/%s could not be merged for you: %v", y.followed(), err)
	}
	if !y.Merged {
		return y.join(ctx)
	}
	if err := y.commitWork(ctx); err != nil {
		return err
	}
	from, err := y.squashed(ctx)
	if err != nil {
		return err
	}
	return y.bringIn(ctx, y.baseBranch, from)
}

// followed names the branch whose commits a round must start with.
func (y *syncer) followed() string {
	if y.Merged {
		return y.baseBranch
	}
	return y.Name
}

// behind reports whether people have done anything on the remote that the sandbox lacks.
func (y *syncer) behind(ctx context.Context) (bool, error) {
	tip := y.origin[originRefs+y.followed()]
	switch {
	case tip == "":
		return false, nil
	case !y.Merged && tip == y.lastShared():
		t, err := y.findTakenBack(ctx, tip)
		return !t.none(), err
	case !y.Merged:
		if dropped, err := y.droppedFromBranch(ctx); err != nil || dropped != "" {
			return true, err
		}
	}
	has, err := y.contains(ctx, y.head, tip)
	return !has, err
}

// gather sets the snapshot's tree and signs the agent's commits, if the work is fit for a commit.
func (y *syncer) gather(ctx context.Context) (err error) {
	y.merged = y.merging(ctx)
	y.shared, err = y.sharedBelow(ctx, withNew(nil, append(y.merged, y.head)...))
	if err != nil {
		return err
	}
	if err := y.branch.capture(ctx, &y.snapshot); err != nil {
		return err
	}
	if err := y.keepBumps(ctx); err != nil {
		return err
	}
	if err := y.checkFinished(ctx); err != nil {
		return err
	}
	if err := y.dropIgnored(ctx); err != nil {
		return err
	}
	if err := y.signWork(ctx); err != nil {
		return err
	}
	moved, err := y.checkBranch(ctx)
	if err != nil || !moved {
		return err
	}
	return y.gather(ctx)
}
