package actors

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/cluster"
	"agentsctl/domain/config"
)

// A child that panics is restarted after a pause that doubles with each panic in the
// window. An owner's actor that reaches maxPanics is given up on.
const (
	firstBackoff   = 20 * time.Millisecond
	longestBackoff = 10 * time.Second
	panicWindow    = time.Minute
	maxPanics      = 5
)

type (
	// changed carries the keys of a commit; nil if anything may have changed.
	changed []string
	// atRest is sent by an owner's actor that has nothing left to do.
	atRest string
	// rewant says that items need other terminals than before.
	rewant struct{}
)

// supervisor starts and restarts the other actors, and routes changes to them.
type supervisor struct {
	tree *Tree
	*life
	dispatcher, reaper *actor.PID
	// admissions is nil, and there are no projects, on demand.
	admissions *actor.PID
	terminals  map[string]*actor.PID
	projects   map[string]*actor.PID
	owners     map[string]*actor.PID
	containers map[string]hosted
	ticker     *time.Timer
	period     time.Duration
}

// hosted is a container's actor, and the terminal whose runs concern it.
type hosted struct {
	pid      *actor.PID
	terminal string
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
		s.readmit(c)
	case readmit:
		s.readmit(c)
	case rewant:
		for _, pid := range s.terminals {
			c.Send(pid, wake{})
		}
	case *loan:
		s.lend(c, message)
	case containerAtRest:
		if name := string(message); s.containers[name].pid != nil && !s.resource(name).Busy() {
			c.Stop(s.containers[name].pid)
			delete(s.containers, name)
		}
	case atRest:
		// A change may have come since the actor looked.
		if id := string(message); s.owners[id] != nil && !s.needsActor(id) {
			c.Stop(s.owners[id])
			delete(s.owners, id)
		}
	}
}

func (s *supervisor) start(c actor.Context) {
	s.terminals, s.projects, s.owners = map[string]*actor.PID{}, map[string]*actor.PID{}, map[string]*actor.PID{}
	s.containers = map[string]hosted{}
	if !s.OnDemand {
		s.admissions = c.Spawn(s.props("actor of admissions", func() actor.Actor { return &admissions{tree: s.tree} }))
	}
	s.dispatcher = c.Spawn(s.props("dispatcher", func() actor.Actor { return &dispatcher{tree: s.tree} }))
	s.reaper = c.Spawn(s.props("reaper", func() actor.Actor { return &reaper{tree: s.tree} }))
	l := s.life
	s.ticker = time.AfterFunc(time.Hour, func() { l.send(tick{}) })
	context.AfterFunc(s.ctx, s.Store.Watch(func(keys []string) { l.send(changed(keys)) }))
	s.route(c, nil)
}

// configure makes the actors of terminals and projects, and the tick, agree with the config.
func (s *supervisor) configure(c actor.Context) {
	var current config.Config
	if !ok(s.Store.View(func(tx *cluster.Tx) error { current = s.Store.Config(tx); return nil })) {
		return
	}
	if s.period != current.Tick.Duration { // Or frequent changes would put the tick off for ever.
		s.period = current.Tick.Duration
		s.ticker.Reset(s.period)
	}
	staff(c, s.terminals, current.Terminals, func(name string) *actor.Props {
		return s.props("actor of terminal "+name, func() actor.Actor { return &terminalActor{tree: s.tree, name: name} })
	})
	for name := range s.terminals {
		s.wakeTerminal(c, name)
	}
	if s.OnDemand {
		return
	}
	staff(c, s.projects, current.Projects, func(name string) *actor.Props {
		return s.props("actor of project "+name, func() actor.Actor { return &projectActor{tree: s.tree, name: name} })
	})
	for _, pid := range s.projects {
		c.Send(pid, reconfigure{})
	}
}

// staff leaves an actor for each name that is configured, and no other.
func staff[T config.Terminal | config.Project](c actor.Context, actors map[string]*actor.PID, configured map[string]T, props func(name string) *actor.Props) {
	for name, pid := range actors {
		if _, kept := configured[name]; !kept {
			c.Stop(pid)
			delete(actors, name)
		}
	}
	for name := range configured {
		if actors[name] == nil {
			actors[name] = c.Spawn(props(name))
		}
	}
}

func (s *supervisor) broadcast(c actor.Context, message tick) {
	s.relays.Tick()
	c.Send(s.dispatcher, message)
	c.Send(s.reaper, message)
	s.readmit(c)
	for _, pid := range s.terminals {
		c.Send(pid, message)
	}
	for _, pid := range s.projects {
		c.Send(pid, message)
	}
	for _, h := range s.containers {
		c.Send(h.pid, message)
	}
}

// HandleFailure implements actor.SupervisorStrategy.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, parent actor.Supervisor, child *actor.PID, history *actor.RestartStatistics, reason, _ any) {
	history.Fail()
	panics := history.NumberOfFailures(panicWindow)
	for id, pid := range s.owners {
		if pid.Equal(child) && panics >= maxPanics {
			parent.StopChildren(child)
			delete(s.owners, id)
			s.park(id, fmt.Sprintf("an internal error struck this %s %d times in a row, so it was parked; what it has started runs on: %v", kindOf(id), panics, reason))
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
		o := s.ownerOf(tx, id)
		o.park(reason)
		o.save()
		return nil
	})
	if err != nil {
		s.Log.Error("parking failed", kindOf(id), id, "error", err)
	}
}
