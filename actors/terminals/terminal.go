// Package terminals has the actor of a terminal. It holds the link, lends it to others, and carries out the run protocol.
package terminals

import (
	"context"
	"fmt"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/terminal"
)

// Kind has an actor for each terminal in the config. A terminal that is not in the config gets an actor while a caller waits for
// it, to tell the caller that it is gone.
var Kind = system.Kind{
	Noun: "terminal",
	New: func(i *system.Incarnation) system.Actor {
		return &actor{Incarnation: i, attempts: map[string]*attempt{}}
	},
	Names: system.TerminalNames,
	Needed: func(s *system.System, tx *cluster.Tx, name string) bool {
		return system.IsTerminal(s, tx, name) || s.Links.Waiting(name)
	},
	WokenBy: []system.Trigger{
		{Topic: store.Runs.Name, Name: system.FirstPart},
		{Topic: store.HostKeys.Name, Name: system.SameID},
		{Topic: store.Drains.Name, Name: system.SameID},
		{Topic: store.Scans.Name, Name: system.SameID},
		{Topic: system.LinkWanted, Name: system.SameID},
	},
	Ticks: true,
}

// These are how long a connection that nothing needs is kept open. linger is for a terminal that takes work. briefLinger is for a
// terminal that does not, since that one may still be between two calls of a transfer.
const linger, briefLinger = time.Minute, time.Second

// actor manages one terminal. It connects only while there is work.
type actor struct {
	*system.Incarnation
	records
	link
	leases []*system.Lease
	// attempts is keyed by run directory.
	attempts map[string]*attempt
}

// records is what the store says about the terminal.
type records struct {
	config config.Config
	target terminal.Target
	runs   []run.Run
	drain  dispatch.Drain
	outage dispatch.Outage
	// unscanned says that the store was restored, so a connection is needed to learn what ran since the backup.
	unscanned bool
}

func (a *actor) Reconcile(wake system.Wake) {
	a.leases = append(a.leases, a.Links.Take(a.Name)...)
	a.leases = slices.DeleteFunc(a.leases, func(l *system.Lease) bool { return l.Ctx.Err() != nil })
	if !a.load() {
		return
	}
	if _, configured := a.config.Terminals[a.Name]; !configured {
		a.refuseLeases(system.ErrRemoved(a.Name))
		a.Mailbox.Retire()
		return
	}
	if a.conn != nil && a.conn.Context().Err() != nil {
		a.disconnected(context.Cause(a.conn.Context()))
	}
	if wake.Tick {
		a.tick()
	}
	needed := a.needed()
	a.connectIf(needed)
	a.serveLeases()
	a.driveRuns()
	a.report(needed)
}

// Stop refuses the waiting leases with an error that makes their callers ask again. The next actor then serves them.
func (a *actor) Stop() {
	a.refuseLeases(fault.New(fault.Unreachable, "the connection to %s is being restarted", a.Name))
}

func (a *actor) tick() {
	a.backingOff = false
	for _, at := range a.attempts {
		at.backingOff = false
	}
	a.survey()
}

// load reads the terminal's records. It drops the connection if the settings for reaching the terminal have changed.
func (a *actor) load() bool {
	was := a.target
	loaded := a.Read(func(tx *cluster.Tx) {
		current := a.Store.Config(tx)
		a.records = records{
			config: current, target: terminal.Target{Name: a.Name, Terminal: current.Terminals[a.Name], Relays: &a.Relays},
			runs: store.Runs.All(tx, store.Under(a.Name)), drain: store.DrainOf(tx, a.Name), unscanned: a.Store.Unscanned(tx, a.Name),
		}
		a.outage, _ = store.Outages.Get(tx, a.Name)
		if pinned, _ := store.HostKeys.Get(tx, a.Name); pinned.Address == a.target.SSH {
			a.target.Pinned = pinned.Key
		}
	})
	// A terminal becomes unscanned again when a plan is found to have moved to it. Only a new connection scans it.
	if loaded && (!a.target.SameWay(was) || a.unscanned && a.conn != nil) {
		a.hangUp()
		a.failure, a.backingOff = nil, false
		a.needsOpenSSH = false
	}
	return loaded
}

func (a *actor) takesWork() bool { return a.target.Concurrency > 0 && !a.drain.InForce() }

// needed reports whether anything has a use for the link.
func (a *actor) needed() bool {
	hasSlots := a.target.Concurrency > 0
	leased := slices.ContainsFunc(a.leases, func(l *system.Lease) bool { return l.Purpose != system.ToBegin || l.Answered || a.takesWork() })
	hasRuns := slices.ContainsFunc(a.runs, func(r run.Run) bool {
		return r.HoldsSlot() || hasSlots && r.Phase == run.Queued && !r.Suspended && !a.drain.Blocks(r)
	})
	return leased || hasRuns || a.unscanned && hasSlots || a.Status.Wanted(a.Name) && a.takesWork()
}

func (a *actor) serveLeases() {
	for _, l := range a.leases {
		switch {
		case l.Purpose == system.ToBegin && (a.busy != "" || !a.takesWork()):
		case a.conn != nil:
			l.Answer(a.conn, nil)
		case l.Purpose == system.ToRead && a.failure != nil && (a.backingOff || len(a.runs) > 0):
			l.Answer(nil, a.errDown())
		}
	}
}

func (a *actor) refuseLeases(err error) {
	for _, l := range a.leases {
		l.Answer(nil, err)
	}
	a.leases = nil
}

func (a *actor) report(needed bool) {
	status := system.TerminalStatus{Link: system.Idle}
	switch {
	case a.conn != nil:
		status = system.TerminalStatus{Link: system.Up, Reason: a.busy, RootID: a.conn.RootID}
	case a.failure != nil && needed:
		status = system.TerminalStatus{Link: system.Down, Reason: a.failure.Error()}
	}
	status.Errors = map[string]string{}
	for dir, at := range a.attempts {
		if at.failure != nil {
			status.Errors[dir] = fmt.Sprintf("run %s on %s: %v", dir, a.Name, at.failure)
		}
	}
	a.Status.SetTerminal(a.Name, status)
	a.recordOutage(status)
}
