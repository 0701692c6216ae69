package config

import (
	"cmp"
	"maps"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Project is a tracker's project, and how its issues are worked.
type Project struct {
	// Name is set only when the project is passed to a tracker's adapter, which uses it in errors.
	Name    string   `json:"-"`
	Tracker Tracker  `json:"tracker"`
	Poll    Duration `json:"poll"`
	// Source is a git URL, or a directory on the terminals. With none, a workspace starts empty.
	Source string `json:"source,omitempty"`
	// Container is where its agents run.
	Container container.Choice `json:"container,omitempty"`
	// Routes are by the account that an issue is assigned to.
	Routes map[string]Route `json:"routes"`
	// Owner is assigned questions and failures, and Reviewer is assigned finished work. If the account is empty, an issue keeps
	// its assignees.
	Owner    string `json:"owner,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	// Trusted lists the trusted accounts. By default, those are the accounts that can write to the project.
	Trusted   []string `json:"trusted,omitempty"`
	Serialize []string `json:"serialize,omitempty"`
	States    States   `json:"states"`
	Locale    Locale   `json:"locale"`
	// Prompt is a template for the first prompt of a thread.
	Prompt string `json:"prompt,omitempty"`
	// Budget is how long one run may take.
	Budget            Duration   `json:"budget"`
	MaxThreadRounds   int        `json:"max_thread_rounds"`
	MaxProgressRounds int        `json:"max_progress_rounds"`
	Checkpoint        Checkpoint `json:"checkpoint,omitzero"`
	// Copy is for a source that is a directory, and for mirrors.
	Copy  checkpoint.Copy `json:"copy,omitzero"`
	Caps  Caps            `json:"caps"`
	Hooks Hooks           `json:"hooks,omitzero"`
	// Shell runs the hooks. The default is a shell that stops at the first command that fails.
	Shell string `json:"shell,omitempty"`
	// Mirror lists terminals. The first that is not an issue's own terminal gets copies of the checkpoints.
	Mirror []string `json:"mirror,omitempty"`
	// PullRequest is nil if nothing is pushed.
	PullRequest *PullRequest `json:"pull_request,omitempty"`
	run.Rules
	// Access is for its agents and its hooks.
	run.Access
}

// Tracker says where a project's issues are, and where the token for them is.
type Tracker struct {
	Kind TrackerKind `json:"kind"`
	// URL has no slash at its end.
	URL string `json:"url"`
	// Repo is owner/name, unless the product HasWorkspaces.
	Repo string `json:"repo,omitempty"`
	// Workspace is a slug, and Project an identifier within it.
	Workspace string `json:"workspace,omitempty"`
	Project   string `json:"project,omitempty"`
	TokenFile string `json:"token_file,omitempty"`
	TokenEnv  string `json:"token_env,omitempty"`
	// RequestsPerMinute is zero for as many as the tracker allows.
	RequestsPerMinute int `json:"requests_per_minute,omitempty"`
}

// String names the tracker's project. It leaves out the URL, so the name stays the same if the server moves.
func (t Tracker) String() string {
	return string(t.Kind) + " " + cmp.Or(t.Repo, t.Workspace+"/"+t.Project)
}

// States holds the tracker's names for the four states. For a tracker that has no states, these are the names of labels.
type States struct {
	Todo       string `json:"todo"`
	InProgress string `json:"in_progress"`
	Review     string `json:"review"`
	Waiting    string `json:"waiting"`
}

// Route says who works an account's issues, and where.
type Route struct {
	Terminals []string `json:"terminals"`
	Agent     string   `json:"agent"`
	// Workdir is a directory that all of its issues share, in place of workspaces.
	Workdir string `json:"workdir,omitempty"`
}

// Locale is the language of comments.
type Locale string

// The locales.
const (
	English Locale = "en"
	Chinese Locale = "zh"
)

// Checkpoint is a checkpoint policy whose JSON has the same form as the setting in a config file.
type Checkpoint struct{ checkpoint.Policy }

// MarshalJSON implements json.Marshaler.
func (c Checkpoint) MarshalJSON() ([]byte, error) {
	if c.Off {
		return []byte("false"), nil
	}
	return json.Marshal(c.Policy)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Checkpoint) UnmarshalJSON(data []byte) error {
	c.Off = string(data) == "false"
	if c.Off {
		return nil
	}
	return json.Unmarshal(data, &c.Policy)
}

// Assignees lists the accounts that issues are handed to.
func (p Project) Assignees() []string {
	accounts := append(slices.Collect(maps.Keys(p.Routes)), p.Owner, p.Reviewer)
	slices.Sort(accounts)
	return slices.DeleteFunc(slices.Compact(accounts), func(account string) bool { return account == "" })
}

// RulesFor returns the patterns for the runs of a project or, given none, of a plan.
func (c Config) RulesFor(project string) run.Rules {
	own := c.Projects[project].Rules
	return run.Rules{
		TransientPatterns: slices.Concat(c.Runs.TransientPatterns, own.TransientPatterns),
		EnvPatterns:       slices.Concat(c.Runs.EnvPatterns, own.EnvPatterns),
	}
}

// trackers returns the tracker of each project, and its forge if it has one.
func (c Config) trackers() (all []Tracker) {
	for _, p := range c.Projects {
		all = append(all, p.Tracker)
		if p.PullRequest != nil {
			all = append(all, p.PullRequest.Forge)
		}
	}
	return all
}

// TokenVariables names the environment variables that hold trackers' tokens and webhooks' addresses.
func (c Config) TokenVariables() (names []string) {
	for _, t := range c.trackers() {
		if t.TokenEnv != "" {
			names = append(names, t.TokenEnv)
		}
	}
	for _, r := range c.Notify {
		if r.URLEnv != "" {
			names = append(names, r.URLEnv)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
