package actors

import (
	"context"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/retention"
	"agentsctl/transport/terminal"
)

const (
	// firstPass keeps a scan of every record out of a controller's start.
	firstPass = 20 * time.Second
	// reapingPatience is how long one owner may hold up the others on its terminal.
	reapingPatience = 10 * time.Minute
)

// reaper removes finished work once it is older than the retention period. It only begins what
// `plan delete` and `issue forget` do, so the owners' own actors see that through.
type reaper struct {
	tree *Tree
	*life
	began, passed time.Time
	passing       bool
}

func (r *reaper) Receive(c actor.Context) {
	if !receive(&r.life, r.tree, c) {
		return
	}
	var current config.Config
	if _, started := c.Message().(*actor.Started); started {
		r.began = time.Now()
	}
	if r.passing || !ok(r.Store.View(func(tx *cluster.Tx) error { current = r.Store.Config(tx); return nil })) {
		return
	}
	l, interval := r.life, retention.Interval(current.Retention.Duration)
	if time.Since(r.passed) < interval || time.Since(r.began) < min(interval, firstPass) {
		return
	}
	r.passing = true
	r.perform(func() func() {
		l.reap(l.ctx, current)
		return func() { r.passing, r.passed = false, time.Now() }
	})
}

// reap takes each terminal's owners one at a time, so that the checkpoints of live work get their turn.
func (t *Tree) reap(ctx context.Context, current config.Config) {
	var terminals sync.WaitGroup
	for name, expired := range t.expired(current) {
		terminals.Go(func() {
			for _, f := range expired {
				if err := t.reapOne(ctx, f); err != nil {
					t.Log.Warn("finished work waits to be removed", "terminal", name, "reason", err)
					return
				}
			}
		})
	}
	terminals.Wait()
}

// expired lists by terminal what is yet to be looked at. A terminal that takes no work is left in peace.
func (t *Tree) expired(current config.Config) map[string][]retention.Finished {
	expired, now := map[string][]retention.Finished{}, time.Now()
	ok(t.Store.View(func(tx *cluster.Tx) error {
		consider := func(id string, since time.Time) {
			if !retention.Expired(since, current.Retention.Duration, now) {
				return
			}
			f, finished := t.ownerOf(tx, id).Finished()
			settings, configured := current.Terminals[f.Terminal]
			resting := configured && (settings.Concurrency == 0 || store.DrainOf(tx, f.Terminal).InForce() || t.Store.Unscanned(tx, f.Terminal))
			if kept, _ := store.Kept.Get(tx, id); finished && !resting && (!kept.Since.Equal(f.Since) || configured && kept.Reason == errRemoved(f.Terminal).Error()) {
				expired[f.Terminal] = append(expired[f.Terminal], f)
			}
		}
		for id, p := range store.Plans.Scan(tx, "") {
			consider(id, p.UpdatedAt)
		}
		for key, i := range store.Issues.Scan(tx, "") {
			if i.Known() && !t.OnDemand { // Only a poll would show that it was reopened.
				consider(key, i.SeenAt)
			}
		}
		return nil
	}))
	return expired
}

// reapOne fails only if the terminal cannot be asked now.
func (t *Tree) reapOne(ctx context.Context, f retention.Finished) error {
	ctx, cancel := context.WithTimeout(ctx, reapingPatience)
	defer cancel()
	var searches []search
	if err := t.Store.View(func(tx *cluster.Tx) error { searches = t.ownerOf(tx, f.Owner).searches(); return nil }); err != nil {
		return err
	}
	for _, l := range searches {
		if f.Reason != "" {
			break
		}
		connected := false
		err := t.AskTerminal(ctx, l.terminal, func(conn *terminal.Conn) (err error) {
			connected = true
			f.Reason, err = l.work(ctx, conn)
			return err
		})
		switch {
		case err == nil:
		case fault.From(err).Reason == TerminalRemoved:
			f.Reason = errRemoved(l.terminal).Error()
		case !connected || fault.Is(err, fault.Unreachable) || fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Superseded):
			return err
		default:
			f.Reason = "it could not be searched for work: " + err.Error()
		}
	}
	if err := t.Store.Update(func(tx *cluster.Tx) error {
		o := t.ownerOf(tx, f.Owner)
		switch now, finished := o.Finished(); {
		case !finished || !now.Since.Equal(f.Since): // A person has come back to it.
		case f.Reason != "":
			store.Kept.Put(tx, f.Owner, f)
		default:
			o.Expire()
			o.save()
		}
		return nil
	}); err != nil {
		return err
	}
	return t.untilAtRest(ctx, f.Owner)
}

func (t *Tree) untilAtRest(ctx context.Context, id string) error {
	for {
		committed, occupied := t.Store.NextCommit(), false
		if err := t.Store.View(func(tx *cluster.Tx) error { occupied = t.ownerOf(tx, id).occupied(); return nil }); err != nil || !occupied {
			return err
		}
		select {
		case <-committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
