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
		case !w.Merged || !w.own():
		case w.Unoffered:
			m.post(m.noticeKey()+asideSuffix, Move{}, m.notice(workspaceKept, inline(w.Dir), w.Terminal, inline("agentsctl issue forget "+i.Key)))
		default:
			w.Stage = Leaving
		}
		if w.Merged = false; w.Stage == Leaving {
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
	switch {
	case outcome.Error != nil:
		m.emit(event.Warning, "workspace %s on %s could not be removed, which `agentsctl issue forget` tries again: %v", w.Dir, w.Terminal, outcome.Error)
	case outcome.Warning != "":
		m.emit(event.Warning, "workspace %s on %s was removed, but not all of its checkpoints' space was freed: %s", w.Dir, w.Terminal, outcome.Warning)
	default:
		m.emit(event.IssueFreed, "workspace %s on %s was removed, with its checkpoints", w.Dir, w.Terminal)
	}
}
