package runner

import (
	"fmt"

	"agentsctl/domain/agent"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/shim"
)

// meteringOf returns how a shim is to follow a run, without the place of its journal. It is nil for a command that has no driver.
func meteringOf(launch Launch) *shim.Metering {
	command := launch.Command
	if !agent.For(command.Kind).Exists() {
		return nil
	}
	return &shim.Metering{Kind: command.Kind, Allowance: command.Allowance, Price: launch.Run.Price, Earlier: command.Earlier}
}

// metering is meteringOf for a run in the container. inner is the run's command, whose variables may move the journal.
func (e containerAccess) metering(launch Launch, inner devcontainer.Command) *shim.Metering {
	metering, driver := meteringOf(launch), agent.For(launch.Command.Kind)
	if driver.Journal == nil {
		return metering
	}
	home := driver.JournalHome()
	script := fmt.Sprintf(`cd "${%s:-$HOME/%s}" && grep -h -F -e "$1" %s`, home.Variable, home.Default, fmt.Sprintf(home.ThreadFile, `"$2"`))
	inner.Argv = []string{"/bin/sh", "-c", script, "agentsctl", driver.Journal.Mark}
	inner.Stdin = false
	client := e.engine.Client(e.Container, inner)
	metering.Printer = &shim.Printer{Argv: client.Argv, Env: client.Env}
	return metering
}
