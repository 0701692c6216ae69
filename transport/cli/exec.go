package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// executed is the JSON of `resource exec`.
type executed struct {
	ExitCode    int    `json:"exit_code"`
	TimedOut    bool   `json:"timed_out"`
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	ContainerID string `json:"container_id"`
	Image       string `json:"image"`
	// Error repeats the error message that is printed on stderr.
	Error string `json:"error"`
}

func (a *app) execCommand() *cobra.Command {
	var request api.Exec
	cmd := a.command("exec NAME COMMAND...", "Run a command in a resource's container, which is started if need be",
		"agentsctl resource exec local/api -- go version\nagentsctl resource exec local/api --timeout 20m -- sh -c 'make test | tail'",
		func(ctx context.Context, args []string) error {
			request.Intent, request.Command, request.Env = newIntent(args[0]), args[1:], a.environment()
			return a.exec(ctx, request)
		})
	cmd.Long = cmd.Short + ".\n\nPut `--` before the command. It gets no input. Ctrl-C ends it; the container goes on running."
	cmd.Flags().DurationVar(&request.Timeout, "timeout", 0, "end it after `TIME`, not after containers.exec_timeout")
	cmd.Flags().StringVar(&request.Session, "session", "", "if this starts the container, it belongs to the session `NAME`")
	return cmd
}

func (a *app) exec(ctx context.Context, request api.Exec) error {
	var stdout, stderr strings.Builder
	out, errOut := io.Writer(&stdout), io.Writer(&stderr)
	if !a.json {
		out, errOut = readable.PassThrough(a.stdout), readable.PassThrough(a.stderr)
	}
	var reply api.Executed
	for told := ""; !reply.Done; {
		var err error
		request.Stop = ctx.Err() != nil
		if reply, err = call(context.WithoutCancel(ctx), a, api.ExecInResource, request); err != nil {
			return err
		}
		a.sayWaiting(&told, reply.Waiting)
		_, _ = errOut.Write(reply.Stderr)
		if _, err := out.Write(reply.Stdout); err != nil {
			return err
		}
		request.Stdout, request.Stderr = request.Stdout+int64(len(reply.Stdout)), request.Stderr+int64(len(reply.Stderr))
	}
	if request.Stop {
		return ctx.Err()
	}
	exit := *reply.Exit
	result := executed{exit.Code, exit.Stopped == run.ByDeadline, stdout.String(), stderr.String(), reply.ContainerID, reply.Image, describeExit(exit)}
	if err := show(a, result, func(io.Writer) {}); err != nil || result.Error == "" {
		return err
	}
	return fault.New(fault.Failed, "%s", result.Error)
}

// describeExit says why a command failed. It returns "" for a success.
func describeExit(exit run.Exit) string {
	switch {
	case exit.StartError != "":
		return "the command did not start: " + exit.StartError
	case exit.Stopped == run.ByDeadline:
		return fmt.Sprintf("the command timed out after %s, and was stopped; --timeout sets another limit", exit.Limit)
	case exit.LogError != "":
		return "the command failed: " + exit.LogError
	case exit.Stopped == run.ByContainer:
		return "the container stopped under the command"
	case exit.Code != 0 || exit.Stopped != "":
		return fmt.Sprintf("the command failed with exit code %d", exit.Code)
	}
	return ""
}
