// Package config describes the terminals, the agents, the projects and the limits on runs.
package config

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/notice"
	"agentsctl/domain/run"
)

// Local names the terminal that is the controller's own machine.
const Local = "local"

// PerCore is the Concurrency of a local terminal that sets none, until OnHost
// replaces it with the number of cores.
const PerCore = -1

// Config is a whole configuration, with every default filled in.
type Config struct {
	Tick Duration `json:"tick"`
	// Retention is how long finished work is kept.
	Retention  Duration            `json:"retention"`
	Runs       Runs                `json:"runs"`
	Containers Containers          `json:"containers"`
	Terminals  map[string]Terminal `json:"terminals"`
	Agents     map[string]Agent    `json:"agents"`
	Projects   map[string]Project  `json:"projects,omitempty"`
	Secrets    map[string]Secret   `json:"secrets,omitempty"`
	Notify     []notice.Receiver   `json:"notify,omitempty"`
}

// Runs holds the limits that apply to every run.
type Runs struct {
	Timeout Duration `json:"timeout"`
	Stall   Duration `json:"stall"`
	Grace   Duration `json:"grace"`
	// RetryAfter has a delay for each retry of an agent that was cut off.
	RetryAfter []Duration `json:"retry_after"`
	// UsageLimitWait is the pause after a usage limit that names no reset time.
	UsageLimitWait Duration `json:"usage_limit_wait"`
	run.Rules
}

// Containers holds the limits that apply to every container.
type Containers struct {
	StartTimeout Duration `json:"start_timeout"`
	ExecTimeout  Duration `json:"exec_timeout"`
	// HealthFailures is how many checks in a row must fail.
	HealthInterval Duration `json:"health_interval"`
	HealthFailures int      `json:"health_failures"`
	// Keep bounds the records of sandboxes' containers that have stopped or failed.
	Keep int `json:"keep"`
}

var defaultRetention = Duration{14 * 24 * time.Hour}

var defaultContainers = Containers{Duration{30 * time.Minute}, Duration{120 * time.Second}, Duration{30 * time.Second}, 3, 200}

// Terminal is a machine that runs commands.
type Terminal struct {
	// SSH is [user@]host[:port] or an alias; empty for Local.
	SSH           string            `json:"ssh,omitempty"`
	SSHConfig     string            `json:"ssh_config,omitempty"`
	IdentityFile  string            `json:"identity_file,omitempty"`
	KnownHosts    string            `json:"known_hosts,omitempty"`
	Jump          string            `json:"jump,omitempty"`
	Root          string            `json:"root,omitempty"`
	Concurrency   int               `json:"concurrency"`
	Capabilities  []string          `json:"capabilities,omitempty"`
	Env           map[string]string `json:"env,omitempty"`
	BusyProcesses []string          `json:"busy_processes,omitempty"`
	MinFreeDisk   uint64            `json:"min_free_disk"`
	// ContainerEngine and Devcontainer name programs.
	ContainerEngine string `json:"container_engine,omitempty"`
	Devcontainer    string `json:"devcontainer,omitempty"`
	// LoginShell is nil or true if runs get what the login shell's start-up files set.
	LoginShell *bool `json:"login_shell,omitempty"`
	// LinkTimeout is how long a silent link is given before it counts as down.
	LinkTimeout Duration `json:"link_timeout"`
}

// Agent is a coding agent and how to start it.
type Agent struct {
	Kind    run.Kind `json:"kind"`
	Binary  string   `json:"binary,omitempty"`
	Command []string `json:"command,omitempty"`
	// Args are added to the CLI's command line.
	Args []string `json:"args,omitempty"`
	// MCP holds the servers that the CLI is to start, by name.
	MCP map[string]run.MCPServer `json:"mcp,omitempty"`
	run.Access
	Model        string            `json:"model,omitempty"`
	Effort       string            `json:"effort,omitempty"`
	Models       map[string]Model  `json:"models,omitempty"`
	TierDefaults map[string]string `json:"tier_defaults,omitempty"`
	// Prices are by a model's short or full name, for a CLI that reports no cost.
	Prices map[string]run.Price `json:"prices,omitempty"`
}

// Model is what a model's short name stands for.
type Model struct {
	Name   string `json:"name,omitempty"`
	Effort string `json:"effort,omitempty"`
}

// Duration is a time.Duration that reads as "1h30m0s" in JSON.
type Duration struct{ time.Duration }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

// Default is the configuration in force until one is applied.
func Default() Config {
	return Config{
		Tick: Duration{5 * time.Second}, Retention: defaultRetention,
		Runs: Runs{
			Timeout:        Duration{2 * time.Hour},
			Stall:          Duration{30 * time.Minute},
			Grace:          Duration{10 * time.Second},
			RetryAfter:     []Duration{{2 * time.Minute}, {5 * time.Minute}},
			UsageLimitWait: Duration{30 * time.Minute},
		},
		Containers: defaultContainers,
		Terminals:  map[string]Terminal{Local: defaultTerminal(Local)},
		Agents:     defaultAgents(),
	}
}

func defaultAgents() map[string]Agent {
	agents := map[string]Agent{}
	for _, kind := range agent.DefaultKinds() {
		agents[string(kind)] = Agent{Kind: kind}.withDefaults()
	}
	return agents
}

