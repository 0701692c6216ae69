package issue

import (
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Place implements work.CheckpointRules. An issue's steps are its runs.
func (m *Machine) Place(record *checkpoint.Record) {
	i, w := &m.Issue, m.Issue.workspace(m.Issue.Current)
	record.Phase = "execute"
	record.Workspace = w.Name
	record.Step = -1
	record.LastCompleted = -1
	if n := len(i.History); n > 0 && record.Kind != checkpoint.PreExecute {
		record.Step, record.LastCompleted, record.StepName = n-1, n-1, i.History[n-1].Run
	}
	if record.Kind == checkpoint.PreRollback {
		record.Follows = i.Request.CheckpointID
	}
	if record.Kind == checkpoint.Manual || record.Kind == checkpoint.PreRollback { // Such a checkpoint may have a person's own work.
		w.Unoffered = true
	}
	m.noteMirror(w)
}

// IsNamed implements work.CheckpointRules.
func (m *Machine) IsNamed(written string) bool { return strings.EqualFold(written, m.Issue.Key) }

// CheckKeepsCheckpoints implements work.CheckpointRules.
func (m *Machine) CheckKeepsCheckpoints(string) error {
	switch i, w := m.Issue, m.Issue.Workspace(); {
	case w.Shared:
		return fault.Refusal("checkpoints_off", "%s has no checkpoints: it works in its route's `workdir`, which other issues share", i.Key)
	case w.Policy.Off:
		return fault.Refusal("checkpoints_off", "%s has no checkpoints: its project had `checkpoint: false` when its workspace was made", i.Key)
	case w.Abandoned:
		return fault.New(fault.Refused, "the workspace of %s was lost when %s was abandoned; its next round makes another", i.Key, w.Terminal)
	case !w.usable():
		return fault.New(fault.Refused, "the workspace of %s was removed, with its checkpoints; its next round makes another", i.Key)
	case w.Dir == "" || w.Stage != InUse:
		return fault.New(fault.Refused, "%s has no workspace yet; `agentsctl issue why %[1]s` says what it waits for", i.Key)
	}
	return nil
}

// CheckHoldsWorkspace implements work.CheckpointRules.
func (m *Machine) CheckHoldsWorkspace(record checkpoint.Record) error {
	if record.Workspace != m.Issue.Current {
		return fault.New(fault.Refused, "checkpoint %s is of the workspace that %s had on %s, and it has worked in another since; choose a later one",
			record.ID, m.Issue.Key, m.Issue.workspace(record.Workspace).Terminal)
	}
	return nil
}

// Position implements work.CheckpointRules.
func (m *Machine) Position() work.Position { return work.Position{Progress: m.Issue.Checkpoints} }

// Release implements work.CheckpointRules. An issue goes on from its workspace as it is, so it needs no checkpoint.
func (m *Machine) Release(checkpoint.Record) (need string) { return "" }

// NeededTrees implements work.CheckpointRules.
func (m *Machine) NeededTrees() []string { return nil }

// clone describes a workspace that was made from a git URL. Fresh stays empty for a workspace that was made from a mirror: its
// first checkpoint includes an agent's work, and so does not show what after_create made.
func (m *Machine) clone(w Workspace) work.Clone {
	clone := work.Clone{Base: w.Commit}
	if m.project().Hooks.AfterCreate == "" || w.RestoreSource != nil {
		return clone
	}
	for number := 1; number <= m.Issue.Checkpoints && clone.Fresh == ""; number++ {
		if record, _ := m.Stored.Checkpoint(number); record.Workspace == w.Name && record.Kind == checkpoint.PreExecute {
			clone.Fresh = record.Tree
		}
	}
	return clone
}
