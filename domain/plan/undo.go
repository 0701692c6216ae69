package plan

import (
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

// undo takes back a try at the current step. What the try left is saved first, so that it can be inspected.
func (m *Machine) undo() {
	if m.Plan.Undoable && m.Plan.Try.Dirty {
		m.Begin(SavingFailure)
		return
	}
	m.endTry()
}

func (m *Machine) saveFailure() work.Save {
	save := m.saveWithEdit()
	if m.step().Spec.Review != "" {
		save.Against = m.Plan.LastGood.Tree
	}
	return save
}

func (m *Machine) failureSaved(saved work.Saved) {
	edited := m.keepEdit(saved)
	m.Plan.Try.Left = ""
	if edited {
		m.Begin(SavingFailure) // A commit records only one checkpoint, so the failure's takes another.
		return
	}
	reviews := m.step().Spec.Review != ""
	if reviews && saved.Content.Tree == m.Plan.LastGood.Tree {
		m.endTry()
		return
	}
	kept := m.Record(checkpoint.Failure, saved.Content)
	m.step().CheckpointID = kept.ID
	m.Plan.Undo = Undo{TreeChange: checkpoint.TreeChange{From: kept.Tree, To: m.Plan.LastGood.Tree, Littered: len(kept.Skipped) > 0}}
	if !reviews {
		m.Plan.Undo.Notice = fmt.Sprintf("%s undone; what it left is in checkpoint %s", m.title(), kept.ID)
	} else if !saved.Unchanged {
		m.Plan.Undo.Notice = fmt.Sprintf("files changed during %s, which was only to review; that is undone, and kept in checkpoint %s", m.title(), kept.ID)
	}
	m.Begin(Restoring)
}

func (m *Machine) restore() work.Restore {
	return work.Restore{Workspace: m.Workspace(), TreeChange: m.Plan.Undo.TreeChange}
}

func (m *Machine) undone(restored work.Restored) {
	m.WarnOfKept(restored)
	if notice := m.Plan.Undo.Notice; notice != "" {
		m.Emit(event.StepUndone, "%s", notice)
	}
	m.endTry()
}

// endTry follows a try that was undone or kept. It tries the step again or, if it has no retry left, errors the plan.
func (m *Machine) endTry() {
	try := &m.Plan.Try
	reason := try.GiveUp
	try.GiveUp, try.Dirty = "", false
	try.NotBefore = time.Time{}
	switch {
	case reason == "" || len(m.Plan.Unsent) > 0: // The step runs again after a follow-up.
		m.advance()
	case !m.constrainIfSpent():
		m.giveUp(reason)
	}
}

// giveUp errors the plan at a step that is not tried again.
func (m *Machine) giveUp(reason string) {
	if m.Plan.holdsTries() {
		reason += "\n" + m.adviceOnKeptWork()
	} else if _, found := m.addressee(); found && m.step().Failure == Rejected {
		reason += "\nTo have the agent change it: agentsctl plan say " + m.Plan.ID + " TEXT"
	}
	m.Begin(work.Idle)
	m.Fail(reason)
}
