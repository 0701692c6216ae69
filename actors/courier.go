package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/travel"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// lane is a queue of work in the background: the checkpoints to copy from one terminal to another or,
// with none to copy to, the leftovers on one. A lane that is slow or down holds up nothing else.
type lane struct{ from, to string }

// everyLane says that any may have work.
type everyLane struct{}

// copiesAtOnce bounds the checkpoints that share a transfer and a commit.
const copiesAtOnce = 32

// courier mirrors checkpoints, and tidies what owners have left on other terminals.
type courier struct {
	tree *Tree
	*life
	lanes map[lane]*laneState
}

type laneState struct {
	busy bool
	// stirred says that work has come since the lane was last read, and resting that it waits for the tick.
	stirred, resting bool
}

func (a *courier) Receive(c actor.Context) {
	if !receive(&a.life, a.tree, c) {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started:
		a.lanes = map[lane]*laneState{}
		a.findLanes()
	case everyLane:
		a.findLanes()
	case lane:
		a.stir(message)
	case tick:
		for _, state := range a.lanes {
			state.resting = false
		}
	}
	for l, state := range a.lanes {
		if state.stirred && !state.busy && !state.resting {
			a.begin(l, state)
		}
	}
}

func copyLane(id string) lane {
	parts := strings.SplitN(id, "/", 3)
	return lane{parts[0], parts[1]}
}

func (a *courier) findLanes() {
	ok(a.Store.View(func(tx *cluster.Tx) error {
		for id := range store.Unmirrored.Scan(tx, "") {
			a.stir(copyLane(id))
		}
		for _, left := range store.Leftovers.Scan(tx, "") {
			a.stir(lane{from: left.Terminal})
		}
		return nil
	}))
}

func (a *courier) stir(l lane) {
	if a.lanes[l] == nil {
		a.lanes[l] = &laneState{}
	}
	a.lanes[l].stirred = true
}

// begin takes the head of a lane. Its commit stirs the lane again.
func (a *courier) begin(l lane, state *laneState) {
	state.busy, state.stirred = true, false
	life := a.life
	a.perform(func() func() {
		work := life.mirror
		if l.to == "" {
			work = life.tidy
		}
		err := work(life.ctx, l)
		return func() {
			state.busy, state.resting, state.stirred = false, err != nil, state.stirred || err != nil
			a.noteLane(l, err)
		}
	})
}

// batch is some of one workspace's checkpoints.
type batch struct {
	records []checkpoint.Record
	entries []string
	sift    runner.Sift
}

