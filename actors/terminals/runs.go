package terminals

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// launchAllowance is how many link timeouts a launch may take before it is in doubt. A launch can be slow on a healthy link, for
// example when the disk stalls.
const launchAllowance = 4

// attempt tracks the calls that were made about one run directory. Losing it is safe, because only the first launch into a
// directory can claim that directory.
type attempt struct {
	launched bool
	// asking counts the calls under way.
	asking map[run.Effect]int
	// failure is the terminal's last refusal. While backingOff is set, no call is made; the next tick clears it.
	failure    error
	backingOff bool
	// suspect has the calls during which a runner died. Each is made again in a runner of its own.
	suspect map[run.Effect]bool
}

// runCall is one of the calls of the run protocol.
type runCall func(*terminal.Conn, context.Context, run.Run) (run.Observation, error)

var runCalls = map[run.Effect]runCall{
	run.Fence: (*terminal.Conn).Fence,
	run.Await: (*terminal.Conn).Await,
	run.Stop:  (*terminal.Conn).Stop,
}

// driveRuns makes the call that is due for each run that holds a slot.
func (a *actor) driveRuns() {
	maps.DeleteFunc(a.attempts, func(dir string, _ *attempt) bool {
		return !slices.ContainsFunc(a.runs, func(r run.Run) bool { return r.HoldsSlot() && r.Dir() == dir })
	})
	for _, r := range a.runs {
		if a.conn == nil || !r.HoldsSlot() {
			continue
		}
		at := a.attempts[r.Dir()]
		if at == nil {
			at = &attempt{asking: map[run.Effect]int{}, suspect: map[run.Effect]bool{}}
			a.attempts[r.Dir()] = at
		}
		switch effect := r.Due(a.Store.Epoch, at.launched); {
		case at.backingOff || at.asking[effect] > 0:
		case effect == run.Fence && at.asking[run.Launch] > 0: // The launch may yet answer.
		case effect == run.Await && at.suspect[run.Await]: // Awaiting would occupy a separate runner for the whole run, so a survey finds its end.
		default:
			a.ask(r, effect, at)
		}
	}
}

// collect asks about the runs that a survey found to be over, although no Await call has reported their exit.
func (a *actor) collect(over []string) {
	for _, r := range a.runs {
		at := a.attempts[r.Dir()]
		if at == nil {
			continue
		}
		awaits, suspect := at.asking[run.Await], at.suspect[run.Await]
		switch {
		case !slices.Contains(over, r.Dir()):
			delete(at.suspect, run.Await) // An Await does no work until its run ends, so this one did not kill the runner.
		case awaits == 1 && !suspect, awaits == 0 && suspect && !at.backingOff:
			a.ask(r, run.Await, at)
		}
	}
}

func (a *actor) ask(r run.Run, effect run.Effect, at *attempt) {
	var secrets system.Secrets
	if !a.Read(func(tx *cluster.Tx) { secrets = a.SecretsOf(tx, r.Owner) }) {
		return
	}
	call := runCalls[effect]
	var sent plan.Sent
	if effect == run.Launch {
		launch, current := a.launchOf(r, &sent)
		if !current {
			return
		}
		call = launcher(launch, secrets, launchAllowance*a.target.LinkTimeout.Duration)
		at.launched = true
	}
	at.asking[effect]++
	conn, separately := a.conn, at.suspect[effect]
	a.Go(a.Ctx, func() func() {
		if effect == run.Stop {
			failpoint.Reach("before-stop")
		}
		seen, err := callOn(a.Ctx, conn, separately, call, r)
		a.Links.Handle(a.Ctx, conn, err)
		seen.Report = secrets.Hider().Report(seen.Report)
		if err == nil && seen.State != run.Alive && seen.State != run.Fenced {
			failpoint.Reach("after-exit")
		}
		return func() {
			at.asking[effect]--
			if seen.Launched && conn == a.conn {
				a.noteSent(r.Owner, sent)
			}
			if err != nil {
				a.failed(r, effect, at, err)
			} else {
				a.answered(r, effect, at, seen)
			}
		}
	})
}

func callOn(ctx context.Context, conn *terminal.Conn, separately bool, call runCall, r run.Run) (seen run.Observation, err error) {
	if !separately {
		return call(conn, ctx, r)
	}
	err = conn.Separately(ctx, func(conn *terminal.Conn) (err error) {
		seen, err = call(conn, ctx, r)
		return err
	})
	return seen, err
}

