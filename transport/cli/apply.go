package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

func (a *app) applyCommand() *cobra.Command {
	var request api.Apply
	var to string
	cmd := a.command("apply ID", "Copy a plan's changes to its source directory, or deliver them as a branch or a pull request",
		"agentsctl plan apply k3v9\nagentsctl plan apply k3v9 --partial --yes\nagentsctl plan apply k3v9 --branch upgrade-deps -m 'Upgrade the dependencies'\nagentsctl plan apply k3v9 --pr",
		func(ctx context.Context, args []string) error { return a.deliver(ctx, args[0], request, to) })
	cmd.Long = cmd.Short + ".\n\nIt is applied whole or not at all. A file that has also changed in the source is merged.\n" +
		"If the two changes conflict, nothing is written."
	cmd.Flags().BoolVar(&request.Partial, "partial", false, "apply a paused or errored plan, whose steps are not all complete")
	cmd.Flags().BoolVar(&request.IncludeIgnored, "include-ignored", false, "also apply the paths that git ignores")
	cmd.Flags().StringVar(&request.Branch, "branch", "", "commit to a new branch `NAME` of the source, and copy no file; for a git URL, push to it (default agents/ID)")
	cmd.Flags().StringVarP(&request.Message, "message", "m", "", "on a branch, commit what the steps left uncommitted with `MESSAGE`")
	cmd.Flags().StringVar(&to, "to", "", "apply to the directory `DIR` on this machine, not to the source")
	cmd.Flags().BoolVar(&request.Pull, "pr", false, "push the branch, and open a pull request at the plan's forge, or that of the project with its repository")
	cmd.MarkFlagsMutuallyExclusive("pr", "to")
	return cmd
}

// deliver applies a plan in whichever way was asked for, and says what came of it.
func (a *app) deliver(ctx context.Context, id string, request api.Apply, to string) (err error) {
	request.Intent, request.Env = newIntent(id), a.environment()
	if request.Pull {
		err = a.applyAsPull(ctx, request)
	} else {
		err = a.apply(ctx, request, to)
	}
	if err != nil {
		return err
	}
	return query(ctx, a, api.ShowPlan, request.Ref, func(w io.Writer, p api.Plan) { fmt.Fprintln(w, nextAction(p)) })
}

func (a *app) apply(ctx context.Context, request api.Apply, to string) error {
	exported, changes, err := a.export(ctx, api.Export{Ref: request.Ref, ApplyOptions: request.ApplyOptions, Apply: true}, to)
	if err == nil && changes != nil && request.Branch != "" {
		return a.branchHere(ctx, changes, exported, request.ApplyOptions)
	}
	if err == nil && changes != nil {
		return a.applyHere(ctx, changes, exported, request.ApplyOptions)
	}
	if err == nil {
		err = a.confirmApply(ctx, request)
	}
	if err == nil {
		_, err = callUntilDone(ctx, a, api.ApplyPlan, request)
	}
	return err
}

func (a *app) confirmApply(ctx context.Context, request api.Apply) error {
	if a.yes {
		return nil
	}
	preview, err := call(ctx, a, api.PreviewApply, request)
	if err == nil {
		err = preview.Obstacle()
	}
	if err != nil || preview.Begun {
		return err
	}
	return a.confirm(ctx, describeApply(request.ID, preview))
}

func describeApply(id string, preview api.ApplyPreview) string {
	lines := []string{fmt.Sprintf("This makes %s in %s:", plan.Count(len(preview.Changes), "change"), preview.Source)}
	switch {
	case len(preview.Changes) == 0:
		lines[0] = "This changes no file, and ends the plan as applied."
	case preview.Branch != "" && preview.InDirectory:
		lines[0] = fmt.Sprintf("This commits %s to a new branch %s in %s, and leaves its files alone:", plan.Count(len(preview.Changes), "change"), preview.Branch, preview.Source)
	case preview.Branch != "":
		lines[0] = fmt.Sprintf("This pushes %s to the branch %s of %s:", plan.Count(len(preview.Changes), "change"), preview.Branch, preview.Source)
	}
	const shown = 20
	for _, change := range preview.Changes[:min(len(preview.Changes), shown)] {
		lines = append(lines, "  "+describeChange(change))
	}
	if more := len(preview.Changes) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more; `agentsctl plan diff %s` shows all", more, id))
	}
	if len(preview.Merged) > 0 {
		lines = append(lines, "Note: "+describeMerged(preview.Merged))
	}
	if len(preview.Ignored) > 0 {
		lines = append(lines, describeIgnored(preview.Ignored))
	}
	for _, note := range preview.Notes() {
		lines = append(lines, "Note: "+note)
	}
	if len(preview.Unfinished) > 0 {
		lines = append(lines, "These steps are not complete: "+plan.NameSome(preview.Unfinished))
	}
	return strings.Join(lines, "\n")
}

func describeChange(change checkpoint.Change) string {
	return fmt.Sprintf("%-8s %s", change.Action, change.Path)
}

func describeMerged(merged []checkpoint.Path) string {
	return "these files also changed in the source, and the two changes are merged:" + checkpoint.List(merged)
}

func describeIgnored(ignored []checkpoint.Path) string {
	return fmt.Sprintf("%s that git ignores or that would not work elsewhere, such as %s, would be left out; "+
		"--include-ignored takes in such paths, but never over the source's own environment or build directory.",
		plan.Count(len(ignored), "path"), ignored[0])
}
