package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// The CLIs make a server's name part of its tools' names, and Codex part of a dotted key.
var serverNamePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// readCommand reads a list of arguments, or a shell line.
func readCommand(v document.Value) []string {
	if !v.IsList() {
		return []string{"/bin/sh", "-c", v.NonBlankText()}
	}
	return document.List(v, document.Value.Text)
}

func readMCP(v document.Value) map[string]run.MCPServer {
	servers := map[string]run.MCPServer{}
	for _, entry := range v.Entries() {
		var server run.MCPServer
		entry.Value.Read(document.Fields{"command": func(v document.Value) { server.Command = readCommand(v) }})
		name := entry.Key.Text()
		switch {
		case !entry.Key.Valid():
		case !serverNamePattern.MatchString(name):
			entry.Key.Failf("%q cannot name an MCP server; use letters, digits, `_` and `-`", name)
		case len(server.Command) == 0 || server.Command[0] == "":
			entry.Key.Failf("the MCP server %s has nothing to run; add, say, `command: [docs-server, --stdio]`", name)
		}
		servers[name] = server
	}
	return servers
}

// hasCommand reports whether the agent's program is its `command`, and not a driver's binary.
func (a Agent) hasCommand() bool { return a.Kind == run.Custom || a.Kind == agent.ACP }

// conflict says which of an agent's settings its kind cannot take; empty if there is none.
func (a Agent) conflict() string {
	switch {
	case a.Kind == run.Custom && len(a.MCP) > 0:
		return "is of kind command, which has no way to take `mcp`; name the servers in its own `command`, or use `kind: acp` if it speaks that"
	case a.Kind == agent.ACP && a.Binary != "":
		return "is of kind acp, which has no `binary`; name its program in its `command`"
	case a.Kind == agent.ACP && len(a.Args) > 0 && run.IsShellLine(a.Command):
		return "has a shell line as its `command`, which would ignore `args`; put them in that line"
	case a.Kind != run.Custom && !agent.CountsTokens(a.Kind) && len(a.Prices) > 0:
		return "cannot be relied on to report its tokens, so `prices` would be of no use; remove them"
	}
	return ""
}

// unmetered returns the key of a cap that could never stop the agent, whatever its settings; empty if there is none.
func (c Caps) unmetered(a Agent) string {
	switch {
	case a.Kind == run.Custom: // A person's own program may use no model at all, and the cap still holds the project's other agents.
		return ""
	case (c.Tokens > 0 || c.Day.Tokens > 0) && !agent.CountsTokens(a.Kind):
		return "tokens"
	case c.OnCost() && !agent.CountsCost(a.Kind):
		return "cost"
	}
	return ""
}

// unmetered says why one of a project's caps could never stop one of its agents; empty if all can.
func (c *Config) unmetered(p Project) string {
	for _, account := range slices.Sorted(maps.Keys(p.Routes)) {
		name := p.Routes[account].Agent
		a, known := c.Agents[name]
		if known && p.Caps.unmetered(a) != "" {
			return fmt.Sprintf("%s cannot be relied on to report its %s, so a cap on `%[2]s` would never be reached; remove that cap, or use another agent",
				name, p.Caps.unmetered(a))
		}
	}
	return ""
}

// presetAdvice says how to add an agent that has a preset; empty for any other name.
func presetAdvice(name string) string {
	driver := agent.For(run.Kind(name))
	if driver.Dialect != nil && driver.Binary != "" {
		return fmt.Sprintf("to use %s, put `%s: {}` under `agents:` in the config, and run `agentsctl config apply -f FILE`", driver.Title, name)
	}
	return ""
}

func (c *Config) readKnownAgent(v document.Value) string {
	if _, err := c.Agent(v.Text()); err != nil && presetAdvice(v.Text()) != "" {
		v.Check(err)
		return v.Text()
	}
	return readKnown(v, "agent", c.Agents)
}

// AgentOverACP returns the name of an agent that speaks ACP; empty if there is none.
func (c Config) AgentOverACP() string {
	for _, name := range slices.Sorted(maps.Keys(c.Agents)) {
		if c.Agents[name].Driver().Dialect != nil {
			return name
		}
	}
	return ""
}
