package run

import (
	"slices"
	"strings"
)

// MCPServer is a program that gives an agent tools, by the Model Context Protocol on its stdin and stdout. The agent's CLI starts it.
type MCPServer struct {
	Command []string `json:"command"`
}

// IsShellLine reports whether a command was written as a line, and not as a list of arguments.
func IsShellLine(command []string) bool {
	return len(command) == 3 && command[0] == "/bin/sh" && command[1] == "-c"
}

// WithMCPCommands returns the command with the command of each of its servers changed.
func (c Command) WithMCPCommands(change func(command []string) []string) Command {
	servers := map[string]MCPServer{}
	for name, server := range c.MCP {
		servers[name] = MCPServer{change(server.Command)}
	}
	c.MCP = servers
	return c
}

// Variables names the command's own variables and secrets. Most CLIs keep these from an MCP server unless they are named.
func (c Command) Variables() []string {
	names := slices.Clone(c.Secrets)
	for _, pair := range c.Env {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	return union(names, nil)
}
