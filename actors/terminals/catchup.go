package terminals

import (
	"context"
	"fmt"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/event"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// catchUp records what a terminal has run since the backup that the store was restored from. It comes before any other use of a
// new connection, so nothing starts on the terminal until the findings are committed.
func catchUp(ctx context.Context, records store.Store, target terminal.Target, conn *terminal.Conn) error {
	ctx, cancel := conn.UntilSilent(ctx, launchAllowance*target.LinkTimeout.Duration)
	defer cancel()
	c := catchUpState{Store: records, terminal: target.Name}
	for {
		question, err := c.commitOrAskAgain()
		if err != nil || question == nil {
			return err
		}
		c.findings, err = conn.Inventory(ctx, question)
		if err != nil {
			return err
		}
		c.asked = question
		c.unknown = append(c.unknown, c.findings.UnknownRuns...)
	}
}

// catchUpState holds the progress of catching up with one terminal.
type catchUpState struct {
	store.Store
	terminal string
	// asked is the question that was put to the terminal: for each plan's workspace there, the last run that the store knows.
	// findings is the terminal's answer.
	asked    map[string]int
	findings runner.Findings
	// unknown has the last launch of each owner that one of the questions did not name.
	unknown []runner.Launched
}

// commitOrAskAgain commits the findings if they answer the current question. Otherwise it returns the current question. The
// question changes when a plan is found to have moved, whether by this terminal's catching up or by another's.
func (c catchUpState) commitOrAskAgain() (question map[string]int, err error) {
	err = c.Update(func(tx *cluster.Tx) error {
		question = nil
		if !c.Unscanned(tx, c.terminal) {
			return nil
		}
		if now := c.question(tx); c.asked == nil || !maps.Equal(now, c.asked) {
			question = now
			return nil
		}
		store.Scans.Put(tx, c.terminal, c.Epoch.Generation)
		c.takeIn(tx)
		return nil
	})
	return question, err
}

// question returns what to ask the terminal. It names the plans that the store has on this terminal, and the plans that the store
// has elsewhere but whose later runs are here.
func (c catchUpState) question(tx *cluster.Tx) map[string]int {
	known := map[string]int{}
	for id, p := range store.Plans.Scan(tx, "") {
		if p.Terminal == c.terminal {
			known[p.WorkspaceName()] = c.Load(tx, id).Core().LastKnownRun()
		}
	}
	for _, launched := range c.unknown {
		var then plan.Bookkeeping
		p, stored := store.Plans.Get(tx, launched.Run.Owner)
		if !stored || p.Terminal == c.terminal || json.Unmarshal(launched.Bookkeeping, &then) != nil {
			continue
		}
		if last := c.Load(tx, p.ID).Core().LastKnownRun(); launched.Run.Number > last && len(then.Plan.Others) >= len(p.Others) {
			known[then.Plan.WorkspaceName()] = last
		}
	}
	return known
}

// takeIn applies the findings to the store. It ignores the errors of owners whose rules panic: those owners are parked, and the
// others still catch up.
func (c catchUpState) takeIn(tx *cluster.Tx) {
	was := map[string]plan.Plan{}
	for id := range c.findings.Owners {
		was[id], _ = store.Plans.Get(tx, id)
	}
	for _, launched := range c.findings.Launches {
		var then plan.Bookkeeping
		if json.Unmarshal(launched.Bookkeeping, &then) == nil {
			for _, done := range then.Completed {
				_ = c.ChangePlan(tx, launched.Run.Owner, func(m *plan.Machine) { m.RecallCheckpoint(done) })
			}
			_ = c.ChangePlan(tx, launched.Run.Owner, func(m *plan.Machine) { m.CatchUp(launched.Run, then) })
		}
	}
	c.takeInUnknown(tx)
	for id, remains := range c.findings.Owners {
		_ = c.ChangePlan(tx, id, func(m *plan.Machine) {
			m.CaughtUp(was[id], plan.Remains(remains))
			if m.Plan.Terminal != c.terminal {
				store.Scans.Delete(tx, m.Plan.Terminal)
			}
		})
	}
}

// takeInUnknown handles the launches of issues, and of plans that were made after the backup.
func (c catchUpState) takeInUnknown(tx *cluster.Tx) {
	var lostPlans []string
	for _, launched := range c.findings.UnknownRuns {
		r := launched.Run
		r.Terminal = c.terminal
		if issue.IsKey(r.Owner) {
			c.takeInIssue(tx, r, launched.Bookkeeping)
			continue
		}
		if _, elsewhere := store.Plans.Get(tx, r.Owner); elsewhere {
			continue // If the run is alive, a clean-up stops it.
		}
		lostPlans = append(lostPlans, r.Owner)
		if launched.Alive {
			r.Phase = run.Running
			store.PutRun(tx, r, nil) // It holds its slot until it ends.
		}
	}
	if len(lostPlans) > 0 {
		slices.Sort(lostPlans)
		store.Announce(tx, event.Warning, "", fmt.Sprintf("%s has run plans that are not in the store: %s. Their running steps may finish, no more will start, "+
			"and their sandboxes stay in its root", c.terminal, plan.NameSome(lostPlans)))
	}
}

func (c catchUpState) takeInIssue(tx *cluster.Tx, launched run.Run, bookkeeping json.RawMessage) {
	then, err := store.DecodeIssue(bookkeeping)
	if err != nil {
		return
	}
	_ = c.ChangeIssue(tx, launched.Owner, func(m *issue.Machine) {
		if launched.Number > m.LastKnownRun() {
			m.CatchUp(launched, then)
		}
	})
}
