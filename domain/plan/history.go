package plan

import (
	"cmp"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// Retired is a completed step that a rollback took back. It is kept so that the rollback can be undone.
type Retired struct {
	Step Step `json:"step"`
	// Follows is the checkpoint of the step before it.
	Follows string `json:"follows,omitempty"`
}

// Bookmark holds the extra state that a rollback to a checkpoint needs, if the checkpoint was taken just before another rollback,
// in the middle of a step, or while the plan went through steps again.
type Bookmark struct {
	// Good is the last good checkpoint. It is set only if the sandbox held partial work of the current step. Stopped says that
	// the partial work was to be undone, not continued.
	Good    Position `json:"good,omitzero"`
	Stopped bool     `json:"stopped,omitempty"`
	// Displaced says that the rollback replaced steps that were not complete. Pending then holds the steps as they were.
	Displaced bool   `json:"displaced,omitempty"`
	Pending   []Step `json:"pending,omitempty"`
	// Round is the plan's. FollowUps and Done are those of its current step.
	Round     Round      `json:"round,omitzero"`
	FollowUps []FollowUp `json:"follow_ups,omitempty"`
	Done      int        `json:"follow_ups_done,omitempty"`
}

// retrace works out which steps led to a checkpoint. standing counts the steps, from the first, that are still complete in the
// plan. revived holds the retired steps that led from there to the checkpoint, latest first.
func (m *Machine) retrace(to checkpoint.Record) (standing int, revived []Step) {
	index, id := to.LastCompleted, to.Follows
	for ; index >= 0; index-- {
		if index <= m.Plan.LastCompleted && m.stepAt(index).CheckpointID == id {
			break // This step stands, and therefore so do those before it.
		}
		retired := m.Stored.Retired(id)
		revived = append(revived, retired.Step)
		id = retired.Follows
	}
	return index + 1, revived
}

// requeued returns the step as if it had never run, but for what it has spent and what people have said to it.
func (s Step) requeued() *Step {
	if s.State == Complete && s.Spec.Run != "" && !s.Skipped {
		s.Earlier = Completion{s.Message, s.Run, s.StartedAt, s.EndedAt}
	}
	return &Step{Index: s.Index, Spec: s.Spec, DecisionID: s.DecisionID, State: Queued, Usage: s.Usage, FollowUps: s.FollowUps, Earlier: s.Earlier}
}

// bookmark returns the Bookmark for the plan's current state, before a rollback.
func (m *Machine) bookmark() Bookmark {
	mark := m.roundBookmark()
	if p := m.Plan; p.Try.Dirty {
		mark.Good, mark.Stopped = p.LastGood, p.Activity != work.Idle
	}
	return mark
}

// roundBookmark returns the part of a Bookmark that says why the plan is at its step.
func (m *Machine) roundBookmark() Bookmark {
	mark := Bookmark{Round: m.Plan.Round}
	if p := m.Plan; p.NextStep() < p.TotalSteps {
		step := m.stepAt(p.NextStep())
		mark.FollowUps, mark.Done = step.FollowUps, step.Done
	}
	return mark
}

func (b Bookmark) needed() bool { return b.Stopped || b.Round.Until > 0 || len(b.FollowUps) > 0 }

// moveTo puts the plan where it was at a checkpoint, and returns the names of the completed steps that this takes back. Pending
// steps that it has to overwrite are saved in leaving.
func (m *Machine) moveTo(to checkpoint.Record, leaving *Bookmark) []string {
	p := &m.Plan
	then := m.Stored.Bookmark(to.ID)
	standing, incoming := m.retrace(to)
	discarded := m.stepNames(standing, p.NextStep())
	total := max(p.TotalSteps, to.LastCompleted+1)
	if then.Displaced {
		incoming = append(incoming, then.Pending...)
		total = to.LastCompleted + 1 + len(then.Pending)
	}
	// A corrected file may have replaced the steps that come back.
	leaving.Displaced = total != p.TotalSteps || slices.ContainsFunc(incoming, func(step Step) bool {
		now := m.stepAt(step.Index)
		return now.DecisionID != step.DecisionID || !now.Spec.equal(step.Spec)
	})
	for i := p.NextStep(); i < p.TotalSteps && leaving.Displaced; i++ {
		leaving.Pending = append(leaving.Pending, *m.stepAt(i).requeued())
	}
	m.retire(standing)
	for _, step := range incoming {
		if step.State == Complete {
			step.AfterRun = p.Runs
		}
		m.put(&step)
	}
	p.LastCompleted = to.LastCompleted
	p.TotalSteps = total
	p.Try = Try{}
	p.Round, p.Returns = then.Round, nil
	p.Threads = nil // An agent's thread remembers work that is no longer there.
	p.LastGood = positionOf(to)
	if good, found := m.goodBefore(to, then); found && p.hasCurrentStep() {
		p.LastGood = positionOf(good)
		p.Try.Dirty = true
		p.Undo.Stopped = then.Stopped
	}
	return discarded
}

// goodBefore is for a checkpoint that holds partial work of a step. It returns the checkpoint that the sandbox goes back to
// before the step runs again.
func (m *Machine) goodBefore(record checkpoint.Record, mark Bookmark) (checkpoint.Record, bool) {
	good, err := m.Checkpoint(mark.Good.CheckpointID)
	if err != nil && mark.Stopped { // The good checkpoint was deleted, so use the end of the previous step.
		good, err = m.Checkpoint(cmp.Or(record.Follows, m.Plan.checkpointID(baselineNumber)))
	}
	return good, err == nil
}

// retire queues the completed steps again, from the index first onwards, and the current step too.
func (m *Machine) retire(first int) {
	follows := ""
	if first > 0 {
		follows = m.stepAt(first - 1).CheckpointID
	}
	for i := first; i <= m.Plan.NextStep() && i < m.Plan.TotalSteps; i++ {
		step := m.stepAt(i)
		if step.State == Complete && m.Plan.Undoable {
			m.Changes.Retired = append(m.Changes.Retired, Retired{step, follows})
			follows = step.CheckpointID
		}
		m.put(step.requeued())
	}
}
