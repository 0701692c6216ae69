package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// RestoreSource is what a workspace takes from one that was lost with its terminal.
type RestoreSource struct {
	// Lost is that terminal, for which the issue's route takes this one's.
	Lost string `json:"lost"`
	// Mirror is the terminal that has the checkpoint.
	Mirror       string `json:"mirror"`
	CheckpointID string `json:"checkpoint_id"`
	Tree         string `json:"tree"`
	// Workspace is the one that was lost.
	Workspace string `json:"workspace,omitempty"`
}

// Mirror implements work.Rules.
func (m *Machine) Mirror(record checkpoint.Record) work.Copy {
	w := m.Issue.workspace(record.Workspace)
	if c := work.CopyOf(w.Name, w.Terminal, m.project().Mirror); w.own() && slices.Contains(w.Mirrors, c.To) {
		return c
	}
	return work.Copy{}
}

// Selection implements work.Owner. An issue's changes are measured from none of its checkpoints.
func (m *Machine) Selection(record checkpoint.Record) work.Selection {
	return work.Selection{Workspace: m.target(*m.Issue.workspace(record.Workspace)), Rules: m.project().Copy}
}

// noteMirror comes before a checkpoint is copied, so that the copy is removed with its workspace.
func (m *Machine) noteMirror(w *Workspace) {
	if to := work.CopyOf(w.Name, w.Terminal, m.project().Mirror).To; to != "" && !slices.Contains(w.Mirrors, to) {
		w.Mirrors = append(w.Mirrors, to)
	}
}

func (m *Machine) dropMirrors(w *Workspace) {
	m.DropMirrors(w.Name, w.Mirrors)
	w.Mirrors = nil
}

// inherited sends an issue to where its work has survived. The mirror stands in for the lost terminal, if it can run the issue.
func (m *Machine) inherited(choice Choice, route []string) []string {
	terminals := m.Stored.Config().Terminals
	if home := m.Issue.Workspace(); home.own() && home.RestoreSource != nil && slices.Contains(route, home.RestoreSource.Lost) && canRun(terminals, home.Terminal, choice.Needs) {
		return []string{home.Terminal}
	}
	replacement := m.Issue.Replacement
	if replacement == nil || choice.Workdir != "" || choice.Container.IsNamed() || !slices.Contains(route, replacement.RestoreSource.Lost) {
		return choice.Terminals
	}
	if mirror := replacement.RestoreSource.Mirror; canRun(terminals, mirror, choice.Needs) && terminals[mirror].Concurrency > 0 {
		return []string{mirror}
	}
	return choice.Terminals
}