// launchOf returns the launch request for a run. It reports false if the stored run has changed since r was loaded, and must no
// longer be launched. It sets sent to the messages that the terminal has once the launch has succeeded.
func (a *actor) launchOf(r run.Run, sent *plan.Sent) (launch runner.Launch, current bool) {
	launch = runner.Launch{Run: r, Env: a.Envs.For(r.Owner, a.Name, a.config), Gate: a.gate()}
	if r.Container.Resource != "" {
		launch.Tools = a.Envs.Tools(r.Owner, a.Name, a.config)
	}
	a.Read(func(tx *cluster.Tx) {
		stored, _ := store.Runs.Get(tx, store.ID(a.Name, r.Owner))
		if stored.Dir() != r.Dir() || stored.Due(a.Store.Epoch, false) != run.Launch {
			return
		}
		launch.Command, _ = store.Commands.Get(tx, r.Owner)
		current = a.Store.Read(tx, r.Owner, func(o work.Owner) {
			launch.Bookkeeping, launch.Source = o.Bookkeeping(), o.Source()
			if m, isPlan := o.(*plan.Machine); isPlan {
				launch.Messages = &run.Messages{}
				*launch.Messages, *sent = m.Messages(a.sent[r.Owner])
			}
		}) == nil
	})
	delete(a.sent, r.Owner) // A launch that fails may have changed some of the files.
	return launch, current
}

// noteSent remembers a plan's messages. Forgetting is harmless, so it starts afresh instead of finding out which plans have ended.
func (a *actor) noteSent(owner string, sent plan.Sent) {
	const mostRemembered = 10000
	if len(a.sent) >= mostRemembered {
		clear(a.sent)
	}
	a.sent[owner] = sent
}

func launcher(launch runner.Launch, secrets system.Secrets, timeout time.Duration) runCall {
	return func(conn *terminal.Conn, ctx context.Context, r run.Run) (run.Observation, error) {
		failpoint.Reach("after-marker")
		defer failpoint.Reach("after-launch")
		env, refusal := secrets.Give(launch.Env, r.Terminal, launch.Command.Secrets)
		if refusal != nil { // The run is marked, so only a tombstone can show that it never starts.
			seen, err := conn.Fence(ctx, r)
			seen.Refusal = refusal.Error()
			return seen, err
		}
		launch.Env, launch.Patience = env, timeout
		return conn.Launch(ctx, launch)
	}
}

// failed handles a call that got no answer about the run.
func (a *actor) failed(r run.Run, effect run.Effect, at *attempt, err error) {
	at.suspect[effect] = at.suspect[effect] || crashed(err)
	switch {
	case fault.Is(err, fault.Unreachable): // The link is down, which is not this run's error.
	case fault.Is(err, fault.Busy):
		a.busy = err.Error()
	case fault.From(err).Reason == container.Gone:
		// The fence that follows queues the run again, for the container that replaces this one.
		at.failure = err
		a.Commit(func(tx *cluster.Tx) {
			m := store.LoadResource(tx, r.Container.Resource)
			m.Lose(r.Container.ID, err.Error())
			store.SaveResource(tx, m)
		})
	default:
		at.failure, at.backingOff = err, true
		if crashed(err) {
			a.Store.Park(r.Owner, fmt.Sprintf("the runner on %s failed over run %s: %v", a.Name, r.ID(), err))
		}
	}
}

func (a *actor) answered(r run.Run, effect run.Effect, at *attempt, seen run.Observation) {
	if seen.State == run.Alive && a.conn != nil && at.asking[run.Await] == 0 && !at.suspect[run.Await] {
		a.ask(r, run.Await, at) // Ask before the commit below, so that a short run need not wait for the commit.
	}
	if effect == run.Fence && at.failure != nil {
		seen.LaunchError = at.failure.Error()
	}
	at.failure = nil
	if seen.State == run.Alive {
		a.Commit(func(tx *cluster.Tx) { a.observe(tx, r.Owner, seen) })
	} else {
		a.commitEnd(r.Owner, seen)
	}
	if effect == run.Launch {
		failpoint.Reach("after-record")
	}
}

// commitEnd stores three things in one commit: the end of a run, its owner's handling of the result, and the grant of the freed
// slot.
func (a *actor) commitEnd(owner string, seen run.Observation) {
	system.Succeeded(a.Slots.Commit(a.Name, func(tx *cluster.Tx) error {
		a.observe(tx, owner, seen)
		_ = a.Store.Change(tx, owner, work.Owner.Collect) // An owner that panics is parked, and its run still ends.
		return nil
	}))
}

// observe stores a terminal's answer about a run. If the run's end calls for a hold on its agent, the hold goes in the same
// batch, so the freed slot cannot go to that agent.
func (a *actor) observe(tx *cluster.Tx, owner string, seen run.Observation) {
	before, found := store.Runs.Get(tx, store.ID(a.Name, owner))
	if !found || !before.HoldsSlot() {
		return
	}
	_ = a.Store.Guard(tx, owner, func() {
		project, _, isIssue := issue.SplitKey(owner)
		after, events := before.Observe(seen, a.config.RulesFor(project), time.Now().UTC())
		if _, isPlan := store.Plans.Get(tx, owner); isPlan || isIssue {
			store.PutRun(tx, after, events)
		} else if !after.HoldsSlot() { // Its plan was made after the backup, and so is not in the store.
			store.Runs.Delete(tx, store.ID(a.Name, owner))
		}
		if hold, needed := dispatch.HoldAfter(after, a.config.Runs.UsageLimitWait.Duration); needed {
			a.Store.PutHold(tx, hold)
		}
	})
}
