package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/plan"
)

// A child that panics is restarted after a pause that doubles with each panic in the
// window. A plan's actor that reaches maxPanics is given up on.
const (
	firstBackoff   = 20 * time.Millisecond
	longestBackoff = 10 * time.Second
	panicWindow    = time.Minute
	maxPanics      = 5
)

type (
	// changed carries the keys of a commit; nil if anything may have changed.
	changed []string
	// planAtRest is sent by a plan's actor that has nothing left to do.
	planAtRest string
)

// supervisor starts and restarts the other actors, and routes changes to them.
type supervisor struct {
	tree *Tree
	*life
	dispatcher *actor.PID
	terminals  map[string]*actor.PID
	plans      map[string]*actor.PID
	ticker     *time.Timer
	period     time.Duration
}

func (s *supervisor) Receive(c actor.Context) {
	if !receive(&s.life, s.tree, c) {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started:
		s.start(c)
	case changed:
		s.route(c, message)
	case tick:
		s.ticker.Reset(s.period)
		s.broadcast(c, tick{})
	case look:
		c.Send(s.dispatcher, message)
	case *loan:
		s.lend(c, message)
	case planAtRest:
		// A change may have come since the actor looked.
		if id := string(message); s.plans[id] != nil && !s.needsActor(id) {
			c.Stop(s.plans[id])
			delete(s.plans, id)
		}
	}
}

func (s *supervisor) start(c actor.Context) {
	s.terminals, s.plans = map[string]*actor.PID{}, map[string]*actor.PID{}
	s.dispatcher = c.Spawn(s.props("dispatcher", func() actor.Actor { return &dispatcher{tree: s.tree} }))
	l := s.life
	s.ticker = time.AfterFunc(time.Hour, func() { l.send(tick{}) })
	context.AfterFunc(s.ctx, s.Store.Watch(func(keys []string) { l.send(changed(keys)) }))
	s.route(c, nil)
}

// route wakes each actor that a commit concerns, once.
func (s *supervisor) route(c actor.Context, keys []string) {
	terminals, plans := map[string]bool{}, map[string]bool{}
	reconfigured := keys == nil
	if keys == nil {
		ok(s.Store.View(func(tx *cluster.Tx) error {
			for id := range store.LivePlans.Scan(tx, "") {
				plans[id] = true
			}
			return nil
		}))
	}
	for _, key := range keys {
		if id, is := store.Plans.ID(key); is {
			plans[id] = true
		} else if id, is := store.Runs.ID(key); is {
			terminal, owner := store.Split(id)
			terminals[terminal], plans[owner] = true, true
		} else if id, is := store.Holds.ID(key); is {
			terminal, _ := store.Split(id)
			terminals[terminal] = true
		} else if terminal, is := store.HostKeys.ID(key); is {
			terminals[terminal] = true
		} else if _, is := store.Configs.ID(key); is {
			reconfigured = true
		}
	}
	if reconfigured {
		s.configure(c)
	}
	for id := range plans {
		s.wakePlan(c, id)
	}
	for name := range terminals {
		s.wakeTerminal(c, name)
	}
}

// configure makes the terminals' actors and the tick agree with the config.
func (s *supervisor) configure(c actor.Context) {
	var current config.Config
	if !ok(s.Store.View(func(tx *cluster.Tx) error { current = s.Store.Config(tx); return nil })) {
		return
	}
	if s.period != current.Tick.Duration { // Or frequent changes would put the tick off for ever.
		s.period = current.Tick.Duration
		s.ticker.Reset(s.period)
	}
	for name, pid := range s.terminals {
		if _, kept := current.Terminals[name]; !kept {
			c.Stop(pid)
			delete(s.terminals, name)
		}
	}
	for name := range current.Terminals {
		if s.terminals[name] == nil {
			s.terminals[name] = c.Spawn(s.props("actor of terminal "+name, func() actor.Actor { return &terminalActor{tree: s.tree, name: name} }))
		}
		s.wakeTerminal(c, name)
	}
}

func (s *supervisor) broadcast(c actor.Context, message tick) {
	c.Send(s.dispatcher, message)
	for _, pid := range s.terminals {
		c.Send(pid, message)
	}
}

func (s *supervisor) wakeTerminal(c actor.Context, name string) {
	if pid := s.terminals[name]; pid != nil {
		c.Send(s.dispatcher, look(name))
		c.Send(pid, wake{})
	}
}

func (s *supervisor) lend(c actor.Context, request *loan) {
	if pid := s.terminals[request.terminal]; pid != nil {
		c.Send(pid, request)
		return
	}
	request.answer <- lent{err: errRemoved(request.terminal)}
}

func (s *supervisor) wakePlan(c actor.Context, id string) {
	if pid := s.plans[id]; pid != nil {
		c.Send(pid, wake{})
	} else if s.needsActor(id) {
		s.plans[id] = c.Spawn(s.props("actor of plan "+id, func() actor.Actor { return &planActor{tree: s.tree, id: id} }))
	}
}

// needsActor says yes of a plan that cannot be read, so that the failure is that
// plan's actor's and not the whole tree's.
func (s *supervisor) needsActor(id string) bool {
	needed := false
	err := s.Store.View(func(tx *cluster.Tx) error {
		m := s.Store.Load(tx, id)
		needed = m.Plan.Driven() || m.Collectable()
		return nil
	})
	return needed || err != nil
}

// HandleFailure implements actor.SupervisorStrategy.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, history *actor.RestartStatistics, reason, _ any) {
	history.Fail()
	panics := history.NumberOfFailures(panicWindow)
	for id, pid := range s.plans {
		if pid.Equal(child) && panics >= maxPanics {
			parent.StopChildren(child)
			delete(s.plans, id)
			s.park(id, fmt.Sprintf("an internal error struck this plan %d times in a row, so it was parked; its step, if running, runs on: %v", panics, reason))
			return
		}
	}
	l := s.life
	time.AfterFunc(min(firstBackoff<<min(panics-1, 16), longestBackoff), func() {
		if l.ctx.Err() == nil {
			parent.RestartChildren(child)
		}
	})
}

func (s *supervisor) park(id, reason string) {
	err := s.Store.Update(func(tx *cluster.Tx) error {
		s.Store.Change(tx, id, func(m *plan.Machine) { m.Fail(reason) })
		return nil
	})
	if err != nil {
		s.Log.Error("a plan could not be parked", "plan", id, "error", err)
	}
}
