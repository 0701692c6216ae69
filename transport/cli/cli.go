// Package cli is the agentsctl command line. With --json a command prints one value
// on stdout, and whatever else it has to say on stderr.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// The exit codes, which scripts rely on.
const (
	exitFailed       = 1
	exitUsage        = 2
	exitNoController = 3
	exitWaits        = 4
	exitInterrupted  = 130
)

// Controllers is what the command line needs of the controller's own code.
type Controllers struct {
	// ServeLocal runs the local controller until ctx ends. If idleExit is set, the controller is an on-demand one, and exits
	// after being idle for that long.
	ServeLocal func(ctx context.Context, home api.Home, idleExit time.Duration) error
	// ServeMember runs one node of a cluster until ctx ends.
	ServeMember func(ctx context.Context, node identity.NodeFile) error
	// Recover rebuilds a quorum from a stopped node, if agree returns nil.
	Recover func(node identity.NodeFile, agree func(api.Survivor) error) (api.Survivor, error)
	// RecoverLocal does the same for the local controller, if its store is damaged.
	RecoverLocal func(home api.Home, agree func(api.Survivor) error) (api.Survivor, error)
	// IsBackup reports whether a file begins as a backup does.
	IsBackup func(io.Reader) bool
}

type app struct {
	Controllers
	stdout, stderr *os.File

	json, yes, stale bool
	context          string

	client *api.Client
	// ask, if it is set, is called to confirm an action, instead of prompting on the TTY.
	ask func(what string) error
	// applies says that the plan which is being followed is to be applied at its end.
	applies bool
	// sumsUp says that it is to end with its agent's message and its changes.
	sumsUp bool
	// running says that the command line was accepted. printed says that the command's result has been written to stdout.
	running, printed bool
}

// Main runs a command line and returns its exit code.
func Main(args []string, controllers Controllers) int {
	a := &app{Controllers: controllers, stdout: os.Stdout, stderr: os.Stderr}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.running {
		err = fault.New(fault.Invalid, "%v\nSee: %s --help", strings.TrimSpace(err.Error()), cmd.CommandPath())
	}
	return a.fail(err)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "agentsctl",
		Short: "Run coding agents on your machines: never twice, through restarts, with every step undoable",
		Example: `  agentsctl do "fix the flaky test" --verify "go test ./..."
  agentsctl init
  agentsctl run plan.yaml
  agentsctl plan list
  agentsctl plan resume k3v9`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON value on stdout")
	flags.BoolVarP(&a.yes, "yes", "y", false, "answer yes to any question")
	flags.StringVar(&a.context, "context", os.Getenv(contextVariable), "use the cluster that the context `FILE` names, not the local controller")
	flags.BoolVar(&a.stale, "stale", false, "let any node answer a read from its own copy, which may be behind")
	root.AddCommand(a.doCommand(), a.runCommand(), a.planCommand(), a.issueCommand(), a.projectCommand(), a.resourceCommand(), a.sessionCommand(),
		a.checkpointCommand(), a.logsCommand(), a.eventsCommand(), a.statusCommand(), a.uiCommand(),
		a.configCommand(), a.notifyCommand(), a.terminalCommand(), a.serverCommand(), a.clusterCommand(), a.versionCommand())
	root.AddCommand(a.initCommand())
	addHelp(root)
	a.addCompletion(root)
	return root
}

// command makes a command that has no subcommands. In use, the words after the command's name are its arguments. Those in
// brackets are optional.
func (a *app) command(use, short, example string, run func(ctx context.Context, args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	return &cobra.Command{
		Use: use, Short: short, Example: examples(example),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
				return fmt.Errorf("%s needs %s", cmd.CommandPath(), names[len(args)])
			}
			if len(args) > len(names) && !strings.HasSuffix(use, "...") {
				return fmt.Errorf("%s does not take %q", cmd.CommandPath(), args[len(names)])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd.Context(), args)
		},
	}
}

