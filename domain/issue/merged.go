package issue

import (
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// advanceRemoval takes the next step in removing the workspaces that are due for removal, once nothing else is under way.
func (m *Machine) advanceRemoval() {
	i := &m.Issue
	forgetting := i.Request.Activity == work.Deleting
	if i.Activity != work.Idle || i.Turn != nil || i.Offer != nil || i.Halted || i.Request.Activity != work.Idle && !forgetting {
		return
	}
	for n := range i.Workspaces {
		w := &i.Workspaces[n]
		switch {
		case !w.Merged:
		case !w.own():
			w.Merged = false
		case w.Unoffered:
			m.keep(w, "")
		case w.Work == "":
			m.keep(w, "it has changed since its last run")
		case m.Stored.Upgrading():
		default:
			m.Begin(Searching)
			return
		}
		if w.Stage == Leaving {
			if m.closeWith(config.BeforeRemove, *w, Choice{Container: m.project().Container}) {
				return
			}
			w.Stage = Vacated
		}
	}
	if !forgetting && i.vacated().Name != "" {
		m.Begin(Freeing)
	}
}

// merged returns the merged workspace that is next to be searched; an empty one if there is none.
func (i Issue) merged() *Workspace {
	return i.firstWorkspace(func(w Workspace) bool { return w.Merged && w.own() })
}

func (m *Machine) searchMerged() work.Search { return m.search(*m.Issue.merged()) }

// searched allows a merged workspace to be removed only if it holds nothing that the merge lacks.
func (m *Machine) searched(found work.Found) { m.endSearch(found.Reason) }

func (m *Machine) notSearched(cause *fault.Error) { m.endSearch(cause.Message) }

func (m *Machine) endSearch(reasonToKeep string) {
	w := m.Issue.merged()
	m.Begin(work.Idle)
	switch {
	case m.Issue.Request.Activity != work.Idle || w.Unoffered: // A person has used the issue meanwhile.
	case reasonToKeep != "":
		m.keep(w, reasonToKeep)
	default:
		w.Merged, w.Stage = false, Leaving
	}
}

func (m *Machine) keep(w *Workspace, reason string) {
	w.Merged = false
	m.post(m.noticeKey()+asideSuffix, StateChange{}, m.notice(workspaceKept, inline(w.Dir), w.Terminal, inline("agentsctl issue forget "+m.Issue.Key)), fenced(reason))
}

// vacated returns a workspace that is ready to be freed; an empty one if there is none.
func (i Issue) vacated() *Workspace {
	return i.firstWorkspace(func(w Workspace) bool { return w.Stage == Vacated && !w.Abandoned })
}

func (m *Machine) free() work.Delete {
	return work.Delete{Workspace: m.target(*m.Issue.vacated()), KeepLogs: true}
}

func (m *Machine) freed(deleted work.Deleted) {
	w := m.giveUpVacated()
	if deleted.Warning != "" {
		m.Emit(event.Warning, "workspace %s on %s was removed, but not all of its checkpoints' space was freed: %s", w.Dir, w.Terminal, deleted.Warning)
	} else {
		m.Emit(event.IssueFreed, "workspace %s on %s was removed, with its checkpoints", w.Dir, w.Terminal)
	}
}

// notFreed marks the workspace as freed despite the failure, since a part of it may be gone.
func (m *Machine) notFreed(cause *fault.Error) {
	w := m.giveUpVacated()
	m.Emit(event.Warning, "workspace %s on %s could not be removed, which `agentsctl issue forget %s` tries again: %v", w.Dir, w.Terminal, m.Issue.Key, cause)
}

func (m *Machine) giveUpVacated() *Workspace {
	w := m.Issue.vacated()
	m.Begin(work.Idle)
	w.Stage, m.Changes.Freed = Freed, w.Name
	m.dropMirrors(w)
	return w
}
