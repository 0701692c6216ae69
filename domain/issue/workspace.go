package issue

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
)

// Workspace is where an issue's runs work on one terminal.
type Workspace struct {
	// Name is the issue's key. Each workspace after the first adds a dot and a number. No name is used twice, so an abandoned run
	// or a late deletion cannot reach a newer workspace.
	Name     string `json:"name"`
	Terminal string `json:"terminal"`
	// Dir is empty until it is made.
	Dir string `json:"dir,omitempty"`
	// Shared says that it is a route's workdir, which is not ours to make, save or remove.
	Shared    bool              `json:"shared,omitempty"`
	Policy    checkpoint.Policy `json:"policy,omitzero"`
	Abandoned bool              `json:"abandoned,omitempty"`
	// Commit is the commit that was cloned, where the source is a git URL.
	Commit string `json:"commit,omitempty"`
	// Pushed is the last commit that this workspace pushed. Another workspace may have pushed later ones.
	Pushed string `json:"pushed,omitempty"`
	Stage  Stage  `json:"stage,omitempty"`
	// Work is a digest of the workspace's files when it was last saved. Unoffered says that it has work which no pull request
	// has.
	Work      string `json:"work,omitempty"`
	Unoffered bool   `json:"unoffered,omitempty"`
	// Mirrors are the terminals that may have copies of its checkpoints.
	Mirrors       []string       `json:"mirrors,omitempty"`
	RestoreSource *RestoreSource `json:"heritage,omitempty"`
	// Edited says that the files changed between two rounds. If git ignores the changed files, no pull request has them.
	Edited bool `json:"edited,omitempty"`
	// Unnoted says that a set-up hook has run, and the files that it made are yet to be noted.
	Unnoted bool `json:"unnoted,omitempty"`
	// Merged says that the pull request was merged. The workspace is removed once it is known to hold nothing that the merge
	// lacks.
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
	// Leaving waits for before_remove, and Vacated waits to be removed. Of a Freed workspace, only the logs are left.
	Leaving Stage = "leaving"
	Vacated Stage = "vacated"
	Freed   Stage = "freed"
)

func (w Workspace) usable() bool {
	return !w.Abandoned && (w.Stage == Bare || w.Stage == Furnished || w.Stage == InUse)
}

// own reports whether the workspace exists, and belongs to this issue alone.
func (w Workspace) own() bool { return w.Dir != "" && !w.Shared && w.usable() }

func (w Workspace) checkpointed() bool { return w.own() && !w.Policy.Off }

// Branch names the branch that the issue's workspace is on, if the workspace is a repository.
func (i Issue) Branch() string { return checkpoint.BranchPrefix + i.Key }

// OwnerOf returns the key of the issue that a branch would belong to.
func OwnerOf(branch string) (key string, ok bool) {
	key, ok = strings.CutPrefix(branch, Issue{}.Branch())
	return key, ok && IsKey(key)
}

// Workspace returns the workspace that was last used, or a zero Workspace if there is none.
func (i Issue) Workspace() Workspace { return *i.workspace(i.Current) }

func (i Issue) workspace(name string) *Workspace {
	return i.firstWorkspace(func(w Workspace) bool { return w.Name == name })
}

// firstWorkspace returns an empty workspace if none matches.
func (i Issue) firstWorkspace(matches func(Workspace) bool) *Workspace {
	if n := slices.IndexFunc(i.Workspaces, matches); n >= 0 {
		return &i.Workspaces[n]
	}
	return &Workspace{}
}

// workspaceFor returns the name of the issue's workspace on its reserved terminal. It records a new workspace if there is none.
func (m *Machine) workspaceFor(choice Choice) string {
	i, shared := &m.Issue, choice.Workdir != ""
	for _, w := range i.Workspaces {
		if w.Terminal == i.Reservation && w.usable() && w.Shared == shared && (i.Replacement == nil || shared || w.Dir == "" && w.RestoreSource != nil) && (!shared || w.Dir == choice.Workdir) {
			return w.Name
		}
	}
	w := Workspace{Policy: m.project().Checkpoint.Policy}
	if i.Replacement != nil && !shared {
		w = *i.Replacement
	}
	w.Name = i.Key
	w.Terminal = i.Reservation
	w.Dir = choice.Workdir
	w.Shared = shared
	i.Made++
	if i.Made > 1 {
		w.Name = fmt.Sprintf("%s.%d", i.Key, i.Made)
	}
	i.Workspaces = append(i.Workspaces, w)
	return w.Name
}

// Workspace implements work.Rules.
func (m *Machine) Workspace() work.Workspace { return m.target(m.Issue.Workspace()) }

// target names one of the issue's workspaces in an operation.
func (m *Machine) target(w Workspace) work.Workspace {
	return work.Workspace{Name: w.Name, Terminal: w.Terminal, Policy: w.Policy, Intent: m.Issue.Intent, Era: m.Issue.Era}
}

// inUse returns the workspace of the current turn or, with no turn, the workspace that was last used.
func (m *Machine) inUse() *Workspace {
	if turn := m.Issue.Turn; turn != nil {
		return m.Issue.workspace(turn.Workspace)
	}
	return m.Issue.workspace(m.Issue.Current)
}
