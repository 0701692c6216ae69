package plan

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

// A person may edit the sandbox while the plan is stopped. Before the plan goes on, the sandbox is compared with how the plan left
// it. What differs is added to the last good checkpoint, so that no undo takes it back.

// lastSeen returns the tree of the sandbox as the plan left it; empty if that is not known.
func (p Plan) lastSeen() string {
	switch {
	case !p.Undoable || !p.hasCurrentStep():
		return ""
	case p.Try.Dirty:
		return p.Try.Left
	}
	return p.LastGood.Tree
}

// lookForEdits has a stopped plan check its sandbox before its next run.
func (m *Machine) lookForEdits() {
	p := &m.Plan
	if p.Driven() || p.lastSeen() == "" || p.requestWaits() {
		return
	}
	queued := m.Run
	if p.beginsTry() && m.dropQueuedRun() {
		p.Try.NotBefore = queued.NotBefore
		m.Begin(work.Idle)
	}
	if p.Activity == Diffing {
		m.Begin(work.Idle)
	}
	if p.Activity == work.Idle {
		p.Unchecked = true
	}
}

// saveWithEdit returns a save that also looks for an edit.
func (m *Machine) saveWithEdit() work.Save {
	return work.Save{Workspace: m.Workspace(), Since: m.Plan.lastSeen(), Onto: m.Plan.LastGood.Tree}
}

// check is the operation of the activity Checking.
func (m *Machine) check() work.Save {
	save := m.saveWithEdit()
	if !m.Plan.Try.Dirty && !m.Plan.holdsTries() { // A step's work is judged once it is finished.
		save.Guard = m.guard()
	}
	return save
}

// keepEdit makes a person's edit a part of what a failed step goes back to, and reports whether there was one.
// It leaves the plan idle if so.
func (m *Machine) keepEdit(saved work.Saved) bool {
	p, edit := &m.Plan, saved.Edit
	if edit.Content.Tree == "" || edit.Content.Tree == p.LastGood.Tree {
		return false
	}
	m.Begin(work.Idle)
	m.Record(checkpoint.Manual, edit.Content)
	record := m.Changes.Checkpoint
	record.Edit = true
	p.LastGood = positionOf(*record)
	p.noteByHand(edit.Paths)
	has := "those changes"
	if p.Try.Dirty {
		p.Try.Left = saved.Content.Tree
		if edit.Whole {
			has += " and, since they reach into git, the unfinished work of " + m.title()
		}
	}
	m.Emit(event.Warning, "the sandbox has changed since the plan stopped; %s has %s, and a failed step keeps them", record.ID, has)
	return true
}

// noteByHand adds paths to ByHand, which keeps the latest.
func (p *Plan) noteByHand(paths []checkpoint.Path) {
	earlier := slices.DeleteFunc(slices.Clone(p.ByHand), func(at checkpoint.Path) bool { return slices.Contains(paths, at) })
	all := slices.Concat(paths, earlier)
	p.ByHand = all[:min(len(all), work.MaxEditPaths)]
}

// editBefore returns the checkpoint of the edit from which a step began, or will begin; empty if there is none.
func (m *Machine) editBefore(index int) string {
	if index < m.Plan.NextStep() {
		return m.stepAt(index).EditID
	}
	if good := m.Plan.LastGood; good.Began == "" && good.Edit {
		return good.CheckpointID
	}
	if began, _ := m.Checkpoint(m.Plan.LastGood.Began); began.Edit {
		return began.ID
	}
	return ""
}
