package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"agentsctl/domain/container"
	"agentsctl/domain/identity"
	"agentsctl/transport/readable"
)

// completionTime is the longest that a press of Tab waits for a controller.
const completionTime = time.Second

var shellExamples = map[string]string{
	"bash":       "source <(agentsctl completion bash)   # in ~/.bashrc; needs the package bash-completion",
	"zsh":        "source <(agentsctl completion zsh)   # in ~/.zshrc, after compinit",
	"fish":       "agentsctl completion fish > ~/.config/fish/completions/agentsctl.fish",
	"powershell": "agentsctl completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds the `completion` command, and sets up completion for the arguments and flags of every other command.
func (a *app) addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	cmd, _, _ := root.Find([]string{"completion"}) // It was just added.
	var all []string
	for _, shell := range cmd.Commands() {
		shell.Short, shell.Long, shell.Example = "Print the completion script for "+shell.Name(), "", examples(shellExamples[shell.Name()])
		all = append(all, shell.Example)
	}
	cmd.Short, cmd.Example = "Print a shell's completion script", strings.Join(all, "\n")
	cmd.Long = cmd.Short + ".\n\nIds and names come from a controller that is running. Completion never starts one."
	cmd.Args = nil
	cmd.RunE = helpOrSuggest
	cmd.SuggestionsMinimumDistance = 2
	a.complete(root)
}

func (a *app) complete(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completerOfArgument(cmd, len(args))(cmd, args, typed)
		}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if takesValue := flag.NoOptDefVal == ""; takesValue {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, a.completerOfFlag(cmd, flag.Name)) // The flag exists, and has no completer yet.
		}
	})
	for _, child := range cmd.Commands() {
		a.complete(child)
	}
}

// completerOfArgument chooses a completer by the argument's name in the usage line.
func (a *app) completerOfArgument(cmd *cobra.Command, position int) cobra.CompletionFunc {
	names := strings.Fields(cmd.Use)[1:]
	if position >= len(names) {
		return cobra.NoFileCompletions
	}
	switch strings.Trim(names[position], "[]") {
	case "ID":
		if cmd.Parent().Name() == "plan" {
			return a.live(planChoices)
		}
		return a.live(planChoices, issueChoices)
	case "KEY":
		return a.live(issueChoices)
	case "CHECKPOINT", "A", "B":
		return a.live(checkpointChoices)
	case "NAME":
		return a.completerOfName(cmd)
	case "TYPE":
		return oneOf(container.Checkout, container.Devcontainer, container.Existing)
	case "FILE", "FILE|-":
		return anyFile
	case "DIR":
		return anyDirectory
	}
	return cobra.NoFileCompletions
}

func (a *app) completerOfName(cmd *cobra.Command) cobra.CompletionFunc {
	if cmd.Name() == "credential" {
		return a.live(credentialChoices)
	}
	names, known := map[string]source{
		"terminal": terminalChoices, "project": projectChoices, "resource": resourceChoices, "session": sessionChoices, "cluster": a.nodeChoices,
	}[cmd.Parent().Name()]
	if isNew := cmd.Name() == "add"; isNew || !known {
		return cobra.NoFileCompletions
	}
	return a.live(names)
}

func (a *app) completerOfFlag(cmd *cobra.Command, name string) cobra.CompletionFunc {
	switch name {
	case "terminal":
		return a.live(terminalChoices)
	case "session":
		return a.live(sessionChoices)
	case "project":
		return a.live(projectChoices)
	case "agent":
		return a.live(agentChoices)
	case "before":
		return a.live(stepChoices)
	case "source":
		return anyDirectory
	case "role":
		return oneOf(identity.Admin, identity.Viewer)
	case "to":
		if cmd.Name() == "move" {
			return a.live(terminalChoices)
		}
		return anyDirectory
	case "file", "config", "context", "out", "location", "path":
		return anyFile
	}
	return cobra.NoFileCompletions
}

var (
	anyFile      = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	anyDirectory = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
)

func oneOf[Word ~string](words ...Word) cobra.CompletionFunc {
	var completions []cobra.Completion
	for _, word := range words {
		completions = append(completions, string(word))
	}
	return cobra.FixedCompletions(completions, cobra.ShellCompDirectiveNoFileComp)
}

// live returns a completer that asks a running controller. After a failure it offers nothing, since the command itself will say
// what is wrong.
func (a *app) live(sources ...source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (completions []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		client, err := a.passiveClient()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		for _, source := range sources {
			for _, c := range source(ctx, client, args) {
				if strings.HasPrefix(c.word, typed) {
					completions = append(completions, cobra.CompletionWithDesc(c.word, strings.Join(strings.Fields(readable.Text(c.about)), " ")))
				}
			}
		}
		return completions, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
