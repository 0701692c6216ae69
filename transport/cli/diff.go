package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// diffResult is the JSON of a diff.
type diffResult struct {
	checkpoint.Comparison
	Patch string `json:"patch"`
}

func addNameStatus(cmd *cobra.Command, namesOnly *bool) *cobra.Command {
	cmd.Flags().BoolVar(namesOnly, "name-status", false, "list the paths and what happens to each, without the lines")
	return cmd
}

func (a *app) diffCommand() *cobra.Command {
	var request api.DiffPlan
	var namesOnly bool
	var to string
	cmd := a.command("diff ID", "Show what `plan apply` would do, as a unified diff", "agentsctl plan diff k3v9\nagentsctl plan diff k3v9 --name-status",
		func(ctx context.Context, args []string) error {
			request.ID, request.Env, request.Patch = args[0], a.environment(), !namesOnly
			return a.diffPlan(ctx, request, to, a.showComparison)
		})
	cmd.Flags().BoolVar(&request.IncludeIgnored, "include-ignored", false, "also show the paths that git ignores")
	cmd.Flags().StringVar(&to, "to", "", "compare with the directory `DIR` on this machine, not with the source")
	return addNameStatus(cmd, &namesOnly)
}

// diffUser is a callback that gets a comparison and, if a patch was asked for, a function that writes the patch.
type diffUser func(diff api.Diff, writePatch func(io.Writer) error) error

func (a *app) diffPlan(ctx context.Context, request api.DiffPlan, to string, use diffUser) error {
	exported, changes, err := a.export(ctx, api.Export{Ref: request.Ref, ApplyOptions: request.ApplyOptions}, to)
	if err != nil {
		return err
	} else if changes != nil {
		return diffHere(ctx, changes, exported, request, use)
	}
	return diffThrough(ctx, a, api.ComparePlan, request.Ref, request, use)
}

// diffThrough asks the controller for a comparison, which is made on the terminal of the plan or issue that ref names.
func diffThrough[Request any](ctx context.Context, a *app, route api.Route[Request, api.Diff], ref api.Ref, request Request, use diffUser) error {
	diff, err := call(ctx, a, route, request)
	if err != nil {
		return err
	} else if diff.PatchID == "" {
		return use(diff, nil)
	}
	return use(diff, func(to io.Writer) error { return a.copyPatch(ctx, to, ref, diff.PatchID) })
}

// showComparison prints the diff to stdout and any notes to stderr. If writePatch is nil, it lists the changed paths instead.
func (a *app) showComparison(diff api.Diff, writePatch func(io.Writer) error) (err error) {
	switch {
	case a.json || writePatch == nil:
		var patch strings.Builder
		if writePatch != nil {
			err = writePatch(&patch)
		}
		if err == nil {
			err = show(a, diffResult{diff.Comparison, patch.String()}, func(w io.Writer) {
				for _, change := range diff.Changes {
					fmt.Fprintln(w, describeChange(change))
				}
			})
		}
	case term.IsTerminal(int(a.stdout.Fd())):
		err = writePatch(&patchPainter{screen: newScreen(a.stdout)})
	default: // A patch that is saved must have the files' own bytes.
		err = writePatch(a.stdout)
	}
	if err != nil {
		return err
	}
	switch obstacle := diff.Obstacle(); {
	case diff.Applied:
		fmt.Fprintln(a.stderr, "note: the plan is applied; this is what that changed")
	case obstacle != nil:
		fmt.Fprintln(a.stderr, "note: an apply would now be refused:", readable.Text(obstacle.Error()))
	}
	if len(diff.Ignored) > 0 {
		fmt.Fprintln(a.stderr, "note:", readable.Text(describeIgnored(diff.Ignored)))
	}
	for _, note := range diff.Notes() {
		fmt.Fprintln(a.stderr, "note:", readable.Text(note))
	}
	return nil
}

func (a *app) copyPatch(ctx context.Context, to io.Writer, ref api.Ref, id string) error {
	for request := (api.ReadPatch{Ref: ref, PatchID: id}); ; {
		chunk, err := call(ctx, a, api.ReadPlanPatch, request)
		if err != nil || len(chunk.Data) == 0 {
			return err
		}
		if _, err := to.Write(chunk.Data); err != nil {
			return err
		}
		request.Offset += int64(len(chunk.Data))
	}
}

// patchPainter colours a patch for a TTY, a line at a time.
type patchPainter struct {
	screen  *screen
	partial string
}

var patchStyles = map[byte]style{'d': bold, '@': dim, '+': green, '-': red}

func (p *patchPainter) Write(data []byte) (int, error) {
	text := p.partial + string(data)
	p.partial = ""
	for line := range strings.Lines(text) {
		if whole, ended := strings.CutSuffix(line, "\n"); ended {
			p.screen.print(patchStyles[line[0]], whole)
		} else {
			p.partial = line
		}
	}
	return len(data), nil
}
