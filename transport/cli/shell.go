package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

const (
	// maxShellInput bounds what one request takes from stdin.
	maxShellInput = 32 << 10
	// hangUpTime is how long an interrupted command waits for its shell to end.
	hangUpTime = 15 * time.Second
)

// exitedWith is the exit code of a person's own command, which has said all that there is to say.
type exitedWith int

func (code exitedWith) Error() string { return fmt.Sprint("exit code ", int(code)) }

// shellEnded is the JSON of `plan shell`.
type shellEnded struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

func (a *app) shellCommand() *cobra.Command {
	var request api.OpenShell
	cmd := a.command("shell ID [COMMAND]...", "Open a shell in a plan's sandbox, or run a command there",
		"agentsctl plan shell k3v9\nagentsctl plan shell k3v9 -- go test ./...\nagentsctl plan shell k3v9 -- git apply < fix.patch",
		func(ctx context.Context, args []string) error {
			request.Intent, request.Command, request.Env = newIntent(args[0]), args[1:], a.environment()
			return a.shell(ctx, request)
		})
	cmd.Long = cmd.Short + ".\n\nPut `--` before the command. It runs on the plan's terminal, in its container if it has one, with its variables\n" +
		"and secrets. It is confined if any step is. The exit code is the command's. A resume keeps what you change."
	cmd.Flags().StringVar(&request.Agent, "agent", "", "have the variables, secrets, permissions and thread of the plan's agent `NAME`")
	cmd.Flags().BoolVar(&request.Unconfined, "unconfined", false, "do not confine it; what a confined step left, such as a git hook, then runs with all your rights")
	return cmd
}

func (a *app) shell(ctx context.Context, request api.OpenShell) error {
	stdin := int(os.Stdin.Fd())
	hasTTY := !a.json && term.IsTerminal(stdin) && term.IsTerminal(int(a.stdout.Fd()))
	if hasTTY {
		request.Window, request.Term = windowOf(stdin), os.Getenv("TERM")
	}
	// Catch SIGPIPE too, so that the shell is ended when nobody reads its output.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGTERM, syscall.SIGPIPE)
	defer stop()
	opened, err := a.openShell(ctx, request)
	if err != nil {
		return err
	}
	if opened.Warning != "" {
		fmt.Fprintln(a.stderr, "warning:", readable.Text(opened.Warning))
	}
	if opened.Confined && hasTTY {
		fmt.Fprintln(a.stderr, "note: this is confined, as the plan's steps are; --unconfined lifts that")
	}
	var stdout, stderr strings.Builder
	out, errOut := readable.PassThrough(a.stdout), readable.PassThrough(a.stderr)
	if a.json {
		out, errOut = &stdout, &stderr
	}
	if hasTTY {
		out = a.stdout
		before, err := term.MakeRaw(stdin)
		if err != nil {
			a.hangUp(ctx, opened.Shell, 0)
			return err
		}
		defer term.Restore(stdin, before) //nolint:errcheck // It fails only for a TTY that has gone.
	}
	code, err := a.attend(ctx, opened.Shell, request.Window, out, errOut)
	if err == nil && a.json {
		err = show(a, shellEnded{code, stdout.String(), stderr.String()}, nil)
	}
	if err == nil && code != 0 {
		return exitedWith(code)
	}
	return err
}

// openShell lets each request finish, so that Ctrl-C leaves no shell that nobody knows of.
func (a *app) openShell(ctx context.Context, request api.OpenShell) (opened api.ShellOpened, err error) {
	for told := ""; ctx.Err() == nil; a.sayWaiting(&told, opened.Waiting) {
		if opened, err = call(context.WithoutCancel(ctx), a, api.OpenPlanShell, request); err != nil || opened.Done {
			return opened, err
		}
	}
	return opened, ctx.Err()
}

// windowOf never returns zero, which would mean no TTY.
func windowOf(tty int) run.Window {
	columns, rows, err := term.GetSize(tty)
	if err != nil || rows == 0 || columns == 0 {
		return run.Window{Rows: 24, Columns: 80}
	}
	return run.Window{Rows: uint16(rows), Columns: uint16(columns)}
}

// attend carries a shell's streams until it ends, and returns its exit code.
func (a *app) attend(ctx context.Context, shell api.Shell, window run.Window, out, errOut io.Writer) (int, error) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		if err := a.sendInput(ctx, shell); err != nil { // The command must not go on as if it had all of its input.
			end(err)
		}
	}()
	go a.sendSigns(ctx, shell, window)
	for after := 0; ; {
		output, err := call(ctx, a, api.ReadPlanShell, api.ReadShell{Shell: shell, After: after})
		if err == nil {
			after = output.Number
			_, _ = errOut.Write(output.Stderr)
			_, err = out.Write(output.Stdout)
		}
		if err != nil {
			a.hangUp(ctx, shell, after)
			if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
				return 0, cause
			}
			return 0, err
		}
		if output.Ended {
			return output.ExitCode, nil
		}
	}
}

func (a *app) sendInput(ctx context.Context, shell api.Shell) error {
	data := make([]byte, maxShellInput)
	for number := 1; ; number++ {
		n, err := os.Stdin.Read(data)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, syscall.EBADF) { // nohup gives a stdin that cannot be read.
			return err
		}
		input := run.ShellInput{Number: number, Data: data[:n], End: err != nil}
		for taken := false; !taken; {
			if taken, err = call(ctx, a, api.WritePlanShell, api.WriteShell{Shell: shell, ShellInput: input}); err != nil {
				return err
			}
		}
		if input.End {
			return nil
		}
	}
}

// sendSigns tells a shell of each new size of its window, if it has one, and that its client is still there. It ignores errors, since
// the next read reports them.
func (a *app) sendSigns(ctx context.Context, shell api.Shell, window run.Window) {
	resized := make(chan os.Signal, 1)
	if window != (run.Window{}) {
		resized <- syscall.SIGWINCH // The size may have changed while the shell was being opened.
		signal.Notify(resized, syscall.SIGWINCH)
		defer signal.Stop(resized)
	}
	for pulse := time.Tick(run.ShellPulse); ; {
		var input run.ShellInput
		select {
		case <-ctx.Done():
			return
		case <-resized:
			input.Window = windowOf(int(os.Stdin.Fd()))
		case <-pulse:
		}
		_, _ = call(ctx, a, api.WritePlanShell, api.WriteShell{Shell: shell, ShellInput: input})
	}
}

// hangUp ends a shell, and waits for that. If it fails, the shell soon ends by itself.
func (a *app) hangUp(ctx context.Context, shell api.Shell, after int) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangUpTime)
	defer cancel()
	_, err := call(ctx, a, api.WritePlanShell, api.WriteShell{Shell: shell, ShellInput: run.ShellInput{HangUp: true}})
	for output := (run.ShellOutput{Number: after}); err == nil && !output.Ended; {
		output, err = call(ctx, a, api.ReadPlanShell, api.ReadShell{Shell: shell, After: output.Number})
	}
}

// writeThreads gives the commands that open a plan's threads.
func writeThreads(w io.Writer, p api.Plan) {
	for _, thread := range p.Threads {
		fmt.Fprintf(w, "\nTo talk to %s yourself, on its thread:\n  %s\n", thread.Agent, thread.Command)
	}
}
