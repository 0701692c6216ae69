package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/transport/failpoint"
)

// look asks the dispatcher to reconsider the named terminal.
type look string

// dispatcher is the only writer of markers, so the slots that it counts in one view
// of the store can only have become freer by the time that it commits.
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
			d.grant(name)
		}
	case look:
		d.grant(string(message))
	case tick:
		// Timers stand still while a laptop sleeps.
		for name := range d.alarms {
			d.send(look(name))
		}
	}
}

func (d *dispatcher) grant(name string) {
	status := d.Terminal(name)
	var decision dispatch.Decision
	committed := ok(d.Store.Update(func(tx *cluster.Tx) error {
		decision = d.Store.Slots(tx, name, status.Closed(name)).Decide(time.Now())
		for _, r := range decision.Grant {
			failpoint.Reach("before-marker")
			store.Holds.Get(tx, store.ID(name, r.Agent)) // A hold that lands first voids the grant.
			store.PutRun(tx, r.Mark(d.Store.Epoch, status.RootID), nil)
		}
		return nil
	}))
	if alarm := d.alarms[name]; alarm != nil {
		alarm.Stop()
		delete(d.alarms, name)
	}
	if l := d.life; committed && !decision.Again.IsZero() {
		d.alarms[name] = time.AfterFunc(time.Until(decision.Again), func() { l.send(look(name)) })
	}
}
