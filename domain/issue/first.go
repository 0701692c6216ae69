package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
)

// FirstOf returns the checkpoint that shows a workspace before any agent worked there. For a workspace that was made from a mirror,
// that is the first of the one that was lost, and may be gone.
func (i Issue) FirstOf(workspace string, records []checkpoint.Record) container.First {
	first, origin := container.First{Workspace: workspace}, workspace
	for _, w := range slices.Backward(i.Workspaces) {
		if w.Name == origin && w.RestoreSource != nil {
			first.Needed = true
			origin = w.RestoreSource.Workspace
		}
	}
	if first.Needed && !slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Name == origin }) {
		return first // That one may have been made from a mirror too.
	}
	for _, record := range records {
		if record.Workspace == origin && record.Kind == checkpoint.PreExecute {
			return container.First{Needed: true, Workspace: workspace, Tree: record.Tree, Untouched: origin == workspace && len(i.History) == 0}
		}
	}
	return first
}
