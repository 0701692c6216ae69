package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

func newIntent(id string) api.Intent { return api.Intent{Ref: api.Ref{ID: id}, Request: newID()} }

// callUntilDone repeats a request until the reply says that it is done. Ctrl-C stops the waiting, but not the operation.
func callUntilDone[Request any, Reply interface{ Standing() api.Pending }](ctx context.Context, a *app, route api.Route[Request, Reply], request Request) (Reply, error) {
	for told := ""; ; {
		reply, err := call(ctx, a, route, request)
		if ctx.Err() != nil && err != nil {
			return reply, interrupted{errors.New("interrupted; if it had begun, the controller finishes it. See `agentsctl plan list`, `issue list` or `resource list`")}
		}
		if err != nil || reply.Standing().Done {
			return reply, err
		}
		a.sayWaiting(&told, reply.Standing().Waiting)
	}
}

// sayWaiting prints what a command is waiting for, unless that is the same as *told, the reason that was last printed.
func (a *app) sayWaiting(told *string, waiting string) {
	if waiting != *told && waiting != "" {
		*told = waiting
		a.tell("waiting:", waiting)
	}
}

// deletion is the JSON of a command that deletes.
type deletion struct {
	ID      string `json:"id"`
	Deleted bool   `json:"deleted"`
	Warning string `json:"warning"`
}

func (a *app) showDeletion(done, id string, deleted api.Deleted) error {
	if deleted.Warning != "" {
		a.tell("warning:", deleted.Warning)
	}
	return show(a, deletion{id, true, deleted.Warning}, func(w io.Writer) { fmt.Fprintf(w, "%s %s\n", done, id) })
}

func (a *app) deleteCommand() *cobra.Command {
	var request api.Delete
	cmd := a.command("delete ID", "Remove a plan with its sandbox, checkpoints and logs", "agentsctl plan delete k3v9",
		func(ctx context.Context, args []string) error {
			p, err := call(ctx, a, api.PreviewDelete, api.Ref{ID: args[0]})
			if err != nil {
				return err
			}
			what := fmt.Sprintf("This deletes plan %s (%s, %s) for good, with its sandbox, checkpoints and logs.", p.ID, p.Name, readable.State(p))
			if request.RecordsOnly {
				what = fmt.Sprintf("This forgets plan %s (%s, %s) for good. Its files stay on %s.", p.ID, p.Name, readable.State(p), p.Terminal)
			}
			if p.State != plan.Applied && p.Sandbox != "" {
				what += "\nIts work has not been applied."
			}
			if err := a.confirm(ctx, what); err != nil {
				return err
			}
			if err := a.withdrawApply(ctx, api.Ref{ID: p.ID}); err != nil {
				return err
			}
			request.Intent = newIntent(p.ID)
			deleted, err := callUntilDone(ctx, a, api.DeletePlan, request)
			if err != nil {
				return err
			}
			return a.showDeletion("deleted plan", p.ID, deleted)
		})
	cmd.Flags().BoolVar(&request.RecordsOnly, "records-only", false, "leave its files on the terminal, as when that is gone")
	return cmd
}
