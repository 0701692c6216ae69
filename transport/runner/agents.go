package runner

import (
	"slices"
	"strings"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/acp"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/shim"
)

// forCLI returns a command with the variables that its driver adds, and with the commands of its MCP servers as locate gives them.
func forCLI(command run.Command, locate func(server []string) []string) run.Command {
	dialect := agent.For(command.Kind).Dialect
	if dialect != nil {
		command.Env = slices.Concat(dialect.Env, command.Env)
	}
	return command.WithMCPCommands(locate)
}

// expandHomes leaves a shell line to the shell.
func expandHomes(command []string) []string {
	if run.IsShellLine(command) {
		return command
	}
	return mapEach(command, disk.ExpandHome)
}

// throughClient has the runner's ACP client run an order's command, if that is an agent which needs it. dir and env are as the agent
// sees them. For an agent in a container, the client stays on the host and speaks through the engine.
func (s *Service) throughClient(order shim.Order, command run.Command, dir string, env []string) shim.Order {
	dialect := agent.For(command.Kind).Dialect
	if dialect == nil {
		return order
	}
	own := command.Variables()
	serverEnv := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(own, name)
	})
	argv, added := acp.Command(s.self, dialect.Session(command, dir), order.Argv, serverEnv)
	order.Argv = argv
	order.Env = slices.Concat(order.Env, added)
	order.IsClient = true
	return order
}
