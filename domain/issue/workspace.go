package issue

import (
	"fmt"
	"slices"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// Workspace is where an item's runs work on one terminal.
type Workspace struct {
	// Name is the item's key, with a number after a dot for each but its first. None is used
	// twice, so a run that was abandoned, or a late deletion, cannot reach its successor.
	Name     string `json:"name"`
	Terminal string `json:"terminal"`
	// Dir is empty until it is made.
	Dir string `json:"dir,omitempty"`
	// Shared says that it is a route's workdir, which is not ours to make, save or remove.
	Shared    bool              `json:"shared,omitempty"`
	Policy    checkpoint.Policy `json:"policy,omitzero"`
	Abandoned bool              `json:"abandoned,omitempty"`
	// Commit is the one that was cloned, where the source is a git URL.
	Commit string `json:"commit,omitempty"`
}

func (w Workspace) checkpointed() bool {
	return w.Dir != "" && !w.Shared && !w.Policy.Off && !w.Abandoned
}

// Branch is the one that an item's workspace is on, if it is a repository.
func (i Issue) Branch() string { return "agents/" + i.Key }

// Workspace returns the one that was last used; the zero one if none was.
func (i Issue) Workspace() Workspace { return *i.workspace(i.Current) }

func (i Issue) workspace(name string) *Workspace {
	if n := slices.IndexFunc(i.Workspaces, func(w Workspace) bool { return w.Name == name }); n >= 0 {
		return &i.Workspaces[n]
	}
	return &Workspace{}
}

// workspaceFor names the item's workspace at its seat, and records a new one if it has none there.
func (m *Machine) workspaceFor(choice Choice) string {
	i, shared := &m.Issue, choice.Workdir != ""
	for _, w := range i.Workspaces {
		if w.Terminal == i.Seat && !w.Abandoned && w.Shared == shared && (!shared || w.Dir == choice.Workdir) {
			return w.Name
		}
	}
	w := Workspace{Name: i.Key, Terminal: i.Seat, Dir: choice.Workdir, Shared: shared, Policy: m.project().Checkpoint.Policy}
	if i.Made++; i.Made > 1 {
		w.Name = fmt.Sprintf("%s.%d", i.Key, i.Made)
	}
	i.Workspaces = append(i.Workspaces, w)
	return w.Name
}

// Due returns the activity that needs a request to a terminal now, or Idle, and the workspace
// that it is about. Runs are not among them: the dispatcher starts those.
func (m *Machine) Due() (Activity, Workspace) {
	switch i := m.Issue; {
	case i.Halted || i.Activity == Working:
		return Idle, Workspace{}
	case i.Activity == Preparing:
		return Preparing, *i.workspace(i.Turn.Workspace)
	case i.Activity == Saving:
		return Saving, i.Workspace()
	case !i.Occupied():
		return Idle, Workspace{}
	case Activity(i.Errand.Doing) == Deleting:
		return Deleting, i.Workspaces[0]
	default:
		return Activity(i.Errand.Doing), i.Workspace()
	}
}

// Finish takes in the result of the activity that Due named.
func (m *Machine) Finish(outcome checkpoint.Outcome) {
	i := &m.Issue
	due, w := m.Due()
	switch {
	case due == Idle || outcome.Intent != i.Intent || outcome.Era != i.Era:
		return
	case due == Preparing && outcome.Error != nil:
		m.emit(event.Warning, "making the workspace failed: %v", outcome.Error)
		m.handOver(m.noticeKey(), Waiting, m.notice(noWorkspace, w.Terminal), fenced(outcome.Error.Message))
	case due == Preparing:
		made := i.workspace(w.Name)
		made.Dir, made.Commit, i.Current = outcome.Sandbox, outcome.Commit, w.Name
		if m.emit(event.IssuePrepared, "workspace %s on %s", made.Dir, w.Terminal); made.checkpointed() {
			m.record(checkpoint.PreExecute, outcome.Content)
		}
		if m.hasContainer(i.Turn.Choice) { // It may have been removed meanwhile.
			m.queue()
		}
	case due == Saving && outcome.Error != nil:
		m.saved()
		m.unsaved(outcome.Error.Message)
	case due == Saving:
		m.saved()
		m.record(checkpoint.Round, outcome.Content)
	default:
		m.finishErrand(due, outcome)
	}
	m.Settle()
}

func (m *Machine) saved() {
	m.begin(Idle)
	for n := range m.Issue.Outbox {
		m.Issue.Outbox[n].NotBefore = time.Time{}
	}
}

// unsaved lets no round follow one that could not be gone back to, unless a person says so.
func (m *Machine) unsaved(reason string) {
	m.emit(event.Warning, "the checkpoint after the last run failed: %s", reason)
	if _, wait := m.wanted(); wait == nil {
		m.handOver(m.noticeKey(), Waiting, m.notice(noCheckpoint), fenced(reason))
	} else {
		m.post(m.noticeKey()+asideSuffix, Move{}, m.notice(noCheckpoint), fenced(reason))
	}
}

// HasWorkspaceOn reports whether the loss of a terminal would cost the item anything.
func (i Issue) HasWorkspaceOn(terminal string) bool {
	return slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Terminal == terminal && !w.Abandoned })
}

// Abandon takes a person's word that a terminal is gone. The item starts afresh, wherever it can.
func (m *Machine) Abandon(terminal string) {
	i := &m.Issue
	if !i.HasWorkspaceOn(terminal) {
		return
	}
	for n, w := range i.Workspaces {
		i.Workspaces[n].Abandoned = w.Abandoned || w.Terminal == terminal
	}
	m.emit(event.Warning, "terminal %s was abandoned, with the item's workspace on it", terminal)
	switch gone := i.Workspace().Abandoned; {
	case !m.Marked():
		m.Sit("")
	case gone && m.Run.Phase != run.Ended:
		ended, events := m.Run.Abandon(m.Now)
		*m.Run, m.Changes.Events = ended, append(m.Changes.Events, events...)
		m.Collect()
	}
	if i.Workspace().Abandoned {
		if i.Activity == Saving {
			m.saved()
		}
		if i.Errand.Doing != "" {
			m.failErrand(fault.New(fault.Refused, "terminal %s was abandoned", terminal))
			i.Errand.Doing = ""
		}
	}
	m.Settle()
}