// mirror copies the oldest checkpoints of a lane. It drops the entries that no longer call for a copy,
// as when their owner has moved or gone; so nothing else has to find them.
func (t *Tree) mirror(ctx context.Context, l lane) (failure error) {
	batches, stale := map[string]batch{}, []string{}
	if err := t.Store.View(func(tx *cluster.Tx) error {
		taken := 0
		for id, ref := range store.Unmirrored.Scan(tx, store.Under(store.ID(l.from, l.to))) {
			if taken++; taken > copiesAtOnce {
				break
			}
			record, to, due := t.copyOf(tx, ref, l)
			if !due {
				stale = append(stale, id)
				continue
			}
			b := batches[to.Workspace]
			if len(b.records) == 0 {
				b.sift = t.siftOf(tx, record)
			}
			b.records, b.entries, b.sift.Trees = append(b.records, record), append(b.entries, id), append(b.sift.Trees, record.Tree)
			batches[to.Workspace] = b
		}
		return nil
	}); err != nil {
		return err
	}
	if err := t.mirrored(l, nil, stale); err != nil {
		return err
	}
	for name, b := range batches {
		err := t.copyBatch(ctx, l, name, b)
		if fault.Is(err, fault.Unreachable) {
			return err
		}
		if t.noteCopy(b.records[0].Owner, err); err == nil {
			err = t.mirrored(l, b.records, b.entries)
		} else {
			err = errors.Join(err, t.Store.Update(func(tx *cluster.Tx) error { store.MirrorLast(tx, b.entries); return nil }))
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// copyBatch notes in each of its records what was left out.
func (t *Tree) copyBatch(ctx context.Context, l lane, workspace string, b batch) error {
	var sifted runner.Sifted
	err := t.AskTerminal(ctx, l.from, func(conn *terminal.Conn) (err error) {
		sifted, err = conn.Sift(ctx, b.sift)
		return err
	})
	if err != nil {
		return err
	}
	for i, record := range b.records {
		b.records[i].MirrorLacks = sifted.LeftOut[record.Tree]
	}
	arrival := arrivalOf(runner.Workspace{Owner: workspace}, b.sift.Trees, sifted.Aliases)
	arrival.Origin = sifted.Origin
	ferry := t.ferry(t.AskTerminal, l.from, l.to, arrival)
	ferry.Gentle = true
	return ferry.Carry(ctx)
}

// siftOf says how the checkpoints of a record's workspace are sifted. An item's are measured from none of them.
func (t *Tree) siftOf(tx *cluster.Tx, record checkpoint.Record) runner.Sift {
	if p, isPlan := t.ownerOf(tx, record.Owner).(planOwner); isPlan {
		return p.sift()
	}
	i, _ := store.Issues.Get(tx, record.Owner)
	current := t.Store.Config(tx)
	sift := runner.Sift{Rules: current.Projects[i.Project].Copy}
	for _, w := range i.Workspaces {
		if w.Name == record.Workspace {
			sift.Workspace, sift.Env = ItemWorkspace(i, w), t.Environment(i.Key, w.Terminal, current)
		}
	}
	return sift
}

func (t *Tree) copyOf(tx *cluster.Tx, ref store.CheckpointRef, l lane) (checkpoint.Record, travel.Copy, bool) {
	record, found := store.Checkpoints.Get(tx, ref.ID())
	if !found {
		return record, travel.Copy{}, false
	}
	to := t.MirrorOf(tx)(record)
	return record, to, to.From == l.from && to.To == l.to && record.Mirror != l.to
}

// mirrored reads no owner, so that it never conflicts with a step's commit.
func (t *Tree) mirrored(l lane, records []checkpoint.Record, entries []string) error {
	return t.Store.Update(func(tx *cluster.Tx) error {
		for _, copied := range records {
			id := store.CheckpointRef{Owner: copied.Owner, Number: copied.Number}.ID()
			if record, found := store.Checkpoints.Get(tx, id); found && record.Tree == copied.Tree {
				record.Mirror, record.MirrorLacks = l.to, copied.MirrorLacks
				store.Checkpoints.Put(tx, id, record)
			}
		}
		for _, id := range entries {
			store.Unmirrored.Delete(tx, id)
		}
		return nil
	})
}

// tidy does away with the first leftover of a terminal.
func (t *Tree) tidy(ctx context.Context, l lane) error {
	var left travel.Leftover
	var id string
	if err := t.Store.View(func(tx *cluster.Tx) error {
		for id, left = range store.Leftovers.Scan(tx, store.Under(l.from)) {
			break
		}
		return nil
	}); err != nil || id == "" {
		return err
	}
	connected := false
	err := t.AskTerminal(ctx, l.from, func(conn *terminal.Conn) (err error) {
		switch workspace := (runner.Workspace{Owner: left.Workspace}); {
		case left.Run != nil && left.Run.Root != conn.RootID: // It went with its root.
		case left.Run != nil:
			_, err = conn.Stop(ctx, *left.Run)
		case left.Apply != nil:
			workspace = runner.Workspace{Owner: left.Apply.Workspace, Intent: left.Apply.Intent}
			err = conn.Tidy(ctx, runner.Apply{Workspace: workspace, Move: left.Apply.Move, Dir: left.Apply.Dir})
		case left.Keep:
			err = conn.Forward(ctx, runner.Vacate{Workspace: workspace, Forwarding: left.Forwarding})
		case left.Logs:
			_, err = conn.Delete(ctx, workspace)
		default:
			_, err = conn.Free(ctx, runner.Vacate{Workspace: workspace, Forwarding: left.Forwarding})
		}
		connected = !fault.Is(err, fault.Unreachable)
		return err
	})
	switch {
	case err == nil || fault.From(err).Reason == TerminalRemoved:
	case connected && left.Run == nil && fault.Is(err, fault.Failed):
		t.Log.Warn("something was left on a terminal", "terminal", l.from, "leftover", left.Name(), "reason", err)
	default:
		return fmt.Errorf("%s: %w", left.Name(), err)
	}
	return t.Store.Update(func(tx *cluster.Tx) error {
		if now, _ := store.Leftovers.Get(tx, id); now.Logs == left.Logs {
			store.Leftovers.Delete(tx, id)
		}
		return nil
	})
}

func (t *Tree) noteLane(l lane, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.laneFailures, l); fault.Is(err, fault.Unreachable) {
		t.laneFailures[l] = err.Error()
	}
}

func (t *Tree) noteCopy(owner string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delete(t.copyFailures, owner); err != nil {
		t.copyFailures[owner] = err.Error()
	}
}

// MirrorFailure returns why an owner's last copy from one terminal to another failed; empty if it did not.
func (t *Tree) MirrorFailure(owner, from, to string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.laneFailures[lane{from, to}], t.copyFailures[owner])
}

// Mirroring reports whether a terminal has checkpoints that are on their way to a mirror.
func (t *Tree) Mirroring(tx *cluster.Tx, terminal string) bool {
	for id, ref := range store.Unmirrored.Scan(tx, store.Under(terminal)) {
		if t.MirrorFailure(ref.Owner, terminal, copyLane(id).to) == "" {
			return true
		}
	}
	return false
}
