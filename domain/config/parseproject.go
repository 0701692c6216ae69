package config

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
	"agentsctl/domain/document"
	"agentsctl/domain/issue/prompt"
)

// A project's name begins keys and run ids, whose other parts follow a hyphen.
var projectPattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,31}$`)

func (c *Config) readProjects(entries []document.Entry, dir string, trackers TrackerProducts) {
	for _, entry := range entries {
		name := entry.Key.NonBlankText()
		if !projectPattern.MatchString(name) {
			entry.Key.Failf("%q cannot name a project, whose issues get keys such as GW-12; use a letter, then up to 31 letters, digits and `_`", name)
		}
		p := c.readProject(entry, dir, trackers)
		for other, earlier := range c.Projects {
			if strings.EqualFold(name, other) {
				entry.Key.Failf("%s and %s differ only in case, so some disks would give their issues the same directories; rename one", other, name)
			}
			if account, shared := p.sharedRoute(earlier); shared {
				entry.Key.Failf("%s also routes %s in %s, so each issue would be worked twice; keep that route in one of them", other, account, p.Tracker)
			}
		}
		if c.Projects == nil {
			c.Projects = map[string]Project{}
		}
		c.Projects[name] = p
	}
}

func (p Project) sharedRoute(other Project) (account string, shared bool) {
	if !strings.EqualFold(p.Tracker.URL+p.Tracker.String(), other.Tracker.URL+other.Tracker.String()) {
		return "", false
	}
	for _, account := range slices.Sorted(maps.Keys(p.Routes)) {
		if _, shared := other.Routes[account]; shared {
			return account, true
		}
	}
	return "", false
}

func (c *Config) readProject(entry document.Entry, dir string, trackers TrackerProducts) Project {
	p := Project{Poll: Duration{10 * time.Second}, Locale: English, Budget: c.Runs.Timeout, MaxThreadRounds: 8, MaxProgressRounds: 10, Caps: defaultCaps}
	var source, states, pullRequest *document.Value
	entry.Value.Read(WithAccess(&p.Access, document.Fields{
		"tracker": func(v document.Value) { p.Tracker = readTracker(v, entry.Key.Text(), dir, trackers) },
		"poll":    func(v document.Value) { p.Poll = readPeriod(v, "poll") },
		"source":  func(v document.Value) { source = &v },
		"states":  func(v document.Value) { states = &v },
		"routes": func(v document.Value) {
			p.Routes = map[string]Route{}
			for _, route := range v.Entries() {
				p.Routes[readAccount(route.Key)] = c.readRoute(route, dir)
			}
		},
		"owner":               func(v document.Value) { p.Owner = readAccount(v) },
		"reviewer":            func(v document.Value) { p.Reviewer = readAccount(v) },
		"trusted":             func(v document.Value) { p.Trusted = readTrusted(v) },
		"serialize":           func(v document.Value) { p.Serialize = document.List(v, document.Value.NonBlankText) },
		"locale":              func(v document.Value) { p.Locale = document.OneOf(v, English, Chinese) },
		"prompt":              func(v document.Value) { p.Prompt = readTemplate(v) },
		"budget":              func(v document.Value) { p.Budget = readDuration(v) },
		"max_thread_rounds":   func(v document.Value) { p.MaxThreadRounds = v.Int(1, maxCount) },
		"max_progress_rounds": func(v document.Value) { p.MaxProgressRounds = v.Int(1, maxCount) },
		"checkpoint":          func(v document.Value) { p.Checkpoint.Policy = checkpoint.ReadPolicy(v) },
		"copy":                func(v document.Value) { p.Copy = checkpoint.ReadCopy(v) },
		"transient_patterns":  func(v document.Value) { p.TransientPatterns = document.List(v, readPattern) },
		"env_patterns":        func(v document.Value) { p.EnvPatterns = document.List(v, readPattern) },
		"container":           func(v document.Value) { p.Container = container.ReadChoice(v) },
		"caps":                p.Caps.read,
		"hooks":               func(v document.Value) { p.Hooks = readHooks(v) },
		"shell":               func(v document.Value) { p.Shell = ReadShell(v) },
		"mirror": func(v document.Value) {
			p.Mirror = document.List(v, func(v document.Value) string { return readKnown(v, "terminal", c.Terminals) })
		},
		"pull_request": func(v document.Value) { pullRequest = &v },
	}))
	p.Reviewer, p.States = cmp.Or(p.Reviewer, p.Owner), trackers.of(p.Tracker.Kind).DefaultStates()
	if states != nil {
		p.States.read(*states)
	}
	if source != nil {
		p.Source = ReadSource(*source, dir, remoteTerminal(slices.Collect(maps.Values(p.Routes))...)).String()
	}
	if pullRequest != nil {
		p.PullRequest = p.readPullRequest(*pullRequest, dir, trackers)
	}
	switch unpriced := c.unpriced(p); {
	case !entry.Key.Valid():
	case c.unmetered(p) != "":
		entry.Key.Failf("%s", c.unmetered(p))
	case p.Caps.OnCost() && unpriced != "":
		entry.Key.Failf("%s reports no cost, so a cap on `cost` would never be reached; give that agent `prices`, or cap `tokens`", unpriced)
	case len(p.Mirror) > 0 && p.Checkpoint.Off:
		entry.Key.Failf("a `mirror` gets copies of checkpoints, and the project has `checkpoint: false`; remove one of the two")
	case p.Tracker.Kind == "":
		entry.Key.Failf("project %s has no tracker; add, say, `tracker: {kind: github, repo: team/app, token_env: GITHUB_TOKEN}`", entry.Key.Text())
	case p.Container == container.Own && slices.ContainsFunc(slices.Collect(maps.Values(p.Routes)), func(r Route) bool { return r.Workdir != "" }):
		entry.Key.Failf("the issues of a `workdir` would each have a container on the one directory; add that directory as a resource, and name it as the `container`")
	case len(p.Routes) == 0:
		entry.Key.Failf("project %s has no routes, so nothing would start; add, say, `routes: {ACCOUNT: {agent: codex}}`", entry.Key.Text())
	}
	return p
}

// unpriced returns an agent of the project's whose runs would have no cost; empty if there is none.
func (c *Config) unpriced(p Project) string {
	for _, account := range slices.Sorted(maps.Keys(p.Routes)) {
		name := p.Routes[account].Agent
		if agent := c.Agents[name]; agent.Unpriced(agent.Invocation().Model) {
			return name
		}
	}
	return ""
}

// remoteTerminal returns a terminal of the routes that is not this machine, or Local if there is none.
func remoteTerminal(routes ...Route) string {
	var remote []string
	for _, route := range routes {
		remote = append(remote, slices.DeleteFunc(slices.Clone(route.Terminals), func(name string) bool { return name == Local })...)
	}
	if len(remote) == 0 {
		return Local
	}
	return slices.Min(remote)
}

// readAccount reads an account's name, with or without a leading @.
func readAccount(v document.Value) string {
	return strings.TrimPrefix(strings.TrimSpace(v.NonBlankText()), "@")
}

func readTrusted(v document.Value) []string {
	trusted := document.List(v, readAccount)
	if len(trusted) == 0 {
		v.Failf("`trusted` is empty; name at least one account, or remove it to trust those who can write to the project")
	}
	return trusted
}

func readTemplate(v document.Value) string {
	text := v.NonBlankText()
	v.Check(prompt.Check(text))
	return text
}

func (s *States) read(v document.Value) {
	v.Read(document.Fields{
		"todo":        func(v document.Value) { s.Todo = v.NonBlankText() },
		"in_progress": func(v document.Value) { s.InProgress = v.NonBlankText() },
		"review":      func(v document.Value) { s.Review = v.NonBlankText() },
		"waiting":     func(v document.Value) { s.Waiting = v.NonBlankText() },
	})
	seen := map[string]bool{}
	for _, name := range []string{s.Todo, s.InProgress, s.Review, s.Waiting} {
		if seen[strings.ToLower(name)] && v.Valid() {
			v.Failf("two states are named %q, and could not be told apart; give each its own name", name)
		}
		seen[strings.ToLower(name)] = true
	}
}

func (c *Config) readRoute(entry document.Entry, dir string) (route Route) {
	var workdir *document.Value
	terminals := func(v document.Value) {
		if route.Terminals != nil {
			v.Failf("a route has either `terminal` or `terminals`; remove one")
		}
		route.Terminals = document.List(v, func(v document.Value) string { return readKnown(v, "terminal", c.Terminals) })
		if route.Terminals == nil {
			v.Failf("the route has no terminal; name at least one")
		}
	}
	entry.Value.Read(document.Fields{
		"terminal":  terminals,
		"terminals": terminals,
		"agent":     func(v document.Value) { route.Agent = c.readKnownAgent(v) },
		"workdir":   func(v document.Value) { workdir = &v },
	})
	if route.Terminals == nil {
		route.Terminals = []string{Local}
	}
	if workdir != nil {
		var err error
		route.Workdir, err = terminalDir(workdir.NonBlankText(), dir, remoteTerminal(route))
		workdir.Check(err)
	}
	if route.Agent == "" && entry.Key.Valid() {
		entry.Key.Failf("the route for %s has no agent; add %s", entry.Key.Text(), AgentChoices())
	}
	return route
}

func readKnown[T Terminal | Agent](v document.Value, what string, known map[string]T) string {
	name := v.NonBlankText()
	if _, ok := known[name]; !ok && name != "" {
		v.Failf("no %s is named %q; %s", what, name, document.Suggest(name, slices.Collect(maps.Keys(known))))
	}
	return name
}
