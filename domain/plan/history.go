package plan

import (
	"cmp"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// Retired is a completed step that a rollback took back, kept so that this can be undone.
type Retired struct {
	Step Step `json:"step"`
	// Follows is the checkpoint of the step before it.
	Follows string `json:"follows,omitempty"`
}

// Bookmark is what a rollback to a checkpoint needs besides, if that was taken before another rollback, or in mid-step.
type Bookmark struct {
	// Good is set if the sandbox held a part of the step in hand, and so was not the last
	// good one itself. Stopped says that this part was to be undone, not gone on with.
	Good    Position `json:"good,omitzero"`
	Stopped bool     `json:"stopped,omitempty"`
	// Pending holds the steps that were not complete, if the rollback Displaced any.
	Displaced bool   `json:"displaced,omitempty"`
	Pending   []Step `json:"pending,omitempty"`
}

// retrace returns how many of the completed steps also led to a checkpoint, and the
// retired ones that led from there to it.
func (m *Machine) retrace(to checkpoint.Record) (standing int, revived []Step) {
	index, id := to.LastCompleted, to.Follows
	for ; index >= 0 && (index > m.Plan.LastCompleted || m.stepAt(index).CheckpointID != id); index-- {
		retired := m.Stored.Retired(id)
		revived, id = append(revived, retired.Step), retired.Follows
	}
	return index + 1, revived
}

func (s Step) afresh() *Step {
	return &Step{Index: s.Index, Spec: s.Spec, DecisionID: s.DecisionID, State: Queued, Usage: s.Usage}
}

// bookmark returns what to note of the plan as it stands, before a rollback.
func (m *Machine) bookmark() Bookmark {
	if p := m.Plan; p.Try.Dirty {
		return Bookmark{Good: p.LastGood, Stopped: p.Activity != work.Idle}
	}
	return Bookmark{}
}

// moveTo puts the plan where it was at a checkpoint, and returns the names of the steps
// that this takes back. It adds to leaving what it has to write over.
func (m *Machine) moveTo(to checkpoint.Record, leaving *Bookmark) []string {
	p, then := &m.Plan, m.Stored.Bookmark(to.ID)
	standing, incoming := m.retrace(to)
	discarded, total := m.stepNames(standing, p.NextStep()), max(p.TotalSteps, to.LastCompleted+1)
	if then.Displaced {
		incoming, total = append(incoming, then.Pending...), to.LastCompleted+1+len(then.Pending)
	}
	// A corrected file may have replaced the steps that come back.
	leaving.Displaced = total != p.TotalSteps || slices.ContainsFunc(incoming, func(step Step) bool {
		now := m.stepAt(step.Index)
		return now.DecisionID != step.DecisionID || now.Spec != step.Spec
	})
	for i := p.NextStep(); i < p.TotalSteps && leaving.Displaced; i++ {
		leaving.Pending = append(leaving.Pending, *m.stepAt(i).afresh())
	}
	m.retire(standing)
	for _, step := range incoming {
		m.put(&step)
	}
	p.LastCompleted, p.TotalSteps = to.LastCompleted, total
	// An agent's thread remembers work that is no longer there.
	p.Try, p.Threads, p.LastGood = Try{}, nil, positionOf(to)
	if good, found := m.goodBefore(to, then); found && p.hasStepInHand() {
		p.LastGood = positionOf(good)
		p.Try.Dirty, p.Undo.Stopped = true, then.Stopped
	}
	return discarded
}

// goodBefore returns what a step goes back to before it runs again, for a checkpoint that holds a part of it.
func (m *Machine) goodBefore(record checkpoint.Record, mark Bookmark) (checkpoint.Record, bool) {
	good, err := m.Checkpoint(mark.Good.CheckpointID)
	if err != nil && mark.Stopped { // It was deleted, and the end of the step before will do.
		good, err = m.Checkpoint(cmp.Or(record.Follows, m.Plan.checkpointID(baselineNumber)))
	}
	return good, err == nil
}

// retire queues again the completed steps from first on, and the step in hand.
func (m *Machine) retire(first int) {
	follows := ""
	if first > 0 {
		follows = m.stepAt(first - 1).CheckpointID
	}
	for i := first; i <= m.Plan.NextStep() && i < m.Plan.TotalSteps; i++ {
		step := m.stepAt(i)
		if step.State == Complete {
			m.Changes.Retired, follows = append(m.Changes.Retired, Retired{step, follows}), step.CheckpointID
		}
		m.put(step.afresh())
	}
}
