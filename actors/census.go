package actors

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/event"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// catchUp comes before any other use of a new connection, so nothing starts until it is committed.
func (t *Tree) catchUp(ctx context.Context, target terminal.Target, conn *terminal.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, launchAllowance*target.LinkTimeout.Duration)
	defer cancel()
	name := target.Name
	var asked map[string]int
	var findings runner.Findings
	var strangers []runner.Launched
	for {
		// A plan can be found on another terminal meanwhile, or among this one's strangers. Then the question has changed.
		var known map[string]int
		err := t.updateAlone(func(tx *cluster.Tx) error {
			if known = nil; !t.Store.Unscanned(tx, name) {
				return nil
			}
			if known = t.knownOn(tx, name, strangers); asked != nil && maps.Equal(known, asked) {
				store.Scans.Put(tx, name, t.Store.Epoch.Generation)
				t.takeIn(tx, name, findings)
				known = nil
			}
			return nil
		})
		if err != nil || known == nil {
			return err
		}
		if findings, err = conn.Census(ctx, known); err != nil {
			return err
		}
		asked, strangers = known, append(strangers, findings.Strangers...)
	}
}

func (t *Tree) updateAlone(decide func(*cluster.Tx) error) error {
	t.takingIn.Lock()
	defer t.takingIn.Unlock()
	return t.Store.Update(decide)
}

// knownOn returns the workspace of each plan that is on a terminal, with its last launch. That
// takes in the plans which the store has elsewhere, and whose later runs are here.
func (t *Tree) knownOn(tx *cluster.Tx, name string, strangers []runner.Launched) map[string]int {
	known := map[string]int{}
	last := func(p plan.Plan) int { return lastLaunched(tx, p.ID, p.Runs, t.Store.Load(tx, p.ID).Run) }
	for _, p := range store.Plans.Scan(tx, "") {
		if p.Terminal == name {
			known[p.WorkspaceName()] = last(p)
		}
	}
	for _, launched := range strangers {
		var then plan.Bookkeeping
		p, stored := store.Plans.Get(tx, launched.Run.Owner)
		if stored && p.Terminal != name && launched.Run.Number > last(p) && json.Unmarshal(launched.Bookkeeping, &then) == nil && len(then.Plan.Others) >= len(p.Others) {
			known[then.Plan.WorkspaceName()] = last(p)
		}
	}
	return known
}

// lastLaunched returns the number of the last run that the store knows to have started. A marker
// is not enough: the run may have gone on to another directory.
func lastLaunched(tx *cluster.Tx, owner string, number int, current *run.Run) int {
	for ; number > 0; number-- {
		if r, _ := store.RunOf(tx, owner, number, current); !r.StartedAt.IsZero() {
			break
		}
	}
	return number
}

func (t *Tree) takeIn(tx *cluster.Tx, name string, findings runner.Findings) {
	was := map[string]plan.Plan{}
	for id := range findings.Owners {
		was[id], _ = store.Plans.Get(tx, id)
	}
	for _, launched := range findings.Launches {
		var then plan.Bookkeeping
		if json.Unmarshal(launched.Bookkeeping, &then) == nil {
			t.Store.Change(tx, launched.Run.Owner, func(m *plan.Machine) { m.CatchUp(launched.Run, then) })
		}
	}
	var strangers []string
	for _, launched := range findings.Strangers {
		r := launched.Run
		if r.Terminal = name; issue.IsKey(r.Owner) {
			t.takeInItem(tx, r, launched.Bookkeeping)
			continue
		}
		if _, elsewhere := store.Plans.Get(tx, r.Owner); elsewhere {
			continue // If it is alive, it is among the leftovers.
		}
		if strangers = append(strangers, r.Owner); launched.Alive {
			r.Phase = run.Running
			store.PutRun(tx, r, nil) // It holds its slot until it ends.
		}
	}
	for id, remains := range findings.Owners {
		t.Store.Change(tx, id, func(m *plan.Machine) {
			if m.CaughtUp(was[id], plan.Remains(remains)); m.Plan.Terminal != name {
				store.Scans.Delete(tx, m.Plan.Terminal)
			}
		})
	}
	if slices.Sort(strangers); len(strangers) > 0 {
		store.Announce(tx, event.Warning, "", fmt.Sprintf("%s has run plans that are not in the store: %s. Their running steps may finish, no more will start, "+
			"and their sandboxes stay in its root", name, plan.NameSome(strangers)))
	}
}

// takeInItem needs only an item's last launch, whose bookkeeping is the whole item.
func (t *Tree) takeInItem(tx *cluster.Tx, launched run.Run, bookkeeping []byte) {
	var then issue.Issue
	m := t.Store.LoadIssue(tx, launched.Owner)
	known := m.Issue.Runs
	if m.Run != nil && m.Run.StartedAt.IsZero() {
		known--
	}
	if launched.Number > known && json.Unmarshal(bookkeeping, &then) == nil {
		m.CatchUp(launched, then)
		store.SaveIssue(tx, m)
	}
}
