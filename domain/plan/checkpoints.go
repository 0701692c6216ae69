package plan

import (
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// baselineNumber is the number of the checkpoint that is taken before the first step.
const baselineNumber = 1

func (p Plan) checkpointID(number int) string { return checkpoint.ID(p.ID, number) }

func positionOf(record checkpoint.Record) Position {
	return Position{CheckpointID: record.ID, DecisionID: record.DecisionID, Tree: record.Tree, Edit: record.Edit, Began: record.Began}
}

// Place implements work.CheckpointRules.
func (m *Machine) Place(record *checkpoint.Record) {
	p, step := m.Plan, Step{Index: -1}
	record.Phase, record.LastCompleted = string(p.Phase), p.LastCompleted
	if record.Kind == checkpoint.Step {
		record.LastCompleted, record.Follows = p.NextStep(), record.ID
	} else if p.LastCompleted >= 0 {
		step = m.stepAt(p.LastCompleted)
		record.Follows = step.CheckpointID
	}
	record.Began = p.began(record.Kind)
	if record.Kind == checkpoint.Step || record.Kind == checkpoint.Try || record.Kind == checkpoint.Failure {
		step = *m.step()
	}
	record.Step = step.Index
	record.StepName = step.Spec.Name
	record.DecisionID = step.DecisionID
	mark := m.roundBookmark()
	if record.Kind == checkpoint.Step { // It leads to the next step.
		mark.FollowUps, mark.Done = nil, 0
	}
	if record.Kind == checkpoint.Failure || record.Kind == checkpoint.Manual && m.midStep() {
		mark.Good, mark.Stopped = p.LastGood, true
	}
	if mark.needed() {
		m.Changes.Bookmark = &mark
	}
}

// IsNamed implements work.CheckpointRules. A plan's id may be cut short.
func (m *Machine) IsNamed(written string) bool { return strings.HasPrefix(m.Plan.ID, written) }

// CheckKeepsCheckpoints implements work.CheckpointRules.
func (m *Machine) CheckKeepsCheckpoints(verb string) error {
	switch p := m.Plan; {
	case !p.Undoable:
		return fault.Refusal("checkpoints_off", "plan %s cannot be %s: it has `checkpoint: false`, as a named devcontainer does by default; "+
			"set `checkpoint: true`, and run the file again", p.ID, verb)
	case p.Phase == Action:
		return p.refusal(verb)
	case p.Activity == Arriving:
		return fault.New(fault.Refused, "plan %s cannot be %s until it has a sandbox on %s; wait or, if making that failed: agentsctl plan resume %[1]s", p.ID, verb, p.Terminal)
	case p.Sandbox == "":
		return fault.New(fault.Refused, "plan %s cannot be %s: it has no sandbox yet; let it go on first", p.ID, verb)
	}
	return nil
}

// CheckHoldsWorkspace implements work.CheckpointRules.
func (m *Machine) CheckHoldsWorkspace(record checkpoint.Record) error {
	if record.Kind == checkpoint.PreApply {
		return fault.New(fault.Refused, "checkpoint %s holds paths of the source, not the sandbox; choose another", record.ID)
	}
	return nil
}

// Span implements work.Owner. An apply's checkpoint is compared with what that apply wrote.
func (m *Machine) Span(from, to string) (checkpoint.Span, error) {
	if record, err := m.Checkpoint(from); err == nil && to == "" && record.ID == m.Plan.Delivered.CheckpointID {
		return checkpoint.Span{From: record.Tree, To: m.Plan.Delivered.TreeChange.To}, nil
	}
	return m.Machine.Span(from, to)
}

// Position implements work.CheckpointRules.
func (m *Machine) Position() work.Position {
	return work.Position{Progress: m.Plan.LastCompleted, Intent: m.Plan.Intent, MidStep: m.midStep()}
}

// midStep reports whether the sandbox may hold partial work of the current step. It is false once a rollback has left the plan
// queued: the sandbox then holds what a person chose, so a checkpoint that they take counts as it is.
func (m *Machine) midStep() bool {
	p := m.Plan
	return m.Run != nil && m.Run.MayHaveStarted() || p.Try.Dirty && p.Activity != work.Idle && p.State != Queued
}

// Release implements work.CheckpointRules.
func (m *Machine) Release(record checkpoint.Record) (need string) {
	p := &m.Plan
	switch {
	case record.ID == p.LastGood.CheckpointID && p.State != Applied && p.State != Cancelled:
		return "a resume goes on from it"
	case record.ID == p.LastGood.Began && p.State != Applied && p.State != Cancelled:
		return "the step that is not yet complete began from it"
	case record.ID == p.Delivered.CheckpointID && p.Request.Activity == work.Applying:
		return "an apply that is not finished needs it"
	case record.ID == p.Delivered.CheckpointID:
		p.Delivered.TreeChange, p.Delivered.CheckpointID = checkpoint.TreeChange{}, ""
	}
	return ""
}

// NeededTrees implements work.CheckpointRules.
func (m *Machine) NeededTrees() []string {
	p := m.Plan
	trees := []string{p.Baseline, p.Delivered.TreeChange.To, p.Try.Left}
	if p.State != Applied && p.State != Cancelled {
		trees = append(trees, p.LastGood.Tree)
	}
	if p.Activity == Restoring || p.Activity == work.RollingBack {
		trees = append(trees, p.Undo.TreeChange.From, p.Undo.TreeChange.To)
	}
	return trees
}
