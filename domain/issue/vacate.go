package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
)

// vacate takes the next step in removing the workspaces that are to go, once nothing else is under way.
func (m *Machine) vacate() {
	i := &m.Issue
	forgetting := Activity(i.Errand.Doing) == Deleting
	if i.Activity != Idle || i.Turn != nil || i.Offer != nil || i.Halted || i.Errand.Doing != "" && !forgetting {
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
		default:
			m.begin(Searching)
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
		m.begin(Freeing)
	}
}

// searched returns the merged workspace that is next to be searched.
func (i Issue) searched() Workspace {
	if n := slices.IndexFunc(i.Workspaces, func(w Workspace) bool { return w.Merged && w.own() }); n >= 0 {
		return i.Workspaces[n]
	}
	return Workspace{}
}

// found lets a merged workspace go only if it is as its last round left it, and has no commits of its own.
func (m *Machine) found(w *Workspace, outcome checkpoint.Outcome) {
	m.begin(Idle)
	switch unique := w.Unique(outcome); {
	case m.Issue.Errand.Doing != "" || w.Unoffered: // A person has come back to it meanwhile.
	case outcome.Error != nil:
		m.keep(w, outcome.Error.Message)
	case unique != "":
		m.keep(w, unique)
	default:
		w.Merged, w.Stage = false, Leaving
	}
}

func (m *Machine) keep(w *Workspace, reason string) {
	w.Merged = false
	m.post(m.noticeKey()+asideSuffix, Move{}, m.notice(workspaceKept, inline(w.Dir), w.Terminal, inline("agentsctl issue forget "+m.Issue.Key)), fenced(reason))
}

// vacated returns a workspace that is ready to be freed; the zero one if there is none.
func (i Issue) vacated() Workspace {
	if n := slices.IndexFunc(i.Workspaces, func(w Workspace) bool { return w.Stage == Vacated && !w.Abandoned }); n >= 0 {
		return i.Workspaces[n]
	}
	return Workspace{}
}

// freed gives a workspace up even if some of it is left, since the rest may be gone.
func (m *Machine) freed(w *Workspace, outcome checkpoint.Outcome) {
	m.begin(Idle)
	w.Stage, m.Changes.Freed = Freed, w.Name
	m.dropMirrors(w)
	switch {
	case outcome.Error != nil:
		m.emit(event.Warning, "workspace %s on %s could not be removed, which `agentsctl issue forget` tries again: %v", w.Dir, w.Terminal, outcome.Error)
	case outcome.Warning != "":
		m.emit(event.Warning, "workspace %s on %s was removed, but not all of its checkpoints' space was freed: %s", w.Dir, w.Terminal, outcome.Warning)
	default:
		m.emit(event.IssueFreed, "workspace %s on %s was removed, with its checkpoints", w.Dir, w.Terminal)
	}
}
