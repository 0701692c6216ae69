// Package retention has the actor that deletes finished work once it is older than the retention
// period. It only begins each deletion, as `plan delete` and `issue forget` do. The owner's own actor does the rest.
package retention

import (
	"context"
	"errors"
	"time"

	"agentsctl/actors/operations"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
	"agentsctl/transport/terminal"
)

const (
	// firstPass delays the first scan of every record, so that it does not slow a controller's start.
	firstPass = 20 * time.Second
	// ownerTimeout is how long one owner may hold up the others on its terminal.
	ownerTimeout = 10 * time.Minute
)

// Kind has one actor.
var Kind = system.Kind{
	Noun:   "retention",
	New:    func(i *system.Incarnation) system.Actor { return &actor{Incarnation: i, started: time.Now()} },
	Names:  system.Single,
	Needed: func(*system.System, *cluster.Tx, string) bool { return true },
	Ticks:  true,
}

type actor struct {
	*system.Incarnation
	started, lastPass time.Time
	// busy counts the parts of the current pass that have not ended.
	busy int
}

func (a *actor) Reconcile(system.Wake) {
	var current config.Config
	if a.busy > 0 || !a.Read(func(tx *cluster.Tx) { current = a.Store.Config(tx) }) {
		return
	}
	interval := work.RetentionInterval(current.Retention.Duration)
	if time.Since(a.lastPass) < interval || time.Since(a.started) < min(interval, firstPass) {
		return
	}
	a.busy++
	a.Go(a.Ctx, func() func() {
		expired := a.expired(current)
		return func() {
			for terminal, owners := range expired {
				a.passOver(terminal, owners)
			}
			a.endPart()
		}
	})
}

func (a *actor) endPart() {
	a.busy--
	a.lastPass = time.Now()
}

// passOver goes through a terminal's expired owners one at a time, so that it does not starve the checkpoints of live work.
func (a *actor) passOver(terminal string, owners []work.Finished) {
	a.busy++
	a.Go(a.Ctx, func() func() {
		for _, f := range owners {
			if err := a.deleteOrKeep(f); err != nil {
				a.Log.Warn("finished work waits to be removed", "terminal", terminal, "reason", err)
				break
			}
		}
		return a.endPart
	})
}

// expired lists, by terminal, the owners that are yet to be looked at.
func (a *actor) expired(current config.Config) map[string][]work.Finished {
	expired, now := map[string][]work.Finished{}, time.Now()
	a.Read(func(tx *cluster.Tx) {
		for id, base := range store.Owners(tx) {
			// An on-demand controller does not poll, and so would not know that an issue was reopened.
			if !base.Expired(current.Retention.Duration, now) || a.OnDemand && issue.IsKey(id) {
				continue
			}
			_ = a.Store.Read(tx, id, func(o work.Owner) { // An owner that panics is parked, and is not deleted.
				if f, finished := o.Core().Finished(); finished && a.needsLook(tx, f, current) {
					expired[f.Terminal] = append(expired[f.Terminal], f)
				}
			})
		}
	})
	return expired
}

// needsLook reports whether an expired owner should be searched now. It is false on a terminal that takes no work, and for an
// owner that has already been found worth keeping.
func (a *actor) needsLook(tx *cluster.Tx, f work.Finished, current config.Config) bool {
	settings, configured := current.Terminals[f.Terminal]
	if configured && (settings.Concurrency == 0 || store.DrainOf(tx, f.Terminal).InForce() || a.Store.Unscanned(tx, f.Terminal)) {
		return false
	}
	kept, _ := store.Kept.Get(tx, f.Owner)
	terminalIsBack := configured && kept.Reason == system.ErrRemoved(f.Terminal).Error()
	return !kept.Since.Equal(f.Since) || terminalIsBack
}

// deleteOrKeep deletes an expired owner, or records why it is kept. It fails only if a terminal cannot be asked now.
func (a *actor) deleteOrKeep(f work.Finished) (err error) {
	ctx, cancel := context.WithTimeout(a.Ctx, ownerTimeout)
	defer cancel()
	if f.Reason == "" {
		f.Reason, err = a.search(ctx, f.Owner)
		if errors.Is(err, errInUse) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	err = a.Store.Update(func(tx *cluster.Tx) error {
		return a.Store.Change(tx, f.Owner, func(o work.Owner) {
			switch now, finished := o.Core().Finished(); {
			case !finished || !now.Since.Equal(f.Since): // A person has used the owner meanwhile.
			case f.Reason != "":
				store.Kept.Put(tx, f.Owner, f)
			default:
				o.Core().Expire()
			}
		})
	})
	if err != nil {
		return err
	}
	return a.awaitDeletion(ctx, f.Owner)
}

// errInUse puts an owner off until the next pass.
var errInUse = errors.New("a shell is open in its workspace")

// search returns why an owner must be kept; empty if it need not be.
func (a *actor) search(ctx context.Context, id string) (reason string, err error) {
	var searches []work.Search
	err = a.Store.View(func(tx *cluster.Tx) error {
		return a.Store.Read(tx, id, func(o work.Owner) { searches = o.Searches() })
	})
	if err != nil {
		return "", err
	}
	for _, search := range searches {
		found, err := operations.Perform(ctx, operations.For(a.System, id, system.ToAsk), search)
		_, notConnected := errors.AsType[*terminal.DialError](err)
		switch {
		case found.InUse:
			return "", errInUse
		case err == nil && found.Reason == "":
		case err == nil:
			return found.Reason, nil
		case fault.From(err).Reason == system.TerminalRemoved:
			return system.ErrRemoved(search.Terminal).Error(), nil
		case notConnected || fault.Is(err, fault.Unreachable) || fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Superseded):
			return "", err
		default:
			return "it could not be searched for work: " + err.Error(), nil
		}
	}
	return "", nil
}

func (a *actor) awaitDeletion(ctx context.Context, id string) error {
	for {
		committed, deleting := a.Store.NextCommit(), false
		err := a.Store.View(func(tx *cluster.Tx) error {
			return a.Store.Read(tx, id, func(o work.Owner) { deleting = o.Core().Request().InProgress() })
		})
		if err != nil || !deleting {
			return err
		}
		select {
		case <-committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
