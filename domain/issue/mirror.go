package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// RestoreSource describes the checkpoint that a workspace is made from, after an earlier workspace was lost with its terminal.
type RestoreSource struct {
	// Lost is the terminal that was lost. In the issue's route, the new workspace's terminal takes its place.
	Lost string `json:"lost"`
	// Mirror is the terminal that has the checkpoint.
	Mirror       string `json:"mirror"`
	CheckpointID string `json:"checkpoint_id"`
	Tree         string `json:"tree"`
	// Workspace names the workspace that was lost.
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

// Selection implements work.Owner. It sets no baseline, because an issue's changes are not measured from a checkpoint.
func (m *Machine) Selection(record checkpoint.Record) work.Selection {
	return work.Selection{Workspace: m.target(*m.Issue.workspace(record.Workspace)), Rules: m.project().Copy}
}

// noteMirror records the workspace's mirror before a checkpoint is copied there, so that the copy is removed with the workspace.
func (m *Machine) noteMirror(w *Workspace) {
	if to := work.CopyOf(w.Name, w.Terminal, m.project().Mirror).To; to != "" && !slices.Contains(w.Mirrors, to) {
		w.Mirrors = append(w.Mirrors, to)
	}
}

func (m *Machine) dropMirrors(w *Workspace) {
	m.DropMirrors(w.Name, w.Mirrors)
	w.Mirrors = nil
}

// terminalsAfterLoss returns the terminals on which the issue may run. If its workspace was lost, that is the terminal where its
// work survives: the mirror replaces the lost terminal, provided that it can run the issue.
func (m *Machine) terminalsAfterLoss(choice Choice, route []string) []string {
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
