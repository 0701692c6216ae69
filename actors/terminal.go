package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// How long a connection that nothing needs is kept: to a terminal that takes work, and to
// one that does not, which may be between two calls of a transfer.
const linger, briefLinger = time.Minute, time.Second

// purpose says what a borrower will do with a connection, which decides what it waits for.
type purpose int

const (
	// toRead waits for a connection, but not for a terminal that is down.
	toRead purpose = iota
	// toAsk is for a person who is waiting: it gives the terminal one more try, at the next tick.
	toAsk
	// toFinish waits for as long as the terminal is down.
	toFinish
	// toBegin is new work: it also waits for the terminal to take some.
	toBegin
)

// loan asks for a terminal's connection, which is in use until ctx ends.
type loan struct {
	terminal string
	purpose  purpose
	ctx      context.Context
	answer   chan lent
	answered bool
}

type lent struct {
	conn *terminal.Conn
	err  error
}

// TerminalRemoved is the reason of a refusal for a terminal that the config has lost.
const TerminalRemoved = "terminal_removed"

func errRemoved(name string) error {
	return fault.Refusal(TerminalRemoved, "terminal %s is no longer in the config; put it back with `agentsctl config apply`", name)
}

// terminalActor owns the link to one terminal. It connects only while there is work.
type terminalActor struct {
	tree *Tree
	*life
	name string

	config config.Config
	target terminal.Target
	runs   []run.Run
	drain  dispatch.Drain
	loans  []*loan
	// unscanned asks for a connection, to learn what a restore has lost.
	unscanned bool

	conn *terminal.Conn
	// abort is set while a dial is under way.
	abort context.CancelFunc
	// failure is why the link last failed. While resting, nothing is tried.
	failure   error
	resting   bool
	busy      string
	surveying bool
	neededAt  time.Time

	attempts map[string]*attempt
}

func (a *terminalActor) Receive(c actor.Context) {
	switch c.Message().(type) {
	case *actor.Restarting, *actor.Stopping:
		a.turnAway()
	}
	if !receive(&a.life, a.tree, c) {
		return
	}
	switch message := c.Message().(type) {
	case *actor.Started:
		a.attempts = map[string]*attempt{}
	case *loan:
		a.loans = append(a.loans, message)
	case tick:
		a.resting = false
		for _, at := range a.attempts {
			at.resting = false
		}
		a.survey()
	}
	a.reconcile()
}

// turnAway has the borrowers ask again, of whoever follows this actor.
func (a *terminalActor) turnAway() {
	for _, l := range a.loans {
		l.reply(lent{err: fault.New(fault.Unreachable, "the connection to %s is being restarted", a.name)})
	}
}

func (l *loan) reply(answer lent) {
	if !l.answered {
		l.answered = true
		l.answer <- answer
	}
}

func (a *terminalActor) reconcile() {
	if !a.load() {
		return
	}
	if a.conn != nil && a.conn.Context().Err() != nil {
		a.fail(context.Cause(a.conn.Context()))
	}
	a.loans = slices.DeleteFunc(a.loans, func(l *loan) bool { return l.ctx.Err() != nil })
	needed := a.needed()
	switch {
	case needed:
		a.neededAt = time.Now()
		if a.conn == nil && a.abort == nil && !a.resting {
			a.dial()
		}
	case time.Since(a.neededAt) > linger || !a.takesWork() && time.Since(a.neededAt) > briefLinger:
		a.hangUp()
	}
	a.serveLoans()
	a.driveRuns()
	a.report(needed)
}

// load reads the terminal's records, and starts afresh if the way to it has changed.
func (a *terminalActor) load() bool {
	was := a.target
	loaded := ok(a.Store.View(func(tx *cluster.Tx) error {
		a.config, a.runs = a.Store.Config(tx), store.Runs.All(tx, store.Under(a.name))
		a.unscanned, a.drain = a.Store.Unscanned(tx, a.name), store.DrainOf(tx, a.name)
		a.target = terminal.Target{Name: a.name, Terminal: a.config.Terminals[a.name], Relays: &a.relays}
		if pinned, _ := store.HostKeys.Get(tx, a.name); pinned.Address == a.target.SSH {
			a.target.Pinned = pinned.Key
		}
		return nil
	}))
	if _, configured := a.config.Terminals[a.name]; !loaded || !configured {
		return false
	}
	if !a.target.SameWay(was) || a.unscanned && a.conn != nil { // A plan has been found to have moved here.
		a.hangUp()
		a.failure, a.resting = nil, false
	}
	return true
}

func (a *terminalActor) takesWork() bool { return a.target.Concurrency > 0 && !a.drain.InForce() }

func (a *terminalActor) needed() bool {
	hasSlots := a.target.Concurrency > 0
	return a.unscanned && hasSlots || a.isWanted(a.name) && a.takesWork() ||
		slices.ContainsFunc(a.loans, func(l *loan) bool { return a.takesWork() || l.purpose != toBegin || l.answered }) ||
		slices.ContainsFunc(a.runs, func(r run.Run) bool {
			return r.HoldsSlot() || hasSlots && r.Phase == run.Queued && !r.Suspended && !a.drain.Bars(r)
		})
}

