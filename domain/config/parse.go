package config

import (
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

const (
	shortestPeriod = 10 * time.Millisecond
	maxCount       = 10000
)

var (
	// Names become parts of store keys and of commands that people paste.
	namePattern    = regexp.MustCompile(`^[\pL\pN][\pL\pN._-]*$`)
	wordPattern    = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	envNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Parse reads a config file. Relative paths on the controller's machine are taken
// from dir, the directory that the file is in.
func Parse(file document.File, dir string, trackers TrackerProducts) (Config, error) {
	c := Default()
	err := document.Read(file, func(top document.Value) {
		var projects []document.Entry // They name terminals and agents, which may come after them.
		top.Read(document.Fields{
			"tick":       func(v document.Value) { c.Tick = readPeriod(v, "tick") },
			"retention":  func(v document.Value) { c.Retention = readPeriod(v, "retention") },
			"runs":       c.Runs.read,
			"containers": c.Containers.read,
			"secrets":    func(v document.Value) { c.Secrets = readSecrets(v, dir) },
			"notify":     func(v document.Value) { c.Notify = readReceivers(v, dir) },
			"terminals": func(v document.Value) {
				for _, entry := range v.Entries() {
					c.Terminals[readName(entry.Key)] = readTerminal(entry, dir)
				}
			},
			"agents": func(v document.Value) {
				for _, entry := range v.Entries() {
					c.Agents[readName(entry.Key)] = readAgent(entry)
				}
			},
			"projects": func(v document.Value) { projects = v.Entries() },
		})
		c.readProjects(projects, dir, trackers)
	})
	return c, err
}

func readName(key document.Value) string {
	name := key.NonBlankText()
	if name != "" && !namePattern.MatchString(name) {
		key.Failf("%q cannot be a name; use letters, digits, `.`, `_` and `-`", name)
	}
	return name
}

// readWord reads an effort or a tier. The valid names change with the CLIs, so only the form is checked. The check matters
// because a CLI silently ignores a name that it does not know.
func readWord(v document.Value) string {
	word := v.NonBlankText()
	if word != "" && !wordPattern.MatchString(word) {
		v.Failf("%q would be ignored; use one word in lower case, such as high or fast", word)
	}
	return word
}

func readDuration(v document.Value) Duration { return Duration{v.Duration()} }

func readPeriod(v document.Value, name string) Duration {
	period := readDuration(v)
	if period.Duration > 0 && period.Duration < shortestPeriod {
		v.Failf("`%s` is too short; use at least %s", name, shortestPeriod)
	}
	return period
}

func readPattern(v document.Value) string {
	pattern := v.NonBlankText()
	if _, err := regexp.Compile(pattern); err != nil {
		v.Failf("%v; put a backslash before a symbol that stands for itself", err)
	}
	return pattern
}

func (r *Runs) read(v document.Value) {
	v.Read(document.Fields{
		"timeout":            func(v document.Value) { r.Timeout = readDuration(v) },
		"stall":              func(v document.Value) { r.Stall = readDuration(v) },
		"grace":              func(v document.Value) { r.Grace = readDuration(v) },
		"retry_after":        func(v document.Value) { r.RetryAfter = document.List(v, readDuration) },
		"usage_limit_wait":   func(v document.Value) { r.UsageLimitWait = readDuration(v) },
		"transient_patterns": func(v document.Value) { r.TransientPatterns = document.List(v, readPattern) },
		"env_patterns":       func(v document.Value) { r.EnvPatterns = document.List(v, readPattern) },
	})
}

func (c *Containers) read(v document.Value) {
	v.Read(document.Fields{
		"start_timeout":   func(v document.Value) { c.StartTimeout = readDuration(v) },
		"exec_timeout":    func(v document.Value) { c.ExecTimeout = readDuration(v) },
		"health_interval": func(v document.Value) { c.HealthInterval = readPeriod(v, "health_interval") },
		"health_failures": func(v document.Value) { c.HealthFailures = v.Int(1, maxCount) },
		"keep":            func(v document.Value) { c.Keep = v.Int(0, maxCount) },
	})
}

// readPath reads the path of a file on the controller's machine.
func readPath(v document.Value, dir string) string {
	path := v.NonBlankText()
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~/") {
		return path
	}
	return filepath.Join(dir, path)
}

func readTerminal(entry document.Entry, dir string) Terminal {
	name := entry.Key.Text()
	t := defaultTerminal(name)
	entry.Value.Read(document.Fields{
		"ssh":           func(v document.Value) { t.SSH = readAddress(v, v.NonBlankText()) },
		"ssh_config":    func(v document.Value) { t.SSHConfig = readPath(v, dir) },
		"identity_file": func(v document.Value) { t.IdentityFile = readPath(v, dir) },
		"known_hosts":   func(v document.Value) { t.KnownHosts = readPath(v, dir) },
		"jump": func(v document.Value) {
			t.Jump = v.NonBlankText()
			for hop := range strings.SplitSeq(t.Jump, ",") {
				readAddress(v, hop)
			}
		},
		"root": func(v document.Value) {
			t.Root = v.NonBlankText()
			if name == Local {
				t.Root = readPath(v, dir)
			}
		},
		"concurrency":      func(v document.Value) { t.Concurrency = v.Int(0, maxCount) },
		"capabilities":     func(v document.Value) { t.Capabilities = document.List(v, document.Value.NonBlankText) },
		"busy_processes":   func(v document.Value) { t.BusyProcesses = document.List(v, document.Value.NonBlankText) },
		"min_free_disk":    func(v document.Value) { t.MinFreeDisk = v.Bytes() },
		"login_shell":      func(v document.Value) { t.LoginShell = new(v.Bool()) },
		"link_timeout":     func(v document.Value) { t.LinkTimeout = readDuration(v) },
		"container_engine": func(v document.Value) { t.ContainerEngine = v.NonBlankText() },
		"devcontainer":     func(v document.Value) { t.Devcontainer = v.NonBlankText() },
		"env":              func(v document.Value) { t.Env = readEnv(v) },
	})
	switch {
	case !entry.Key.Valid():
	case name == Local && t.SSH+t.SSHConfig+t.IdentityFile+t.KnownHosts+t.Jump != "":
		entry.Key.Failf("`local` is this machine and takes no SSH settings; give the terminal another name")
	case name != Local && t.SSH == "":
		entry.Key.Failf("terminal %s has no address; add `ssh: user@host`", name)
	}
	return t
}

func readAddress(v document.Value, text string) string {
	// The text is not quoted back: it may hold a password.
	if _, err := ParseAddress(text); err != nil && text != "" {
		v.Failf("this is not an SSH address; %v", err)
	}
	return text
}

// AgentKinds lists what an agent's `kind` can be.
func AgentKinds() []run.Kind { return append(agent.Kinds(), run.Custom) }

func readAgent(entry document.Entry) Agent {
	name := entry.Key.Text()
	a := Agent{Kind: agent.For(run.Kind(name)).Kind} // An agent that is named after a driver needs no `kind`.
	entry.Value.Read(WithAccess(&a.Access, document.Fields{
		"kind":    func(v document.Value) { a.Kind = document.OneOf(v, AgentKinds()...) },
		"binary":  func(v document.Value) { a.Binary = v.NonBlankText() },
		"args":    func(v document.Value) { a.Args = document.List(v, document.Value.Text) },
		"model":   func(v document.Value) { a.Model = v.NonBlankText() },
		"effort":  func(v document.Value) { a.Effort = readWord(v) },
		"command": func(v document.Value) { a.Command = readCommand(v) },
		"mcp":     func(v document.Value) { a.MCP = readMCP(v) },
		"models": func(v document.Value) {
			a.Models = map[string]Model{}
			for _, entry := range v.Entries() {
				a.Models[entry.Key.NonBlankText()] = readModel(entry.Value)
			}
		},
		"prices": func(v document.Value) { a.Prices = readPrices(v) },
		"tier_defaults": func(v document.Value) {
			a.TierDefaults = map[string]string{}
			for _, entry := range v.Entries() {
				a.TierDefaults[entry.Key.NonBlankText()] = readWord(entry.Value)
			}
		},
	}))
	switch {
	case !entry.Key.Valid():
	case a.Kind == "":
		entry.Key.Failf("agent %s has no kind; add %s", name, choices("kind", AgentKinds()))
	case !a.hasCommand() && len(a.Command) > 0:
		entry.Key.Failf("agent %s is of kind %s, which takes no `command`; name its program with `binary`", name, a.Kind)
	case a.hasCommand() && len(a.Command) == 0:
		entry.Key.Failf("agent %s has nothing to run; add `command: /path/to/program`", name)
	case a.Kind == run.Custom && (a.Binary+a.Model+a.Effort != "" || len(a.Args)+len(a.Models)+len(a.TierDefaults)+len(a.Prices) > 0):
		entry.Key.Failf("agent %s is of kind command, which has no `binary`, `args`, models or prices; put what it needs in its `command`", name)
	case a.conflict() != "":
		entry.Key.Failf("agent %s %s", name, a.conflict())
	}
	return a.withDefaults()
}

func readModel(v document.Value) Model {
	var m Model
	v.Read(document.Fields{
		"name":   func(v document.Value) { m.Name = v.NonBlankText() },
		"effort": func(v document.Value) { m.Effort = readWord(v) },
	})
	return m
}
