package terminals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentsctl/actors/system"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// link is the state of the connection.
type link struct {
	conn *terminal.Conn
	// cancelDial is set while a dial is under way.
	cancelDial context.CancelFunc
	// failure is why the link last failed. While backingOff is set, no dial is tried; the next tick clears it.
	failure    error
	backingOff bool
	// downSince is when the terminal was first needed and not reached; zero if it is not down.
	downSince time.Time
	// busy is why the terminal takes no new work; empty if it takes some.
	busy      string
	surveying bool
	neededAt  time.Time
	// needsOpenSSH says that the last dial succeeded through the system's ssh.
	needsOpenSSH bool
	// sent says, by the id of a plan, which of its messages have reached the terminal over this connection.
	sent map[string]plan.Sent
}

func (a *actor) connectIf(needed bool) {
	if needed {
		a.neededAt = time.Now()
	}
	switch idle := time.Since(a.neededAt); {
	case needed && a.conn == nil && a.cancelDial == nil && !a.backingOff:
		a.dial()
	case idle > linger || idle > briefLinger && !a.takesWork():
		a.hangUp()
	}
}

func (a *actor) dial() {
	ctx, cancel := context.WithCancel(a.Ctx)
	a.cancelDial = cancel
	incarnation, target, first := a.Incarnation, a.target, a.newSurvey()
	target.NeedsOpenSSH = a.needsOpenSSH && target.Pinned == "" // Through a shared connection, ssh would not check the pinned key.
	a.Go(a.Ctx, func() func() {
		conn, condition, err := connect(ctx, incarnation, target, first)
		incarnation.Links.Handle(ctx, nil, err)
		return func() {
			if ctx.Err() == nil {
				a.dialed(conn, condition, err)
			} else if conn != nil {
				conn.Close()
			}
		}
	})
}

// connect returns a connection that is ready for use. It closes with the incarnation, and wakes the actor when it breaks.
func connect(ctx context.Context, i *system.Incarnation, target terminal.Target, first runner.Survey) (*terminal.Conn, runner.Condition, error) {
	conn, err := terminal.Dial(ctx, target, i.Runners, i.Store.ClusterID, i.Store.Epoch)
	if err != nil {
		return nil, runner.Condition{}, err
	}
	keepOpen := context.AfterFunc(i.Ctx, conn.Close)
	context.AfterFunc(conn.Context(), func() {
		keepOpen()
		i.Wake()
	})
	condition, err := survey(ctx, conn, target, first)
	if err == nil {
		err = catchUp(ctx, i.Store, target, conn)
	}
	if err != nil {
		conn.Close()
		return nil, condition, err
	}
	return conn, condition, nil
}

func (a *actor) dialed(conn *terminal.Conn, condition runner.Condition, err error) {
	a.hangUp()
	a.needsOpenSSH = err == nil && conn.ThroughOpenSSH()
	switch {
	case err == nil:
		a.conn = conn
		a.sent = map[string]plan.Sent{}
		a.busy = condition.Busy
		a.failure = nil
	case fault.Is(err, fault.Refused):
		// Waiting will not fix a refusal, so every waiting caller gets the error, and can show it to a person. The next caller
		// may have fixed the cause, and need not wait for the tick.
		a.fail(err)
		a.refuseLeases(&terminal.DialError{Stage: stageOf(err), Err: fmt.Errorf("terminal %s: %w", a.Name, err)})
		a.backingOff = a.needed()
	default:
		a.fail(err)
		for _, l := range a.leases {
			if l.Purpose == system.ToAsk {
				l.Answer(nil, a.errDown())
			}
		}
	}
}

// stageOf returns the stage at which connecting failed. A failure after the dial itself counts as a failure of the root.
func stageOf(err error) terminal.Stage {
	if failure, ok := errors.AsType[*terminal.DialError](err); ok {
		return failure.Stage
	}
	return terminal.AtRoot
}

func (a *actor) hangUp() {
	if a.cancelDial != nil {
		a.cancelDial()
	}
	if a.conn != nil {
		a.conn.Close()
	}
	a.conn, a.cancelDial = nil, nil
}

// disconnected handles the end of a connection. If only the runner has died, a new one is started at once.
func (a *actor) disconnected(cause error) {
	if !crashed(cause) {
		a.fail(cause)
		return
	}
	a.Log.Warn("a runner died", "terminal", a.Name, "reason", cause)
	a.hangUp()
}

func (a *actor) fail(cause error) {
	if a.failure == nil {
		a.Log.Warn("terminal down", "terminal", a.Name, "reason", cause)
	}
	a.hangUp()
	a.failure, a.backingOff = cause, true
}

func crashed(err error) bool { return err != nil && fault.From(err).Reason == runner.Crashed }

func (a *actor) errDown() error {
	var err error = fault.New(fault.Unreachable, "terminal %s is down: %v", a.Name, a.failure)
	if failure, ok := errors.AsType[*terminal.DialError](a.failure); ok {
		err = &terminal.DialError{Stage: failure.Stage, Err: err}
	}
	return err
}

func (a *actor) gate() runner.Gate {
	return runner.Gate{BusyProcesses: a.target.BusyProcesses, MinFreeDisk: a.target.MinFreeDisk}
}

func (a *actor) newSurvey() runner.Survey {
	return runner.Survey{Gate: a.gate(), Tools: a.Envs.Tools("", a.Name, a.config)}
}

func survey(ctx context.Context, conn *terminal.Conn, target terminal.Target, request runner.Survey) (runner.Condition, error) {
	ctx, cancel := conn.UntilSilent(ctx, target.LinkTimeout.Duration)
	defer cancel()
	return conn.Survey(ctx, request)
}

// survey asks the terminal for its condition. It is the only request that a tick makes, and it also detects a link that hangs.
func (a *actor) survey() {
	if a.conn == nil || a.surveying {
		return
	}
	a.surveying = true
	conn, target, request := a.conn, a.target, a.newSurvey()
	for _, r := range a.runs {
		if r.Phase == run.Running {
			request.Dirs = append(request.Dirs, r.Dir())
		}
	}
	a.Go(a.Ctx, func() func() {
		condition, err := survey(a.Ctx, conn, target, request)
		if err != nil {
			a.Links.Handle(a.Ctx, conn, err)
			conn.Fail(err)
		}
		return func() {
			a.surveying = false
			if err == nil && conn == a.conn {
				a.busy = condition.Busy
				a.collect(condition.Over)
			}
		}
	})
}
