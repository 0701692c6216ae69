package actors

import (
	"context"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/terminal"
)

// fewFiles is the most in a sandbox that is saved ahead. With more, the commits are a small part of
// a step, and the run would be shown as launching for longer than a moment.
const fewFiles = 1000

// saveAhead takes the checkpoint of a step whose launch was answered with its exit, before that
// is committed; then one commit does for the whole step. Saving changes nothing, so a crash here
// leaves a marker to adopt. It returns nil if something else is due, or if the save fails: both
// are for the plan's own actor.
func (t *Tree) saveAhead(ctx context.Context, conn *terminal.Conn, r run.Run, seen run.Observation) *checkpoint.Outcome {
	var perform effect
	var outcome checkpoint.Outcome
	ok(t.Store.View(func(tx *cluster.Tx) error {
		m := t.Store.Load(tx, r.Owner)
		if m.Run == nil || !m.Run.HoldsSlot() {
			return nil
		}
		*m.Run, _ = m.Run.Observe(seen, t.Store.Config(tx).RulesFor(""), m.Now)
		if last, found := m.Stored.Checkpoint(m.Plan.Checkpoints); found && last.Files <= fewFiles && m.Due() == plan.Saving {
			perform, outcome = t.effectFor(plan.Saving, m), checkpoint.Outcome{Intent: m.Plan.Intent, Era: m.Plan.Era}
		}
		return nil
	}))
	if perform == nil {
		return nil
	}
	if err := perform(ctx, conn, &outcome); err != nil {
		t.heed(ctx, conn, err)
		return nil
	}
	return &outcome
}

// completeStep commits a run's start, its exit and what saveAhead gave, and marks the next run.
func (a *terminalActor) completeStep(owner string, seen run.Observation, saved checkpoint.Outcome) {
	err := a.UpdateOn(a.name, func(tx *cluster.Tx) error {
		a.takeIn(tx, owner, seen)
		m := a.Store.Load(tx, owner)
		m.Finish(saved)
		store.Save(tx, m)
		return nil
	})
	if ok(err) {
		failpoint.Reach("after-commit")
	}
}
