package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) checkpointCommand() *cobra.Command {
	return group("checkpoint", "Take, compare and delete the saved states of a sandbox",
		a.command("list ID", "List a plan's or an issue's checkpoints, oldest first", "agentsctl checkpoint list k3v9",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ListCheckpoints, api.Ref{ID: args[0]}, writeCheckpoints)
			}),
		a.command("create ID", "Save a plan's sandbox, or an issue's workspace, as it is now", "agentsctl checkpoint create k3v9",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.CreateCheckpoint, newIntent(args[0]), writeTaken)
			}),
		a.checkpointDiffCommand(),
		a.command("delete ID CHECKPOINT", "Delete a checkpoint, and free the space that only it needs", "agentsctl checkpoint delete k3v9 c4", a.deleteCheckpoint),
	)
}

func (a *app) checkpointDiffCommand() *cobra.Command {
	var request api.DiffCheckpoints
	var form diffForm
	cmd := a.command("diff ID A [B]", "Show the changes from checkpoint A to B, or to the sandbox as it is",
		"agentsctl checkpoint diff k3v9 c1 c2\nagentsctl checkpoint diff k3v9 c2 --name-status",
		func(ctx context.Context, args []string) error {
			request.ID, request.From, request.Patch = args[0], args[1], !form.namesOnly
			if len(args) > 2 {
				request.To = args[2]
				if request.To == "" {
					return fault.New(fault.Invalid, "the second checkpoint's id is empty; leave it out to compare with the sandbox")
				}
			}
			if form.stat {
				return diffThrough(ctx, a, api.CompareCheckpoints, request.Ref, request, a.showStat)
			}
			return diffThrough(ctx, a, api.CompareCheckpoints, request.Ref, request, a.showComparison)
		})
	cmd.Flags().BoolVar(&request.IncludeGit, "include-git", false, "also show the changes within .git")
	return form.addFlags(cmd)
}

func (a *app) deleteCheckpoint(ctx context.Context, args []string) error {
	request := api.DeleteCheckpoint{Intent: newIntent(args[0]), Checkpoint: args[1]}
	record, err := call(ctx, a, api.PreviewDropCheckpoint, request)
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, "This deletes "+describeCheckpoint(record)+" for good."); err != nil {
		return err
	}
	deleted, err := call(ctx, a, api.DropCheckpoint, request)
	if err != nil {
		return err
	}
	return a.showDeletion("deleted checkpoint", record.ID, deleted)
}

// describeCheckpoint gives a checkpoint's kind, step and age.
func describeCheckpoint(r checkpoint.Record) string {
	step := "before the first step"
	switch {
	case r.Workspace != "" && r.Step < 0:
		step = "before the first round"
	case r.Workspace != "":
		step = "after run " + r.StepName
	case (r.Kind == checkpoint.Failure || r.Kind == checkpoint.Try) && r.Step >= 0:
		step = fmt.Sprintf("of step %d, %s", r.Step+1, r.StepName)
	case r.Step >= 0:
		step = fmt.Sprintf("after step %d, %s", r.Step+1, r.StepName)
	}
	return fmt.Sprintf("checkpoint %s (%s, %s; taken %s)", r.ID, r.Kind, step, age(r))
}

func age(r checkpoint.Record) string {
	if ago := humanize.Time(r.CreatedAt); ago != "now" {
		return ago
	}
	return "a moment ago"
}

func writeTaken(w io.Writer, r checkpoint.Record) {
	fmt.Fprintf(w, "took checkpoint %s: %s, %s\n", r.ID, plan.Count(int(r.Files), "file"), humanize.Bytes(uint64(r.Bytes)))
	if len(r.Skipped) > 0 {
		fmt.Fprintf(w, "It skipped sockets, pipes or devices:%s\n", checkpoint.List(r.Skipped))
	}
}

func writeCheckpoints(w io.Writer, records []checkpoint.Record) {
	if len(records) == 0 {
		fmt.Fprintln(w, "It has no checkpoints.")
		return
	}
	rows := [][]string{{"ID", "KIND", "STEP", "FILES", "SIZE", "CREATED"}}
	for _, r := range records {
		rows = append(rows, []string{
			r.ID, string(r.Kind), cmp.Or(r.StepName, "-"),
			humanize.Comma(r.Files), humanize.Bytes(uint64(r.Bytes)), humanize.Time(r.CreatedAt),
		})
	}
	table(w, rows)
}
