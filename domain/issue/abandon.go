package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Abandon implements work.Owner. The issue continues from its mirror if it has one. Otherwise it starts afresh, on any terminal
// that can run it.
func (m *Machine) Abandon(terminal string) (loss work.Loss) {
	i := &m.Issue
	hasFiles := slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Terminal == terminal && !w.Abandoned })
	if !hasFiles && (i.Replacement == nil || i.Replacement.RestoreSource.Mirror != terminal) {
		return loss
	}
	hasWork := slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Terminal == terminal && w.usable() })
	if hasWork {
		m.Emit(event.Warning, "terminal %s was abandoned, with the issue's workspace on it", terminal)
	}
	loss.Rescue = m.findRescue(terminal)
	loss.Workspace = hasWork && loss.Rescue == nil
	m.planRescue(terminal, loss.Rescue)

	tidying := i.Activity == Freeing && i.vacated().Terminal == terminal || i.Activity == Searching && i.merged().Terminal == terminal
	for n, w := range i.Workspaces {
		awaitsMirror := w.Dir == "" && w.RestoreSource != nil && w.RestoreSource.Mirror == terminal
		i.Workspaces[n].Abandoned = w.Abandoned || w.Terminal == terminal || awaitsMirror
	}
	loss.Run = m.abandonTurn()
	if tidying || i.HasUnsavedWork() && i.Workspace().Abandoned {
		m.endActivity()
	}
	m.SkipDeletionsOn(terminal)
	if i.Request.IsRollback() && i.Workspace().Abandoned {
		m.GiveUpRequest(fault.New(fault.Refused, "terminal %s was abandoned", terminal))
	}
	m.Settle()
	return loss
}

// abandonTurn ends the current turn if its workspace is gone. It returns the id of the run that was in flight, if there was one.
func (m *Machine) abandonTurn() (runID string) {
	if !m.Marked() {
		m.Reserve("")
		return ""
	}
	if !m.Issue.Workspace().Abandoned || m.Run.Phase == run.Ended {
		return ""
	}
	if abandoned := m.AbandonRun(); abandoned.HoldsSlot() {
		m.StopLater(abandoned)
		runID = abandoned.ID()
	}
	m.Collect()
	return runID
}

// findRescue returns how the issue can go on without a terminal; nil if it has to start afresh.
func (m *Machine) findRescue(terminal string) *work.Rescue {
	i, w := m.Issue, m.Issue.Workspace()
	if w.Terminal != terminal || !w.own() {
		return nil
	}
	goneBackTo := 0
	for number := i.Checkpoints; number > 0; number-- {
		record, _ := m.Stored.Checkpoint(number)
		target, rolledBack := checkpoint.Number(record.Follows)
		switch {
		case record.Workspace != w.Name:
		case rolledBack && target < number && number != goneBackTo:
			number, goneBackTo = target+1, target // A rollback took back the checkpoints in between.
		case m.CanRescueFrom(record):
			return work.RescueFrom(record, m.runsSince(record))
		}
	}
	return nil
}

func (m *Machine) runsSince(record checkpoint.Record) (runs []string) {
	for _, e := range m.Issue.History {
		if e.At.After(record.CreatedAt) {
			runs = append(runs, e.Run)
		}
	}
	if m.working() {
		runs = append(runs, m.Run.ID())
	}
	return runs
}

// planRescue arranges for the issue's next workspace to be made from the mirror of the lost workspace.
func (m *Machine) planRescue(terminal string, how *work.Rescue) {
	i := &m.Issue
	if how == nil {
		if i.Replacement != nil && i.Replacement.RestoreSource.Mirror == terminal {
			i.Replacement = nil
		}
		return
	}
	record, _ := m.Checkpoint(how.CheckpointID)
	lost := i.Workspace()
	i.Replacement = &Workspace{
		Policy: lost.Policy, Commit: lost.Commit, Pushed: lost.Pushed, Unoffered: record.Kind != checkpoint.PreExecute || lost.RestoreSource != nil,
		RestoreSource: &RestoreSource{Lost: terminal, Mirror: how.Terminal, CheckpointID: record.ID, Tree: record.Tree, Workspace: lost.Name},
	}
	if lost.RestoreSource != nil {
		i.Replacement.RestoreSource.Lost = lost.RestoreSource.Lost
	}
}
