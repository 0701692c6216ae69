package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

func (a *app) doCommand() *cobra.Command {
	var task plan.Task
	var flags draftFlags
	cmd := a.command("do PROMPT|-", "Have an agent do one thing, in a copy of this directory",
		`agentsctl do "fix the flaky test" --verify "go test ./..."`+"\n"+
			`agentsctl do "update the changelog" --agent claude-code --apply`+"\nagentsctl do - --terminal build1 < task.md",
		func(ctx context.Context, args []string) error { return a.do(ctx, args[0], task, &flags) })
	cmd.Long = cmd.Short + ".\n\nIt makes an ordinary plan of one step. While the check fails, the agent is told why, and goes on from its own work.\n" +
		"Your files change only when you apply the result."
	cmd.Flags().StringVar(&task.Verify, "verify", "", "the `SCRIPT` that has to succeed")
	cmd.Flags().StringVar(&task.Agent, "agent", "", "the agent `NAME`; by default, one that is installed")
	cmd.Flags().IntVar(&task.Retries, "retries", plan.TaskRetries, "make up to `N` further tries")
	cmd.Flags().StringVar(&task.Source, "source", "", "work on a copy of `SOURCE`, a directory or a git URL; by default, this directory")
	cmd.Flags().StringVar(&flags.terminal, "terminal", "", "run on the terminal `NAME`")
	flags.addRunFlags(cmd)
	return cmd
}

func (a *app) do(ctx context.Context, prompt string, task plan.Task, flags *draftFlags) (err error) {
	draft := plan.Draft{Terminal: flags.terminal}
	if draft.Dir, err = os.Getwd(); err != nil {
		return err
	}
	if task.Prompt, err = readPrompt(prompt); err != nil {
		return err
	}
	if err := checkTask(task, draft.Dir); err != nil {
		return err
	}
	if top := enclosingRepository(draft.Dir); top != "" && task.Source == "" {
		fmt.Fprintf(a.stderr, "note: the agent gets only this directory, without git; to give it the whole repository, run this in %s\n", readable.Text(top))
	}
	task.Source = cmp.Or(task.Source, ".")
	if task.Agent == "" {
		if task.Agent, err = a.chooseAgent(ctx, flags.terminal); err != nil {
			return err
		}
	}
	draft.File = task.File()
	p, err := a.createFrom(ctx, draft, flags)
	if fault.Is(err, fault.Invalid) { // Nobody has seen the file, so its line is no help.
		return fault.New(fault.Invalid, "%s", strings.ReplaceAll(fault.From(err).Message, draft.File.Name+":1: ", ""))
	}
	if err != nil {
		return err
	}
	a.applies, a.sumsUp = flags.apply, true
	return a.drive(ctx, api.StartPlan, api.Drive{Ref: api.Ref{ID: p.ID}}, flags.detach)
}

// readPrompt reads at most one byte past the limit, which is enough to refuse a prompt that is too long.
func readPrompt(argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, run.MaxPrompt+1))
	return string(text), err
}

func checkTask(task plan.Task, dir string) error {
	switch {
	case strings.TrimSpace(task.Prompt) == "":
		return fault.New(fault.Invalid, `the prompt is empty; say what to do, as in: agentsctl do "fix the flaky test"`)
	case task.Retries < 0 || task.Retries > plan.MaxRetries:
		return fault.New(fault.Invalid, "--retries takes a number from 0 to %d", plan.MaxRetries)
	case task.Source == "" && holdsHome(dir):
		return fault.New(fault.Invalid, "this would give the agent a copy of all of %s, with your keys; go to the project's directory, or name that with --source", dir)
	}
	return nil
}

// holdsHome reports whether a directory is the user's home, or one that it lies in.
func holdsHome(dir string) bool {
	home, _ := os.UserHomeDir() // Without a home there is nothing to protect.
	here, err := os.Stat(dir)
	for ; err == nil && home != ""; home = filepath.Dir(home) {
		if info, err := os.Stat(home); err == nil && os.SameFile(info, here) {
			return true
		}
		if home == filepath.Dir(home) {
			break
		}
	}
	return false
}

// enclosingRepository returns the top of the git repository that a directory is only a part of; empty if there is none.
func enclosingRepository(dir string) string {
	for top := dir; top != filepath.Dir(top) && !holdsHome(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err != nil {
			continue
		}
		if top == dir {
			break
		}
		return top
	}
	return ""
}

// chooseAgent takes the first agent that is installed on a terminal, and says so if there was a choice.
func (a *app) chooseAgent(ctx context.Context, terminal string) (string, error) {
	if terminal == "" && a.context != "" {
		return "", fault.New(fault.Invalid, "a cluster has no terminal `local`; add --terminal. `agentsctl terminal list` shows them")
	}
	terminal = cmp.Or(terminal, config.Local)
	agents, err := call(ctx, a, api.FindAgents, api.Check{Terminal: terminal, Env: a.environment()})
	switch {
	case err != nil:
		return "", err
	case len(agents) == 0:
		return "", fault.New(fault.Refused, "no agent is installed on %s; install Codex or Claude Code there, or name one of the config's with --agent", terminal)
	case len(agents) > 1:
		fmt.Fprintf(a.stderr, "note: using %s; --agent chooses another, such as %s\n", agents[0], agents[1])
	}
	return agents[0], nil
}

// sumUp prints what ends a `do`: the agent's message, and the files that it has changed.
func (a *app) sumUp(ctx context.Context, p api.Plan) {
	if message := lastMessage(p); message != "" && p.Needs != plan.NeedsAnswer {
		fmt.Fprintf(a.stdout, "\n%s\n\n", readable.Text(message))
	}
	if p.Sandbox == "" || ctx.Err() != nil {
		return
	}
	a.showChanges(ctx, p.ID)
}

// showChanges prints a diffstat. It only warns if it cannot, since the plan's own result still has to be told.
func (a *app) showChanges(ctx context.Context, id string) {
	err := a.printDiffstat(ctx, id, diffOptions{})
	if fault.Is(err, fault.NotFound) { // The diff was lost with the connection, as at a change of leader.
		err = a.printDiffstat(ctx, id, diffOptions{})
	}
	if err != nil {
		fmt.Fprintln(a.stderr, "warning: its changes cannot be shown:", readable.Text(err.Error()))
	}
}
