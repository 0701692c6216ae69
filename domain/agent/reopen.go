package agent

import (
	"slices"

	"agentsctl/domain/run"
)

// reopenWith returns a Driver's Reopen, for a CLI that takes a thread's id after this word, and a model after --model.
func reopenWith(word string) func(run.Command) []string {
	return func(c run.Command) []string {
		args := []string{word, c.Thread}
		if c.Model != "" {
			args = append(args, "--model", c.Model)
		}
		return args
	}
}

// ByHand returns a person's command line and its variables, for where something else confines it. If it starts the agent's
// CLI, that gets what turns its own sandbox off.
func ByHand(c run.Command, argv []string) (_, env []string) {
	needs, n := For(c.Kind).Confinement, len(c.Program)
	if n > 0 && len(argv) >= n && slices.Equal(argv[:n], c.Program) {
		argv = slices.Concat(argv[:n], needs.Args, needs.ByHandArgs, argv[n:])
	}
	return argv, slices.Concat(needs.Env, c.Env)
}
