// Package agent builds the command line of any kind of agent, and reads its logs in bounded memory. Everything that is specific
// to one CLI is in that CLI's driver in domain/agent.
package agent

import (
	"runtime"
	"slices"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/script"
)

// Argv returns the command line of an agent that works in dir and reads its prompt from stdin.
func Argv(command run.Command, dir string) []string {
	argv := slices.Clone(command.Program)
	if driver := drivers.For(command.Kind); driver.Exists() {
		return append(argv, driver.Args(command, dir)...)
	}
	if runtime.GOOS == "windows" { // On Windows the shim chooses the shell.
		return argv
	}
	return script.ForAgent(argv)
}
