package issue

import (
	"slices"

	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// DeleteCommand implements work.DeletionRules.
func (m *Machine) DeleteCommand() string { return "agentsctl issue forget " + m.Issue.Key }

// CheckAtRest implements work.DeletionRules.
func (m *Machine) CheckAtRest(recordsOnly bool) error {
	switch i := m.Issue; {
	case i.Halted && recordsOnly && !m.HoldsSlot(): // This lets a person forget an issue whose rules panic.
	case m.Marked() && !m.working():
		return fault.New(fault.Refused, "%s has yet to finish its hook %s; try again when `agentsctl logs %[1]s -f` has ended", i.Key, i.Turn.Hook)
	case i.Offer != nil && !recordsOnly:
		return fault.New(fault.Refused, "the work of %s is on its way to a pull request; wait, or to give that up add --records-only", i.Key)
	case m.Marked():
		return fault.New(fault.Refused, "%s is running, so it cannot be forgotten; first move it out of %s, which stops it", i.Key, m.project().States.InProgress)
	case len(i.Outbox) > 0 && !recordsOnly:
		return fault.New(fault.Refused, "%s has comments that its tracker has yet to take; wait, or to lose them add --records-only", i.Key)
	}
	return nil
}

// EndWork implements work.DeletionRules.
func (m *Machine) EndWork() {
	i := &m.Issue
	m.dropTurn()
	i.Reservation = ""
	i.Groups = nil
	i.Replacement = nil
	i.Ready = Ready{}
	m.endActivity()
	for n := range i.Workspaces {
		m.dropMirrors(&i.Workspaces[n])
		if i.Workspaces[n].own() {
			i.Workspaces[n].Stage = Leaving
		}
	}
	i.Workspaces = slices.DeleteFunc(i.Workspaces, func(w Workspace) bool { return w.Abandoned })
}

// BeforeDeletion implements work.DeletionRules. Each workspace gets its before_remove hook.
func (m *Machine) BeforeDeletion() { m.Settle() }

// Workspaces implements work.DeletionRules.
func (m *Machine) Workspaces() (all []work.Workspace) {
	for _, w := range m.Issue.Workspaces {
		all = append(all, m.target(w))
	}
	return all
}

// DropWorkspace implements work.DeletionRules.
func (m *Machine) DropWorkspace(name string) {
	m.Issue.Workspaces = slices.DeleteFunc(m.Issue.Workspaces, func(w Workspace) bool { return w.Name == name })
}

// Erase implements work.DeletionRules. The counters stay, so that no run or workspace gets a name that was used before.
func (m *Machine) Erase() {
	i := &m.Issue
	*i = Issue{Key: i.Key, Project: i.Project, Forgotten: true, Base: i.Base, Counters: i.Counters, Request: i.Request, Remote: i.Remote}
	m.Run = nil
	m.Emit(event.IssueForgotten, "forgotten, with its workspace, checkpoints and logs")
}

// DescribeFinished implements work.Rules. An issue is finished when it is closed.
func (m *Machine) DescribeFinished(f *work.Finished) bool {
	i := m.Issue
	f.Name = i.Item.Title
	for _, w := range i.Workspaces {
		if !w.own() || f.Reason != "" {
			continue
		}
		f.Terminal, f.Workspace = w.Terminal, w.Dir
		// A workspace has no digest after a rollback, until its next round.
		if w.Unoffered || w.Work == "" {
			f.Reason = "it has work that was never pushed"
		}
	}
	if i.Replacement != nil && i.Replacement.Unoffered {
		f.Terminal, f.Reason = i.Replacement.RestoreSource.Mirror, "it has work that was never pushed, in its mirror's checkpoints"
	}
	return i.Known() && i.Item.State.Closed() && i.Activity == work.Idle
}

// Searches implements work.Owner.
func (m *Machine) Searches() (searches []work.Search) {
	for _, w := range m.Issue.Workspaces {
		switch {
		case w.own():
			searches = append(searches, m.search(w))
		case !w.Abandoned:
			searches = append(searches, work.Search{Workspace: m.target(w)})
		}
	}
	return searches
}

func (m *Machine) search(w Workspace) work.Search {
	return work.Search{
		Workspace: m.target(w), Refs: true, Source: config.SourceAt(m.project().Source).Dir, Pushed: []string{w.Pushed, m.Issue.Landed},
		Digest: w.Work, Edited: w.Edited, Clone: m.clone(w),
	}
}
