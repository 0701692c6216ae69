package actors

import (
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/transport/failpoint"
)

// look asks the dispatcher to reconsider the named terminal.
type look string

// dispatcher grants a terminal's slots whenever one may have become usable.
type dispatcher struct {
	tree *Tree
	*life
	// alarms holds a timer for each terminal on which a run waits for a time to come.
	alarms map[string]*time.Timer
}

func (d *dispatcher) Receive(c actor.Context) {
	if !receive(&d.life, d.tree, c) {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started:
		d.alarms = map[string]*time.Timer{}
		for name := range d.Terminals() {
			d.reconsider(name)
		}
	case look:
		d.reconsider(string(message))
	case tick:
		// Timers stand still while a laptop sleeps.
		for name := range d.alarms {
			d.send(look(name))
		}
	}
}

func (d *dispatcher) reconsider(name string) {
	decision, err := d.commitAndGrant(name, func(*cluster.Tx) error { return nil })
	if alarm := d.alarms[name]; alarm != nil {
		alarm.Stop()
		delete(d.alarms, name)
	}
	if l := d.life; ok(err) && !decision.Again.IsZero() {
		d.alarms[name] = time.AfterFunc(time.Until(decision.Again), func() { l.send(look(name)) })
	}
}

// commitAndGrant is the only writer of markers. It commits change, and with it a marker
// for each run that may then start on the terminal; so a step that follows another
// onto a free slot costs no commit of its own.
//
// It runs once at a time for a terminal, so the slots that it counts can only have
// become freer by the time that it commits.
func (t *Tree) commitAndGrant(name string, change func(*cluster.Tx) error) (decision dispatch.Decision, err error) {
	granting := t.granting(name)
	granting.Lock()
	defer granting.Unlock()
	err = t.Store.Update(func(tx *cluster.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		status := t.Terminal(name)
		decision = t.Store.Slots(tx, name, status.Closed(name)).Decide(time.Now())
		for _, r := range decision.Grant {
			failpoint.Reach("before-marker")
			store.Holds.Get(tx, store.ID(name, r.Agent)) // A hold that lands first voids the grant.
			store.PutRun(tx, r.Mark(t.Store.Epoch, status.RootID), nil)
		}
		return nil
	})
	return decision, err
}

// UpdateOn is Store.Update for a change that may queue a run on a terminal, and saves that run a commit.
func (t *Tree) UpdateOn(terminal string, change func(*cluster.Tx) error) error {
	_, err := t.commitAndGrant(terminal, change)
	return err
}

func (t *Tree) granting(name string) *sync.Mutex {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.grants[name] == nil {
		t.grants[name] = &sync.Mutex{}
	}
	return t.grants[name]
}