func (a *terminalActor) gate() runner.Gate {
	return runner.Gate{BusyProcesses: a.target.BusyProcesses, MinFreeDisk: a.target.MinFreeDisk}
}

func (a *terminalActor) newSurvey() runner.Survey {
	return runner.Survey{Gate: a.gate(), Tools: a.tools("", a.name, a.config)}
}

func (a *terminalActor) dial() {
	ctx, abort := context.WithCancel(a.ctx)
	a.abort = abort
	l, target, first := a.life, a.target, a.newSurvey()
	a.perform(func() func() {
		conn, err := terminal.Dial(ctx, target, l.Runners, l.Store.ClusterID, l.Store.Epoch)
		var condition runner.Condition
		if err == nil {
			closeWithActor := context.AfterFunc(l.ctx, conn.Close)
			context.AfterFunc(conn.Context(), func() { closeWithActor(); l.send(wake{}) })
			if condition, err = survey(ctx, conn, target, first); err == nil {
				err = l.catchUp(ctx, target, conn)
			}
			if err != nil {
				conn.Close()
			}
		}
		l.heed(ctx, nil, err)
		return func() { a.dialed(ctx, conn, condition, err) }
	})
}

func (a *terminalActor) dialed(ctx context.Context, conn *terminal.Conn, condition runner.Condition, err error) {
	if ctx.Err() != nil {
		if conn != nil {
			conn.Close()
		}
		return
	}
	a.hangUp()
	if err == nil {
		a.conn, a.busy, a.failure = conn, condition.Busy, nil
		return
	}
	a.fail(err)
	if !fault.Is(err, fault.Refused) {
		for _, l := range a.loans {
			if l.purpose == toAsk {
				l.reply(a.down())
			}
		}
		return
	}
	// No wait will mend this, so those who can tell a person do; and whoever comes
	// next has perhaps mended it, and need not wait for the tick.
	for _, l := range a.loans {
		l.reply(lent{err: fmt.Errorf("terminal %s: %w", a.name, err)})
	}
	a.loans = nil
	a.resting = a.needed()
}

func (a *terminalActor) hangUp() {
	if a.abort != nil {
		a.abort()
	}
	if a.conn != nil {
		a.conn.Close()
	}
	a.conn, a.abort = nil, nil
}

func (a *terminalActor) fail(cause error) {
	if a.failure == nil {
		a.Log.Warn("terminal down", "terminal", a.name, "reason", cause)
	}
	a.hangUp()
	a.failure, a.resting = cause, true
}

func survey(ctx context.Context, conn *terminal.Conn, target terminal.Target, request runner.Survey) (runner.Condition, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, target.LinkTimeout.Duration, fmt.Errorf("silent for %s", target.LinkTimeout))
	defer cancel()
	return conn.Survey(ctx, request)
}

// survey is the one request of a tick. It is also what finds a link that hangs.
func (a *terminalActor) survey() {
	if a.conn == nil || a.surveying {
		return
	}
	a.surveying = true
	l, conn, target, request := a.life, a.conn, a.target, a.newSurvey()
	for _, r := range a.runs {
		if r.Phase == run.Running {
			request.Dirs = append(request.Dirs, r.Dir())
		}
	}
	a.perform(func() func() {
		condition, err := survey(l.ctx, conn, target, request)
		if l.heed(l.ctx, conn, err); err != nil {
			conn.Fail(err)
		}
		return func() {
			if a.surveying = false; err == nil && conn == a.conn {
				a.busy = condition.Busy
				a.collect(condition.Over)
			}
		}
	})
}

func (a *terminalActor) serveLoans() {
	for _, l := range a.loans {
		switch {
		case l.purpose == toBegin && (a.busy != "" || !a.takesWork()):
		case a.conn != nil:
			l.reply(lent{conn: a.conn})
		case l.purpose == toRead && a.failure != nil && (a.resting || len(a.runs) > 0):
			l.reply(a.down())
		}
	}
}

func (a *terminalActor) down() lent {
	var err error = fault.New(fault.Unreachable, "terminal %s is down: %v", a.name, a.failure)
	if failure, is := errors.AsType[*terminal.DialError](a.failure); is {
		err = &terminal.DialError{Stage: failure.Stage, Err: err}
	}
	return lent{err: err}
}

func (a *terminalActor) report(needed bool) {
	status := TerminalStatus{Link: Idle}
	switch {
	case a.conn != nil:
		status = TerminalStatus{Link: Up, Reason: a.busy, RootID: a.conn.RootID}
	case a.failure != nil && needed:
		status = TerminalStatus{Link: Down, Reason: a.failure.Error()}
	}
	status.Errors = map[string]string{}
	for dir, at := range a.attempts {
		if at.failure != nil {
			status.Errors[dir] = fmt.Sprintf("run %s on %s: %v", dir, a.name, at.failure)
		}
	}
	a.publish(a.name, status)
}
