package runner

import (
	"context"
	"slices"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/process"
)

const sandboxTrialLimit = 20 * time.Second

// sandboxTrial returns the command line that tries a CLI's own sandbox; nil if the run does not use that, or there is no such command.
func sandboxTrial(command run.Command) []string {
	args := agent.For(command.Kind).TrySandbox
	if args == nil || !command.Permissions.Confined() {
		return nil
	}
	return slices.Concat(command.Program, args)
}

// trySandbox returns why a run must not start, if the trial shows that its CLI's sandbox cannot. The run itself reports any other failure.
func (s *Service) trySandbox(argv, env []string, dir string) (refusal string) {
	ctx, cancel := context.WithTimeout(s.ctx, sandboxTrialLimit)
	defer cancel()
	trial := process.Command(ctx, env, dir, argv)
	trial.WaitDelay = time.Second
	output, err := trial.CombinedOutput()
	if err == nil {
		return ""
	}
	return agent.SandboxRefusal(string(output))
}
