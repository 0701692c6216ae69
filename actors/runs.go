package actors

import (
	"context"
	"maps"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// launchAllowance is how many link timeouts a launch may take on a link that is
// sound, as on a stalled disk, before it is in doubt.
const launchAllowance = 4

// attempt is what has been asked about one run directory. Losing it is safe: a
// second launch into a directory loses the claim to the first.
type attempt struct {
	launched bool
	// asking counts the calls under way.
	asking map[run.Effect]int
	// failure is the terminal's last refusal. While resting, nothing is asked.
	failure error
	resting bool
}

func (a *terminalActor) driveRuns() {
	maps.DeleteFunc(a.attempts, func(dir string, _ *attempt) bool {
		return !slices.ContainsFunc(a.runs, func(r run.Run) bool { return r.HoldsSlot() && r.Dir() == dir })
	})
	for _, r := range a.runs {
		if a.conn == nil || !r.HoldsSlot() {
			continue
		}
		at := a.attempts[r.Dir()]
		if at == nil {
			at = &attempt{asking: map[run.Effect]int{}}
			a.attempts[r.Dir()] = at
		}
		effect := r.Due(a.Store.Epoch, at.launched)
		awaitingLaunch := effect == run.Fence && at.asking[run.Launch] > 0
		if !at.resting && !awaitingLaunch && at.asking[effect] == 0 {
			a.ask(r, effect, at)
		}
	}
}

// collect is the safety net: it asks again about runs that are over, though their
// exits were not pushed.
func (a *terminalActor) collect(over []string) {
	for _, r := range a.runs {
		if at := a.attempts[r.Dir()]; at != nil && at.asking[run.Await] == 1 && slices.Contains(over, r.Dir()) {
			a.ask(r, run.Await, at)
		}
	}
}

func (a *terminalActor) ask(r run.Run, effect run.Effect, at *attempt) {
	l, conn := a.life, a.conn
	call := map[run.Effect]func(context.Context, run.Run) (run.Observation, error){
		run.Fence: conn.Fence, run.Await: conn.Await, run.Stop: conn.Stop,
	}[effect]
	if effect == run.Launch {
		if call = a.launcher(conn, r); call == nil {
			return
		}
		at.launched = true
	}
	at.asking[effect]++
	a.perform(func() func() {
		if effect == run.Stop {
			failpoint.Reach("before-stop")
		}
		seen, err := call(l.ctx, r)
		l.heed(l.ctx, conn, err)
		if err == nil && seen.State != run.Alive && seen.State != run.Fenced {
			failpoint.Reach("after-exit")
		}
		return func() {
			at.asking[effect]--
			a.answered(r, effect, at, seen, err)
		}
	})
}

// launcher returns nil if the marker has been overtaken since it was loaded.
func (a *terminalActor) launcher(conn *terminal.Conn, r run.Run) func(context.Context, run.Run) (run.Observation, error) {
	launch := runner.Launch{Run: r, Env: a.Environment(r.Owner, a.name, a.config), Gate: a.gate()}
	if r.Container.Resource != "" {
		launch.Tools = a.tools(r.Owner, a.name, a.config)
	}
	current := false
	ok(a.Store.View(func(tx *cluster.Tx) error {
		stored, _ := store.Runs.Get(tx, store.ID(a.name, r.Owner))
		launch.Command, _ = store.Commands.Get(tx, r.Owner)
		current = stored.Dir() == r.Dir() && stored.Due(a.Store.Epoch, false) == run.Launch
		if current {
			o := a.ownerOf(tx, r.Owner)
			launch.Bookkeeping, launch.Source = o.bookkeeping(), o.source()
		}
		return nil
	}))
	if !current {
		return nil
	}
	timeout := launchAllowance * a.target.LinkTimeout.Duration
	return func(ctx context.Context, _ run.Run) (run.Observation, error) {
		failpoint.Reach("after-marker")
		defer failpoint.Reach("after-launch")
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return conn.Launch(ctx, launch)
	}
}

func (a *terminalActor) answered(r run.Run, effect run.Effect, at *attempt, seen run.Observation, err error) {
	switch {
	case fault.Is(err, fault.Unreachable):
		return // The link is down, which is not this run's error.
	case fault.Is(err, fault.Busy):
		a.busy = err.Error()
		return
	case err != nil && fault.From(err).Reason == container.Gone:
		at.failure = err // The fence that follows queues the run again, for the container that replaces this one.
		ok(a.Store.Update(func(tx *cluster.Tx) error {
			m := store.LoadResource(tx, r.Container.Resource)
			m.Lose(r.Container.ID, err.Error())
			store.SaveResource(tx, m)
			return nil
		}))
		return
	case err != nil:
		at.failure, at.resting = err, true
		return
	case seen.State == run.Alive && a.conn != nil && at.asking[run.Await] == 0:
		a.ask(r, run.Await, at) // Before the commit below, which a short run need not wait for.
	}
	if effect == run.Fence && at.failure != nil {
		seen.LaunchError = at.failure.Error()
	}
	at.failure = nil
	ok(a.Store.Update(func(tx *cluster.Tx) error { a.takeIn(tx, r.Owner, seen); return nil }))
	if effect == run.Launch {
		failpoint.Reach("after-record")
	}
}

// takeIn stores an answer. A hold goes in the same batch as the end of the run
// that calls for it, so the freed slot cannot go to that agent.
func (a *terminalActor) takeIn(tx *cluster.Tx, owner string, seen run.Observation) {
	before, found := store.Runs.Get(tx, store.ID(a.name, owner))
	if !found || !before.HoldsSlot() {
		return
	}
	project, _, isItem := issue.SplitKey(owner)
	after, events := before.Observe(seen, a.config.RulesFor(project), time.Now().UTC())
	if _, owned := store.Plans.Get(tx, owner); owned || isItem {
		store.PutRun(tx, after, events)
	} else if !after.HoldsSlot() { // Its plan was made after the backup.
		store.Runs.Delete(tx, store.ID(a.name, owner))
	}
	if hold, needed := dispatch.HoldAfter(after, a.config.Runs.UsageLimitWait.Duration); needed {
		store.Holds.Put(tx, store.ID(a.name, hold.Agent), hold)
	}
}
