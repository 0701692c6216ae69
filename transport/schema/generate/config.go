package main

import (
	"agentsctl/domain/config"
	"agentsctl/domain/notice"
	"agentsctl/domain/run"
)

func configSchema() ([]byte, error) {
	b := newBuilder()
	defineLimits(b)
	defineAllow(b)
	defineTerminal(b)
	defineAgent(b)
	defineProject(b)
	defineSecret(b)
	defineReceiver(b)
	return b.finish("An agentsctl configuration", mapping[config.Config](b, keys{
		"tick":       {about: "How often terminals are surveyed, and failed calls tried again. Default: 5s."},
		"retention":  {about: "How long finished work is kept. Default: 14d."},
		"runs":       {about: "Limits on every run."},
		"containers": {about: "Limits on every container."},
		"terminals":  {about: "The machines that run steps, by name. local is the controller's own."},
		"agents":     {about: "The agents, by name. " + config.InWords(agentNames(), "and") + " exist by default."},
		"secrets":    {about: "Where the controller finds each secret, by the name of the variable that a run gets."},
		"notify":     {"Who is told when work needs a person, fails or is complete.", &shape{Types: []string{"array", "null"}, Items: ref("receiver")}},
		"projects":   {about: "Trackers' projects, by the name that begins their issues' keys."},
	}))
}

var (
	transientPatterns = key{about: "Regular expressions. An agent's error that matches one is tried again later."}
	envPatterns       = key{about: "Regular expressions. An agent's error that matches one is a fault of its set-up."}
)

func defineLimits(b *builder) {
	define[config.Runs](b, "runs", mapping[config.Runs](b, keys{
		"timeout":            {about: "For a step or a project that sets none. Default: 2h."},
		"stall":              {about: "The longest that an agent may print nothing. Default: 30m."},
		"grace":              {about: "Between TERM and KILL. Default: 10s."},
		"retry_after":        {about: "One delay for each retry of an agent that was cut off. Default: [2m, 5m]."},
		"usage_limit_wait":   {about: "For a usage limit that names no reset time. Default: 30m."},
		"transient_patterns": transientPatterns,
		"env_patterns":       envPatterns,
	}))
	define[config.Containers](b, "containers", mapping[config.Containers](b, keys{
		"start_timeout":   {about: "How long a start may take. Default: 30m."},
		"exec_timeout":    {about: "For resource exec, unless it has --timeout. Default: 120s."},
		"health_interval": {about: "How often a running container is checked. Default: 30s."},
		"health_failures": {"How many checks in a row must fail. Default: 3.", atLeast(1)},
		"keep":            {"How many stopped or failed containers of sandboxes are kept. Default: 200.", atLeast(0)},
	}))
}

func defineSecret(b *builder) {
	define[config.Secret](b, "secret", eitherKey(mapping[config.Secret](b, keys{
		"file": {about: "A file on the controller, read at each launch."},
		"env":  {"A variable of the controller's.", matching(`^[A-Za-z_][A-Za-z0-9_]*$`)},
	}), "file", "env"))
}

func defineReceiver(b *builder) {
	receiver := mapping[notice.Receiver](b, keys{
		"url_env":  {"A variable of the controller's that holds a webhook's URL.", matching(`^[A-Za-z_][A-Za-z0-9_]*$`)},
		"url_file": {about: "A file on the controller that holds a webhook's URL."},
		"url":      {"A webhook's URL, if it is no secret. It is stored.", matching(`^https?://`)},
		"format":   {"What the webhook takes. Default: json.", oneOf(notice.Formats()...)},
		"run":      {about: "A shell line. It runs on the controller, with the notice's JSON on stdin."},
		"dir":      {about: "Where the line runs. Default: the directory of this file."},
		"events":   {"The types of notice to send. Default: all.", oneOrList(oneOf(notice.Types()...))},
	})
	define[notice.Receiver](b, "receiver", eitherKey(receiver, "url_env", "url_file", "url", "run"))
}

func defineTerminal(b *builder) {
	size := &shape{Types: []string{"integer", "string"}, Minimum: new(0.0), Pattern: `^[0-9.]+ *[A-Za-z]{0,3}$`}
	define[config.Terminal](b, "terminal", mapping[config.Terminal](b, keys{
		"ssh":              {about: "[user@]host[:port], or an alias from ssh_config. Every terminal but local needs it."},
		"ssh_config":       {about: "A file on the controller. Default: that of ssh."},
		"identity_file":    {about: "A private key's file on the controller. Default: those of ssh."},
		"known_hosts":      {about: "A file on the controller. Default: those of ssh."},
		"jump":             {about: "Jump hosts, as for ssh -J."},
		"root":             {about: "Where runs, sandboxes and checkpoints are kept. Default: ~/.agentsctl."},
		"concurrency":      {"Runs at a time. Default: 1, and on local one a core.", atLeast(0)},
		"capabilities":     {about: "What it has, for issues labelled cap:X."},
		"env":              {"Variables for every run.", byName(textOrNothing())},
		"busy_processes":   {about: "Nothing new starts while a process with one of these names runs there."},
		"min_free_disk":    {"Nothing new starts with less free. Default: 256MiB.", size},
		"container_engine": {about: "A program. Default: docker or, if that is missing, podman."},
		"devcontainer":     {about: "The program of the devcontainer CLI."},
		"login_shell":      {"Whether runs get what the login shell's start-up files set. Default: true.", &shape{Type: "boolean"}},
		"link_timeout":     {about: "How long a silent link is given. Default: 15s."},
	}))
}

func defineAgent(b *builder) {
	word := matching(`^[a-z][a-z0-9_-]*$`)
	define[config.Model](b, "model", mapping[config.Model](b, keys{
		"name":   {about: "The model's full name."},
		"effort": {"In place of the agent's.", word},
	}))
	define[run.Price](b, "price", mapping[run.Price](b, keys{
		"input":        {"US dollars for a million tokens.", dollars()},
		"cached_input": {"US dollars for a million tokens. Default: as for input.", dollars()},
		"output":       {"US dollars for a million tokens.", dollars()},
	}, "input", "output"))
	define[run.MCPServer](b, "mcp_server", mapping[run.MCPServer](b, keys{
		"command": {about: "A shell line, or a list of arguments. It speaks the Model Context Protocol on stdin and stdout."},
	}, "command"))
	define[config.Agent](b, "agent", mapping[config.Agent](b, withAccess("What it is confined to. Default: workspace, and full for kind command.", keys{
		"kind":          {"Default: the agent's name, if that is a kind other than command.", oneOf(config.AgentKinds()...)},
		"binary":        {about: "The CLI on the terminal, logged in there. Default: " + config.InWords(agentBinaries(), "or") + "."},
		"command":       {about: "For the kinds command and acp: a shell line, or a list of arguments."},
		"mcp":           {about: "The MCP servers that the CLI starts, by name."},
		"args":          {about: "Further arguments for the CLI."},
		"model":         {about: "A full name, or a short one from models. Default: the CLI's own."},
		"effort":        {"Such as high. Default: the CLI's own.", word},
		"models":        {about: "Short names for models."},
		"tier_defaults": {config.InWords(agentsWithTiers(), "or") + "'s service tier for each model.", byName(word)},
		"prices":        {about: "By a model's short or full name, or default, for a CLI that reports no cost."},
	})))
}
