package plan

import (
	"path"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Edit is what a person changed in the sandbox between two steps, while the plan was stopped.
type Edit struct {
	checkpoint.TreeChange
	// CheckpointID is the checkpoint that has the edit.
	CheckpointID string `json:"checkpoint_id"`
	// NextID is the checkpoint of the step that went on from the edit; empty until that step is complete.
	NextID string `json:"next_id,omitempty"`
}

// lookForEdits has a stopped plan save its sandbox before its next step, if no part of that step is in the sandbox yet.
func (m *Machine) lookForEdits() {
	p := &m.Plan
	if p.Driven() || !p.Undoable || p.Sandbox == "" || p.Try.Dirty || !p.hasCurrentStep() || p.requestWaits() {
		return
	}
	if p.Activity == work.Working && m.Run != nil && m.Run.Phase == run.Queued {
		m.dropQueuedRun()
		m.Begin(work.Idle)
	}
	p.Unchecked = p.Unchecked || p.Activity == work.Idle
}

// check is the operation of the activity Checking.
func (m *Machine) check() work.Save {
	save := m.save()
	if m.Plan.Undoable {
		save.Since = m.Plan.LastGood.Tree
	}
	return save
}

// isEdit is false for a change to git's index, which even `git status` rewrites.
func isEdit(change checkpoint.Change) bool {
	at := "/" + string(change.Path)
	return !strings.Contains(at, "/.git/") || path.Base(at) != "index"
}

// keepEdits makes what was found in the sandbox the state that a failed step goes back to, if a person has changed it.
func (m *Machine) keepEdits(saved work.Saved) {
	p, found := &m.Plan, saved.Content
	if !p.Undoable || p.Try.Dirty || !p.hasCurrentStep() || !slices.ContainsFunc(saved.Changes, isEdit) {
		return
	}
	record := m.Record(checkpoint.Manual, found)
	edit := Edit{TreeChange: checkpoint.TreeChange{From: p.LastGood.Tree, To: found.Tree}, CheckpointID: record.ID}
	p.Edits = append(slices.Clone(p.Edits), edit)
	p.LastGood = positionOf(record)
	m.Emit(event.Warning, "the sandbox has changed since its last checkpoint; %s has those changes, and a failed step keeps them", record.ID)
}

// editIn returns the index of the edit that a checkpoint has, or -1.
func (p Plan) editIn(checkpointID string) int {
	return slices.IndexFunc(p.Edits, func(e Edit) bool { return e.CheckpointID == checkpointID })
}

// noteStepAfterEdit notes that the step with the checkpoint next began from the checkpoint from, if that has an edit.
func (p *Plan) noteStepAfterEdit(from, next string) {
	if n := p.editIn(from); n >= 0 {
		p.Edits = slices.Clone(p.Edits)
		p.Edits[n].NextID = next
	}
}

// editBefore returns the checkpoint of the edit from which a step began, or will begin; empty if there is none.
func (m *Machine) editBefore(index int) string {
	p := m.Plan
	for _, edit := range p.Edits {
		isNext := index == p.NextStep() && edit.CheckpointID == p.LastGood.CheckpointID
		if isNext || index < p.NextStep() && edit.NextID != "" && edit.NextID == m.stepAt(index).CheckpointID {
			return edit.CheckpointID
		}
	}
	return ""
}