// group makes a command that only holds subcommands. Its examples are the first example of each subcommand.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var firsts []string
	for _, command := range commands {
		firsts = append(firsts, firstLine(command.Example))
	}
	cmd := &cobra.Command{Use: name, Short: short, Example: strings.Join(firsts, "\n"), SuggestionsMinimumDistance: 2, RunE: helpOrSuggest}
	cmd.AddCommand(commands...)
	return cmd
}

// helpOrSuggest is all that a group does. Cobra alone would let a mistyped command pass with exit code 0.
func helpOrSuggest(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("%s has no command %q; did you mean %q?", cmd.CommandPath(), args[0], near[0])
	}
	return fmt.Errorf("%s has no command %q", cmd.CommandPath(), args[0])
}

// interrupted is an error that follows from Ctrl-C.
type interrupted struct{ error }

// fail prints an error and returns its exit code. No other place chooses exit codes.
func (a *app) fail(err error) int {
	if code, ok := errors.AsType[exitedWith](err); ok {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		err = interrupted{errors.New("interrupted")}
	}
	flat := fault.From(err)
	a.tell("agentsctl:", flat.Message)
	if a.json && !a.printed {
		_ = show(a, flat, nil) // If this fails, the exit code still reports the error.
	}
	if _, ok := errors.AsType[interrupted](err); ok {
		return exitInterrupted
	}
	if _, ok := errors.AsType[waitsForPerson](err); ok {
		return exitWaits
	}
	switch flat.Code {
	case fault.Invalid:
		return exitUsage
	case fault.Unavailable:
		return exitNoController
	default:
		return exitFailed
	}
}

// show prints a command's result. With --json it prints value, and otherwise whatever text writes.
func show[T any](a *app, value T, text func(io.Writer)) error {
	a.printed = true
	var page strings.Builder
	if a.json {
		out := json.NewEncoder(&page)
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		if err := out.Encode(value); err != nil {
			return err
		}
		_, err := io.WriteString(a.stdout, readable.JSON(page.String()))
		return err
	}
	text(&page)
	_, err := io.WriteString(a.stdout, readable.Text(page.String()))
	a.remind(page.String())
	return err
}

// array prints a JSON array as its elements come.
type array[T any] struct {
	*app
	out io.Writer
}

func (a array[T]) add(element T) {
	separator := ","
	if !a.printed {
		separator, a.printed = "[", true
	}
	encoded, _ := json.Marshal(element) // Our own types always encode.
	fmt.Fprintf(a.out, "%s\n  %s", separator, readable.JSON(string(encoded)))
}

// end closes the array. If the command failed before the first element, end prints nothing, so that the error can be the JSON
// value.
func (a array[T]) end(err error) {
	switch {
	case a.printed:
		fmt.Fprintln(a.out, "\n]")
	case a.json && err == nil:
		fmt.Fprintln(a.out, "[]")
	}
}

// progress returns the file to which a command writes its progress.
func (a *app) progress() *os.File {
	if a.json {
		return a.stderr
	}
	return a.stdout
}

// confirm states what is about to happen, and returns nil if a person agrees.
func (a *app) confirm(ctx context.Context, what string) error {
	if a.yes {
		return nil
	}
	if a.ask != nil {
		return a.ask(what)
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return fault.New(fault.Invalid, "%s\nThere is no TTY to ask on; to go ahead, add --yes", what)
	}
	fmt.Fprintln(a.stderr, readable.Text(what))
	a.remind(what)
	line, err := a.readLine(ctx, "Go ahead? [y/N] ")
	if err == nil && !isYes(line) {
		return fault.New(fault.Refused, "nothing was changed")
	}
	return err
}

// readLine returns what a person types after a prompt. At the end of the input it is empty.
func (a *app) readLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(a.stderr, prompt)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case line := <-answer:
		return line, nil
	}
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
