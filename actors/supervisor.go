package actors

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/transport/failpoint"
)

// A child that panics is restarted after a pause, which doubles with each panic within panicWindow. After maxPanics, the
// supervisor stops restarting the child, if its kind has a GiveUp function.
const (
	firstBackoff   = 20 * time.Millisecond
	longestBackoff = 10 * time.Second
	panicWindow    = time.Minute
	maxPanics      = 5
)

// The messages that the supervisor gets.
type (
	// changed carries the changes of a commit, or one change in memory.
	changed []system.Change
	// reload says that anything may have changed.
	reload struct{}
	tick   struct{}
	// retiring is sent by a child that has nothing left to do.
	retiring child
)

// supervisor starts, wakes, restarts and stops the other actors. It knows them only by their kinds.
type supervisor struct {
	tree *Tree
	// children holds the running actors by kind and name.
	children map[*system.Kind]map[string]*actor.PID
	ticker   *time.Timer
	period   time.Duration
}

func (s *supervisor) Receive(c actor.Context) {
	defer s.failOnPanic()
	if s.tree.Context().Err() != nil {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started:
		s.start(c)
	case changed:
		s.route(c, message)
	case reload:
		s.reload(c)
	case tick:
		s.tick(c)
	case retiring:
		s.stopUnlessNeeded(c, child(message)) // A change may have arrived since the child decided to retire.
	}
}

// failOnPanic ends the tree if the supervisor panics. No actor is woken without the supervisor, so the node must not go on
// leading.
func (s *supervisor) failOnPanic() {
	if reason := recover(); reason != nil {
		s.tree.Log.Error("the supervisor panicked", "reason", reason, "stack", string(debug.Stack()))
		cause := fmt.Errorf("internal error in the supervisor: %v", reason)
		s.tree.End(cause)
		s.tree.fail(cause)
	}
}

func (s *supervisor) start(c actor.Context) {
	s.children = map[*system.Kind]map[string]*actor.PID{}
	for _, kind := range kinds {
		s.children[kind] = map[string]*actor.PID{}
	}
	root, self := s.tree.actors.Root, c.Self()
	s.ticker = time.AfterFunc(time.Hour, func() { root.Send(self, tick{}) })
	stopWatching := s.tree.Store.Watch(func(keys []string) {
		if keys == nil {
			root.Send(self, reload{})
			return
		}
		changes := make(changed, len(keys))
		for i, key := range keys {
			changes[i].Topic, changes[i].ID = cluster.SplitKey(key)
		}
		root.Send(self, changes)
	})
	context.AfterFunc(s.tree.Context(), stopWatching)
	s.reload(c)
}

// route wakes each actor that the changes concern. An actor is woken once, however many of the changes concern it.
func (s *supervisor) route(c actor.Context, changes changed) {
	wakes := map[child][]system.Change{}
	for _, change := range changes {
		if change.Topic == store.Configs.Name {
			s.reload(c)
		}
		for _, woken := range s.concerned(change) {
			wakes[woken] = append(wakes[woken], change)
		}
	}
	for woken, changes := range wakes {
		s.wake(c, woken, system.Wake{Changes: changes})
	}
}

func (s *supervisor) concerned(change system.Change) (children []child) {
	for _, kind := range kinds {
		for _, trigger := range kind.WokenBy {
			switch {
			case trigger.Topic != change.Topic:
			case trigger.Name != nil:
				children = append(children, child{kind, trigger.Name(change.ID)})
			default:
				for name := range s.children[kind] {
					children = append(children, child{kind, name})
				}
			}
		}
	}
	return children
}

// reload makes the tick and the set of running actors agree with the store, and wakes them all.
func (s *supervisor) reload(c actor.Context) {
	var candidates []child
	period := s.period
	s.read(func(tx *cluster.Tx) {
		period = s.tree.Store.Config(tx).Tick.Duration
		for _, kind := range kinds {
			for _, name := range kind.Names(s.tree.System, tx) {
				candidates = append(candidates, child{kind, name})
			}
		}
	})
	if period != s.period { // Resetting the ticker at every change could postpone the tick for ever.
		s.period = period
		s.ticker.Reset(period)
	}
	for kind, running := range s.children {
		for name, pid := range running {
			c.Send(pid, system.Wake{Reconfigured: true})
			s.stopUnlessNeeded(c, child{kind, name})
		}
	}
	for _, candidate := range candidates {
		s.startIfNeeded(c, candidate)
	}
}

func (s *supervisor) tick(c actor.Context) {
	failpoint.Reach("supervisor")
	s.ticker.Reset(s.period)
	s.tree.Relays.Tick()
	for kind, running := range s.children {
		if !kind.Ticks {
			continue
		}
		for _, pid := range running {
			c.Send(pid, system.Wake{Tick: true})
		}
	}
}

func (s *supervisor) wake(c actor.Context, woken child, wake system.Wake) {
	if pid := s.children[woken.kind][woken.name]; pid != nil {
		c.Send(pid, wake)
	} else {
		s.startIfNeeded(c, woken)
	}
}

func (s *supervisor) startIfNeeded(c actor.Context, wanted child) {
	if s.children[wanted.kind][wanted.name] == nil && s.needed(wanted) {
		props := actor.PropsFromProducer(func() actor.Actor { return &host{tree: s.tree, child: wanted} })
		s.children[wanted.kind][wanted.name] = c.Spawn(props)
	}
}

func (s *supervisor) stopUnlessNeeded(c actor.Context, running child) {
	if pid := s.children[running.kind][running.name]; pid != nil && !s.needed(running) {
		c.Stop(pid)
		delete(s.children[running.kind], running.name)
	}
}

// needed reports whether a child should be running. It returns true if the child's records cannot be read, so that the child
// fails on them and the supervisor does not.
func (s *supervisor) needed(wanted child) (needed bool) {
	err := s.tree.Store.View(func(tx *cluster.Tx) error {
		needed = wanted.kind.Needed(s.tree.System, tx, wanted.name)
		return nil
	})
	return needed || err != nil
}

func (s *supervisor) read(read func(*cluster.Tx)) {
	system.Succeeded(s.tree.Store.View(func(tx *cluster.Tx) error { read(tx); return nil }))
}

// HandleFailure implements actor.SupervisorStrategy.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, pid *actor.PID, history *actor.RestartStatistics, reason, _ any) {
	defer s.failOnPanic()
	history.Fail()
	panics := history.NumberOfFailures(panicWindow)
	if failed, found := s.childOf(pid); found && failed.kind.GiveUp != nil && panics >= maxPanics {
		parent.StopChildren(pid)
		delete(s.children[failed.kind], failed.name)
		failed.kind.GiveUp(s.tree.System, failed.name, fmt.Sprintf("it was parked after %d internal errors in a row; a run that it has started goes on: %v", panics, reason))
		return
	}
	time.AfterFunc(min(firstBackoff<<min(panics-1, 16), longestBackoff), func() {
		if s.tree.Context().Err() == nil {
			parent.RestartChildren(pid)
		}
	})
}

func (s *supervisor) childOf(pid *actor.PID) (child, bool) {
	for kind, running := range s.children {
		for name, its := range running {
			if its.Equal(pid) {
				return child{kind, name}, true
			}
		}
	}
	return child{}, false
}
