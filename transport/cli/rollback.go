package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) rollbackCommand() *cobra.Command {
	var request api.Rollback
	var paths []string
	var dryRun bool
	cmd := a.command("rollback ID [CHECKPOINT]", "Take a plan's sandbox and position back to a checkpoint",
		"agentsctl plan rollback k3v9 --before fix\nagentsctl plan rollback k3v9 c2 --dry-run\nagentsctl plan rollback k3v9 c1 --path go.mod --path docs",
		func(ctx context.Context, args []string) error {
			request.Intent = newIntent(args[0])
			if len(args) > 1 {
				request.Checkpoint = args[1]
			}
			if (request.Checkpoint == "") == (request.Before == "") {
				return fault.New(fault.Invalid, "give either a checkpoint or --before STEP; `agentsctl checkpoint list %s` shows both", args[0])
			}
			for _, path := range paths {
				request.Paths = append(request.Paths, checkpoint.Path(path))
			}
			if dryRun {
				return query(ctx, a, api.PreviewRollback, request, writeRollbackPreview)
			}
			return a.rollBack(ctx, request)
		})
	cmd.Long = cmd.Short + ".\n\nA running step is stopped, and the plan is left paused. The sandbox is saved first, so a rollback can itself be undone."
	cmd.Flags().StringVar(&request.Before, "before", "", "go back to just before `STEP`: its name, or its number from 1")
	cmd.Flags().StringArrayVar(&paths, "path", nil, "restore only `PATH`, and leave the plan's position alone; may be repeated")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list every change, and make none")
	return cmd
}

func (a *app) rollBack(ctx context.Context, request api.Rollback) error {
	if !a.yes || len(request.Paths) > 0 { // Preview even with --yes, so that a mistyped path does not stop a running step.
		preview, err := call(ctx, a, api.PreviewRollback, request)
		if err != nil {
			return err
		}
		if err := a.confirm(ctx, describeRollback(preview)); err != nil {
			return err
		}
		request.Checkpoint, request.Before = preview.CheckpointID, ""
	}
	reply, err := callUntilDone(ctx, a, api.RollbackPlan, request)
	if err != nil {
		return err
	}
	id, _, _ := strings.Cut(reply.CheckpointID, "-")
	return show(a, reply.RolledBack, func(w io.Writer) {
		writeRolledBack(w, reply.RolledBack, "plan rollback "+id)
		if reply.Warning != "" {
			fmt.Fprintf(w, "Note: %s. To build on it instead, take a checkpoint and roll back to that.\n", reply.Warning)
		}
		if len(request.Paths) == 0 {
			fmt.Fprintln(w, plan.ToGoOn(id))
		}
	})
}

// writeRolledBack prints the result of a rollback. command is the command line, without the checkpoint, that would undo it.
func writeRolledBack(w io.Writer, r api.RolledBack, command string) {
	fmt.Fprintf(w, "rolled back to %s: %s restored, %d removed\n", r.CheckpointID, plan.Count(len(r.Restored), "path"), len(r.Removed))
	if len(r.DiscardedSteps) > 0 {
		fmt.Fprintln(w, "discarded steps:", plan.NameSome(r.DiscardedSteps))
	}
	if len(r.Kept) > 0 {
		fmt.Fprintf(w, "left alone, because something changed them meanwhile:%s\n", checkpoint.List(r.Kept))
	}
	fmt.Fprintf(w, "To undo this: agentsctl %s %s\n", command, r.UndoCheckpointID)
}

func describeRollback(p api.RollbackPreview) string {
	lines := []string{
		"This rolls back to " + describeCheckpoint(p.Checkpoint) + ".",
		fmt.Sprintf("It restores %s and removes %d.", plan.Count(len(p.Restored), "path"), len(p.Removed)),
	}
	if p.Stops != "" {
		lines = append(lines, "It stops "+p.Stops+", which is running.")
	}
	if len(p.DiscardedSteps) > 0 {
		lines = append(lines, "It discards these steps: "+plan.NameSome(p.DiscardedSteps))
	}
	return strings.Join(lines, "\n")
}

func writeRollbackPreview(w io.Writer, p api.RollbackPreview) {
	for _, path := range p.Restored {
		fmt.Fprintln(w, "restore", path)
	}
	for _, path := range p.Removed {
		fmt.Fprintln(w, "remove ", path)
	}
	fmt.Fprintf(w, "%s\nNothing was changed: this was a dry run.\n", describeRollback(p))
}
