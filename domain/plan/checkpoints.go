package plan

import (
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// baselineNumber is that of the checkpoint before the first step.
const baselineNumber = 1

func (p Plan) checkpointID(number int) string { return checkpoint.ID(p.ID, number) }

func (m *Machine) record(kind checkpoint.Kind, content checkpoint.Content) Position {
	p := &m.Plan
	p.Checkpoints++
	record := checkpoint.Record{
		ID: p.checkpointID(p.Checkpoints), Owner: p.ID, Number: p.Checkpoints, Kind: kind, Phase: string(p.Phase),
		CreatedAt: m.Now, LastCompleted: p.LastCompleted, Content: content,
	}
	step := Step{Index: -1}
	if kind == checkpoint.Step {
		record.LastCompleted, record.Follows = p.NextStep(), record.ID
	} else if p.LastCompleted >= 0 {
		step = m.stepAt(p.LastCompleted)
		record.Follows = step.CheckpointID
	}
	if kind == checkpoint.Step || kind == checkpoint.Failure {
		step = *m.step()
	}
	record.Step, record.StepName, record.DecisionID = step.Index, step.Spec.Name, step.DecisionID
	if len(content.Skipped) > 0 {
		m.emit(event.Warning, "checkpoint %s skipped sockets, pipes or devices:%s", record.ID, checkpoint.List(content.Skipped))
	}
	if kind == checkpoint.Failure || kind == checkpoint.Manual && m.midStep() {
		m.Changes.Bookmark = &Bookmark{Good: p.LastGood, Stopped: true}
	}
	m.Changes.Checkpoint = &record
	return Position{CheckpointID: record.ID, DecisionID: record.DecisionID, Tree: content.Tree}
}

// Checkpoint finds one of the plan's by its id. The plan's part of that may be cut short,
// or left out.
func (m *Machine) Checkpoint(id string) (checkpoint.Record, error) {
	return checkpoint.Find(m.Plan.ID, id, m.Stored.Checkpoint, func(named string) bool { return strings.HasPrefix(m.Plan.ID, named) })
}

// sandboxCheckpoint is Checkpoint for one that must hold the whole sandbox.
func (m *Machine) sandboxCheckpoint(id string) (checkpoint.Record, error) {
	record, err := m.Checkpoint(id)
	if err == nil && record.Kind == checkpoint.PreApply {
		err = fault.New(fault.Refused, "checkpoint %s holds paths of the source, not the sandbox; choose another", record.ID)
	}
	return record, err
}

// Span returns what lies between two checkpoints or, if to is empty, between one and the
// sandbox as it is. An apply's checkpoint is compared with what that apply wrote.
func (m *Machine) Span(from, to string) (checkpoint.Span, error) {
	if !m.Plan.Undoable {
		return checkpoint.Span{}, m.Plan.keepsNothing("compared by checkpoints")
	}
	if record, _ := m.Checkpoint(from); to == "" && record.ID != "" && record.ID == m.Plan.Delivered.CheckpointID {
		return checkpoint.Span{From: record.Tree, To: m.Plan.Delivered.Move.To}, nil
	}
	first, err := m.sandboxCheckpoint(from)
	if err != nil || to == "" {
		return checkpoint.Span{From: first.Tree}, err
	}
	second, err := m.sandboxCheckpoint(to)
	return checkpoint.Span{From: first.Tree, To: second.Tree}, err
}

func (p Plan) keepsNothing(verb string) error {
	return fault.Refusal("checkpoints_off", "plan %s cannot be %s: it has `checkpoint: false`, as a named devcontainer does by default; set `checkpoint: true`, and run the file again", p.ID, verb)
}

// CanCheckpoint returns why a person cannot take a checkpoint now; nil if they can.
func (m *Machine) CanCheckpoint() error {
	switch p := m.Plan; {
	case !p.Undoable:
		return p.keepsNothing("checkpointed")
	case p.Sandbox == "":
		return fault.New(fault.Refused, "plan %s has no sandbox yet, so there is nothing to checkpoint; start it first", p.ID)
	case p.Occupied():
		return p.occupied("checkpointed")
	}
	return nil
}

// Mark returns the point that the plan is at.
func (m *Machine) Mark() checkpoint.Mark {
	return checkpoint.Mark{Position: m.Plan.LastCompleted, Errand: m.Plan.Errand.Request, Era: m.Plan.Era, Intent: m.Plan.Intent, MidStep: m.midStep()}
}

// midStep reports whether the sandbox may hold a part of the step in hand. Once a rollback has left the plan
// queued, what it holds is what a person chose, and a checkpoint that they then take stands as it is.
func (m *Machine) midStep() bool {
	p := m.Plan
	return m.Run != nil && m.Run.MayHaveStarted() || p.Try.Dirty && p.Activity != Idle && p.State != Queued
}

// TakeCheckpoint records a person's checkpoint. It returns none, and the sandbox must be
// saved again, if the plan has moved since began.
func (m *Machine) TakeCheckpoint(began checkpoint.Mark, content checkpoint.Content) *checkpoint.Record {
	if m.Mark() == began {
		m.emit(event.CheckpointCreated, "checkpoint %s taken", m.record(checkpoint.Manual, content).CheckpointID)
	}
	return m.Changes.Checkpoint
}

// DeleteCheckpoint drops a record, unless a resume, a rollback or an apply depends on it.
func (m *Machine) DeleteCheckpoint(id string) (checkpoint.Record, error) {
	p := &m.Plan
	record, err := m.Checkpoint(id)
	if err != nil {
		return record, err
	}
	need := ""
	switch {
	case p.Occupied():
		return record, p.occupied("changed")
	case record.Number == baselineNumber:
		need = "a diff and an apply are measured from it"
	case record.ID == p.LastGood.CheckpointID && p.State != Applied && p.State != Cancelled:
		need = "a resume goes on from it"
	case record.ID == p.Delivered.CheckpointID && p.Errand.Activity == Applying:
		need = "an apply that is not finished needs it"
	}
	if need != "" {
		return record, fault.Refusal("checkpoint_in_use", "checkpoint %s cannot be deleted: %s; it goes with `agentsctl plan delete %s`", record.ID, need, p.ID)
	}
	if record.ID == p.Delivered.CheckpointID {
		p.Delivered.Move, p.Delivered.CheckpointID = checkpoint.Move{}, ""
	}
	p.Era++
	m.Changes.Dropped = &record
	m.emit(event.CheckpointDeleted, "checkpoint %s deleted", record.ID)
	return record, nil
}

// Needs returns the trees that the plan depends on besides those of its checkpoints.
func (m *Machine) Needs() []string {
	p := m.Plan
	trees := []string{p.Baseline, p.Delivered.Move.To}
	if p.State != Applied && p.State != Cancelled {
		trees = append(trees, p.LastGood.Tree)
	}
	if p.Activity == Restoring || p.Activity == RollingBack {
		trees = append(trees, p.Undo.Move.From, p.Undo.Move.To)
	}
	return trees
}
