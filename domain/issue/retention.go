package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/retention"
)

// Finished reports false unless the item is closed, and nothing is under way for it.
func (m *Machine) Finished() (retention.Finished, bool) {
	i := m.Issue
	f := retention.Finished{Owner: i.Key, Name: i.Item.Title, Since: i.SeenAt, Terminal: i.Workspace().Terminal}
	for _, w := range i.OwnWorkspaces() {
		// One that has no digest was rolled back since, or last saved before those were kept.
		if f.Terminal, f.Workspace = w.Terminal, w.Dir; w.Unoffered || w.Work == "" {
			f.Reason = "it has work that was never pushed"
			break
		}
	}
	if i.Heir != nil && i.Heir.Unoffered {
		f.Terminal, f.Reason = i.Heir.Heritage.Mirror, "it has work that was never pushed, in its mirror's checkpoints"
	}
	if e := i.Errand; e.Failure != nil && f.Reason == "" {
		f.Reason = e.Failure.Message
	}
	return f, i.Known() && i.Item.State.Closed() && i.Activity == Idle && m.Forgettable(false) == nil
}

// Unique says what a workspace holds that exists nowhere else, given what a search found; empty if nothing.
func (w Workspace) Unique(found checkpoint.Outcome) string {
	switch {
	case found.Work != w.Work:
		return "it has changed since its last run"
	case len(found.Refs) > 0:
		return retention.ForRefs(found.Refs)
	case w.Edited:
		return "it was changed by hand between two rounds"
	case len(found.Output) > 0:
		return "it has files that git ignores, which no pull request has: " + checkpoint.Inline(found.Output)
	}
	return ""
}

// OwnWorkspaces returns those that are still there, and that only the item uses.
func (i Issue) OwnWorkspaces() []Workspace {
	return slices.DeleteFunc(slices.Clone(i.Workspaces), func(w Workspace) bool { return !w.own() })
}

// Expire forgets a Finished item. With no request, it leaves no receipt.
func (m *Machine) Expire() { _ = m.Forget("", false) }
