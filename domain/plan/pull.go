package plan

import (
	"cmp"
	"fmt"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
)

// Pull is the pull request that a person has asked for. It is committed before the branch leaves a repository of theirs, and before
// the forge is asked.
type Pull struct {
	Repo string `json:"repo"`
	// Number and URL are set once it is known to be open.
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
}

func (p *parser) readForge(v document.Value) {
	if p.world.Trackers == nil {
		return
	}
	p.Settings.Forge = config.ReadForge(v, p.draft.Dir, p.world.Trackers)
	if p.world.Config != nil && v.Valid() {
		v.Check(p.world.Config.CheckForge(p.Settings.Forge))
	}
}

// Offer says how a plan's work gets to its pull request.
type Offer struct {
	Branch string `json:"branch"`
	// Dir is the repository, on the client's machine, from which the client pushes the branch. It is empty for a source that is a
	// git URL, to which the apply pushes.
	Dir string `json:"dir"`
	// Began is the commit at which the plan began. Commit is the tip of the branch, once that is made.
	Began  string `json:"began"`
	Commit string `json:"commit"`
}

// Offer returns why the plan can have no pull request, if anything in the plan itself stands in the way.
func (m *Machine) Offer(options ApplyOptions) (Offer, error) {
	p, source := m.Plan, m.settings().Source
	options.Branch = cmp.Or(options.Branch, p.Delivered.Branch, checkpoint.BranchPrefix+p.ID)
	offer, err := Offer{Branch: options.Branch, Began: p.Commit, Commit: p.Delivered.Commit}, m.CheckAppliedAsAsked(options)
	if p.State != Applied && (!p.Request.InProgress() || p.Phase != Apply) {
		_, err = m.Applicable(options)
	}
	if source.URL == "" {
		offer.Dir = cmp.Or(p.Request.Dir, source.Dir)
	}
	switch {
	case m.Stored.Upgrading():
		return offer, fault.Refusal("upgrading", "a plan gets no pull request until every node of the cluster is upgraded; wait for that, or leave out --pr")
	case source.URL == "" && (offer.Dir == "" || p.Sandbox != "" && p.Commit == ""):
		return offer, fault.New(fault.Invalid, "--pr is for a source that is a git URL, or the top of a repository with a commit, and plan %s has neither; leave it out", p.ID)
	case err != nil:
		return offer, err
	case p.State == Applied && offer.Commit == "":
		return offer, fault.Refusal("no_changes", "plan %s was applied and changed nothing, so it has no pull request", p.ID)
	case source.URL == "" && p.Request.Dir == "" && !m.SourceAtClient() && cmp.Or(m.settings().SourceOn, p.Terminal) != config.Local:
		return offer, fault.Refusal("source_elsewhere", "--pr pushes with your own git, and the source of plan %s is a directory on a terminal; "+
			"apply it with --branch NAME, and push that from there", p.ID)
	}
	return offer, nil
}

// Forge returns the project through which the plan's pull request is opened, and which of the remotes has its repository. The
// remotes are those of Offer.Dir, the likeliest first.
func (m *Machine) Forge(remotes []config.Remote, isForge func(config.TrackerKind) bool) (config.Project, config.Remote, error) {
	settings, current := m.settings(), m.Stored.Config()
	if settings.Source.URL != "" {
		remotes = []config.Remote{config.RemoteAt("", settings.Source.URL)}
	}
	if settings.Forge != (config.Tracker{}) {
		remote, err := remoteOf(settings, remotes)
		// The config may have changed since the plan was checked against it.
		return config.Project{PullRequest: &config.PullRequest{Forge: settings.Forge}}, remote, cmp.Or(current.CheckForge(settings.Forge), err)
	}
	for _, remote := range remotes {
		if project, found := current.ProjectAt(remote, isForge); found {
			return project, remote, nil
		}
	}
	return config.Project{}, config.Remote{}, fault.Refusal("no_forge", "plan %s has no `forge`, and no project in the config has the repository of %s; "+
		"add such a project, or apply it with --branch NAME and open the pull request by hand", m.Plan.ID, settings.Source)
}

// remoteOf finds the repository of a plan's own forge among remotes. Its host may differ, as an alias in ssh_config does.
func remoteOf(settings Settings, remotes []config.Remote) (config.Remote, error) {
	isAt := func(r config.Remote) bool { return r.IsAt(settings.Forge) }
	isNamed := func(r config.Remote) bool { return r.IsNamedAs(settings.Forge) }
	// The path of a file:// URL says nothing of the repository's name at its forge.
	isFileURL := func(r config.Remote) bool { return settings.Source.URL != "" && r.Host == "" }
	for _, fits := range []func(config.Remote) bool{isAt, isNamed, isFileURL} {
		if i := slices.IndexFunc(remotes, fits); i >= 0 {
			return remotes[i], nil
		}
	}
	if settings.Source.URL != "" {
		return config.Remote{}, fault.Refusal("no_remote", "the plan's `forge` is %s, and its source %s is another repository; leave out --pr", settings.Forge, settings.Source)
	}
	return config.Remote{}, fault.Refusal("no_remote", "no remote of %s is the plan's `forge`, %s; add one with `git remote add`", settings.Source, settings.Forge)
}

// BeginPull records that the plan's branch is to have a pull request in a repository.
func (m *Machine) BeginPull(repo string) error {
	p := &m.Plan
	if p.State != Applied {
		return fault.Refusal("unfinished", "plan %s has no branch yet; to make it: agentsctl plan apply %[1]s --pr", p.ID)
	}
	if p.Pull.URL == "" && p.Pull.Repo != repo {
		p.Pull.Repo = repo
		m.Emit(event.PullBegun, "opening a pull request from %s in %s", p.Delivered.Branch, repo)
	}
	return nil
}

// Proposal describes the plan's pull request. The forge's client keeps its text from mentioning anyone, or closing an issue.
func (m *Machine) Proposal() issue.Proposal {
	p := m.Plan
	return issue.Proposal{Branch: p.Delivered.Branch, Key: "plan-" + p.ID, Title: p.Name, Body: append(m.agentReports(), m.provenance())}
}

// PullOpened records the forge's answer.
func (m *Machine) PullOpened(opened issue.PullRequest) {
	if pull := &m.Plan.Pull; pull.URL == "" {
		pull.Number, pull.URL = opened.Number, opened.URL
		m.Emit(event.PullOpened, "opened the pull request %s", opened.URL)
	}
}

// pullResult is a line to follow the result of an apply. It is empty if no pull request was asked for.
func (p Plan) pullResult() string {
	switch {
	case p.Pull.URL != "":
		return "\npull request: " + p.Pull.URL
	case p.Pull.Repo != "" || p.Request.Apply.Pull && p.Delivered.Commit != "":
		return fmt.Sprintf("\nits pull request may not be open yet; to finish: agentsctl plan apply %s --pr", p.ID)
	}
	return ""
}
