package agent

import (
	"strings"

	"agentsctl/domain/lazy"
)

// sandboxError matches the one line that a CLI's own sandbox prints if it cannot start.
var sandboxError = lazy.Regexp(`^(bwrap|sandbox-exec): [^\n]*\n?$`)

// SandboxRefusal returns why a run must not start, given the output of a TrySandbox that failed. It is empty if the sandbox was not the cause.
func SandboxRefusal(output string) string {
	for line := range strings.Lines(output) {
		if sandboxError().MatchString(line) {
			return sandboxFailure(line)
		}
	}
	return ""
}

func sandboxFailure(cause string) string {
	return "its own sandbox cannot start there, so it can run no command (" + brief(cause) + "). " +
		"Run it unconfined with `permissions: full` or, in a container, confined by that alone with `permissions: workspace`"
}
