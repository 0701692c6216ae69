package issue

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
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
	// Pushed is the last that it gave to its branch. It may lack what another workspace has pushed since.
	Pushed string `json:"pushed,omitempty"`
	Stage  Stage  `json:"stage,omitempty"`
	// Work is a digest of its files when it was last saved. Unoffered says that no pull request has had them.
	Work      string `json:"work,omitempty"`
	Unoffered bool   `json:"unoffered,omitempty"`
	// Mirrors are the terminals that may have copies of its checkpoints.
	Mirrors  []string  `json:"mirrors,omitempty"`
	Heritage *Heritage `json:"heritage,omitempty"`
	// Edited says that its files have changed between two rounds. If git ignores those, no pull request has them.
	Edited bool `json:"edited,omitempty"`
	// Unnoted says that a hook has set it up, and what that made is yet to be noted.
	Unnoted bool `json:"unnoted,omitempty"`
	// Merged says that it is to go, once it is known to hold nothing more than was merged.
	Merged bool `json:"merged,omitempty"`
}

// Stage is how far a workspace that was made has come.
type Stage string

// The stages, in their order.
const (
	// Bare waits for after_create, and Furnished for its first checkpoint.
	Bare      Stage = "bare"
	Furnished Stage = "furnished"
	InUse     Stage = ""
	// Leaving waits for before_remove, and Vacated for its removal. Of one that is Freed, only logs are left.
	Leaving Stage = "leaving"
	Vacated Stage = "vacated"
	Freed   Stage = "freed"
)

func (w Workspace) usable() bool {
	return !w.Abandoned && (w.Stage == Bare || w.Stage == Furnished || w.Stage == InUse)
}

// own reports whether it is there, and is the item's alone.
func (w Workspace) own() bool { return w.Dir != "" && !w.Shared && w.usable() }

func (w Workspace) checkpointed() bool { return w.own() && !w.Policy.Off }

// Branch is the one that an item's workspace is on, if it is a repository.
func (i Issue) Branch() string { return checkpoint.BranchPrefix + i.Key }

// OwnerOf returns the key of the item that a branch would belong to.
func OwnerOf(branch string) (key string, ok bool) {
	key, ok = strings.CutPrefix(branch, Issue{}.Branch())
	return key, ok && IsKey(key)
}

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
		if w.Terminal == i.Seat && w.usable() && w.Shared == shared && (i.Heir == nil || shared || w.Dir == "" && w.Heritage != nil) && (!shared || w.Dir == choice.Workdir) {
			return w.Name
		}
	}
	w := Workspace{Policy: m.project().Checkpoint.Policy}
	if i.Heir != nil && !shared {
		w = *i.Heir
	}
	w.Name, w.Terminal, w.Dir, w.Shared = i.Key, i.Seat, choice.Workdir, shared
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
	case i.Activity == Preparing || i.Activity == Fetching || i.Activity == Noting && i.Turn != nil:
		return i.Activity, *i.workspace(i.Turn.Workspace)
	case i.Activity.Secures():
		return i.Activity, i.Workspace()
	case i.Activity == Searching:
		return Searching, i.searched()
	case i.Activity == Freeing:
		return Freeing, i.vacated()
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
	case due == Preparing:
		m.prepared(i.workspace(w.Name), outcome)
	case due == Fetching:
		m.fetched(i.workspace(w.Name), outcome)
	case due == Noting:
		m.noted(i.workspace(w.Name), outcome)
	case due == Searching:
		m.found(i.workspace(w.Name), outcome)
	case due == Saving:
		m.saved(i.workspace(w.Name), outcome)
	case due == Pushing:
		m.pushed(outcome)
	case due == Freeing:
		m.freed(i.workspace(w.Name), outcome)
	default:
		m.finishErrand(due, outcome)
	}
	m.Settle()
}

// HasFilesOn reports whether anything of the item's is on a terminal, if only logs.
func (i Issue) HasFilesOn(terminal string) bool {
	return slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Terminal == terminal && !w.Abandoned })
}

// HasWorkspaceOn reports whether the loss of a terminal would cost the item work.
func (i Issue) HasWorkspaceOn(terminal string) bool {
	return slices.ContainsFunc(i.Workspaces, func(w Workspace) bool { return w.Terminal == terminal && w.usable() })
}

// Abandon takes a person's word that a terminal is gone. The item goes on from its mirror, or starts afresh, wherever it can.
func (m *Machine) Abandon(terminal string) {
	i := &m.Issue
	if !i.HasFilesOn(terminal) && (i.Heir == nil || i.Heir.Heritage.Mirror != terminal) {
		return
	}
	if i.HasWorkspaceOn(terminal) {
		m.emit(event.Warning, "terminal %s was abandoned, with the item's workspace on it", terminal)
	}
	m.bequeath(terminal)
	freeing := i.Activity == Freeing && i.vacated().Terminal == terminal || i.Activity == Searching && i.searched().Terminal == terminal
	for n, w := range i.Workspaces {
		i.Workspaces[n].Abandoned = w.Abandoned || w.Terminal == terminal || w.Dir == "" && w.Heritage != nil && w.Heritage.Mirror == terminal
	}
	switch gone := i.Workspace().Abandoned; {
	case !m.Marked():
		m.Sit("")
	case gone && m.Run.Phase != run.Ended:
		if m.Run.HoldsSlot() {
			m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: terminal, Run: new(*m.Run)})
		}
		ended, events := m.Run.Abandon(m.Now)
		*m.Run, m.Changes.Events = ended, append(m.Changes.Events, events...)
		m.Collect()
	}
	if i.Activity.Secures() && i.Workspace().Abandoned || freeing {
		m.rest()
	}
	if i.Workspace().Abandoned && i.Errand.Doing != "" {
		m.failErrand(fault.New(fault.Refused, "terminal %s was abandoned", terminal))
		i.Errand.Doing = ""
	}
	m.Settle()
}