func defaultTerminal(name string) Terminal {
	t := Terminal{Root: "~/.agentsctl", Concurrency: 1, MinFreeDisk: 256 << 20, LinkTimeout: Duration{15 * time.Second}}
	if name == Local {
		t.Root, t.Concurrency = "", PerCore
	}
	return t
}

// Driver is zero for an agent of kind command.
func (a Agent) Driver() agent.Driver { return agent.For(a.Kind) }

func (a Agent) withDefaults() Agent {
	if driver := a.Driver(); driver.Exists() {
		a.Binary = cmp.Or(a.Binary, driver.Binary)
		a.Permissions = cmp.Or(a.Permissions, run.Workspace)
	}
	return a
}

// Host is what the controller's machine contributes to the local terminal. In a cluster it is
// zero, and there is no such terminal: it would move with the leader.
type Host struct {
	Cores int
	Root  string
}

// OnHost fills in the defaults that are not stored, because they would be wrong
// once the store has moved to another directory or machine.
func (c Config) OnHost(host Host) Config {
	c.Containers = cmp.Or(c.Containers, defaultContainers) // A stored config may be older than these settings.
	c.Retention = cmp.Or(c.Retention, defaultRetention)
	c.Projects = maps.Clone(c.Projects)
	for name, p := range c.Projects {
		p.Caps = cmp.Or(p.Caps, defaultCaps) // Likewise.
		c.Projects[name] = p
	}
	local := c.Terminals[Local]
	local.Root = cmp.Or(local.Root, host.Root)
	if local.Concurrency == PerCore {
		local.Concurrency = host.Cores
	}
	c.Terminals = maps.Clone(c.Terminals)
	c.Terminals[Local] = local
	if host == (Host{}) {
		delete(c.Terminals, Local)
	}
	return c
}

// HasLocal is false in a cluster.
func (c Config) HasLocal() bool {
	_, has := c.Terminals[Local]
	return has
}

// SetsLocal reports whether a file has settings for the local terminal.
func (c Config) SetsLocal() bool {
	return !reflect.DeepEqual(c.Terminals[Local], defaultTerminal(Local))
}

// KeyFiles lists the files on the controller's machine that the config names. It also lists the environment variables that the
// config names, each with a leading `$`. A terminal whose host key is pinned needs no known_hosts.
func (c Config) KeyFiles(pinned func(terminal string) bool) (files []string) {
	for name, t := range c.Terminals {
		files = append(files, t.IdentityFile, t.SSHConfig)
		if !pinned(name) {
			files = append(files, t.KnownHosts)
		}
	}
	for _, t := range c.trackers() {
		files = append(files, t.TokenFile)
	}
	for _, r := range c.Notify {
		files = append(files, r.URLFile)
	}
	for _, name := range c.TokenVariables() {
		files = append(files, "$"+name)
	}
	files = append(files, c.secretFiles()...)
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return file == "" })
}

// CredentialFiles lists those of the KeyFiles that hold a key, a token or a secret. A source may contain one, but no workspace may.
func (c Config) CredentialFiles() (files []string) {
	for _, t := range c.Terminals {
		files = append(files, t.IdentityFile)
	}
	for _, t := range c.trackers() {
		files = append(files, t.TokenFile)
	}
	for _, s := range c.Secrets {
		files = append(files, s.File)
	}
	for _, r := range c.Notify {
		files = append(files, r.URLFile)
	}
	return slices.DeleteFunc(files, func(file string) bool { return file == "" })
}

// Terminal looks a terminal up by name.
func (c Config) Terminal(name string) (Terminal, error) { return lookUp("terminal", c.Terminals, name) }

// Agent looks an agent up by name.
func (c Config) Agent(name string) (Agent, error) {
	found, err := lookUp("agent", c.Agents, name)
	if advice := presetAdvice(name); err != nil && advice != "" {
		return found, fault.New(fault.NotFound, "no agent is named %q; %s", name, advice)
	}
	return found, err
}

// AgentsByPreference lists the agents that are chosen from when a person names none: the CLIs, in the order of their drivers.
// An agent of kind `command` is not among them, since nothing says what it is for.
func (c Config) AgentsByPreference() (names []string) {
	for _, kind := range agent.Kinds() {
		for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
			if c.Agents[name].Kind == kind {
				names = append(names, name)
			}
		}
	}
	return names
}

// Project looks a project up by name.
func (c Config) Project(name string) (Project, error) { return lookUp("project", c.Projects, name) }

func lookUp[T Terminal | Agent | Project](what string, known map[string]T, name string) (T, error) {
	found, ok := known[name]
	if !ok {
		return found, fault.New(fault.NotFound, "no %s is named %q; %s (`agentsctl config apply -f FILE` adds others)",
			what, name, document.Suggest(name, slices.Collect(maps.Keys(known))))
	}
	return found, nil
}

// Invocation returns the part of a command that the agent's settings decide.
func (a Agent) Invocation() run.Command {
	if a.Kind == run.Custom {
		return run.Command{Kind: a.Kind, Program: a.Command}
	}
	model, program := a.Models[a.Model], []string{a.Binary}
	if a.hasCommand() {
		program = a.Command
	}
	return run.Command{
		Kind: a.Kind, Program: program, Args: a.Args, MCP: a.MCP, Permissions: a.Permissions,
		Model: cmp.Or(model.Name, a.Model), Effort: cmp.Or(model.Effort, a.Effort), Tier: a.TierDefaults[a.Model],
	}
}
