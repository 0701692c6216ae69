package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/readable"
)

// diffResult is the JSON of a diff.
type diffResult struct {
	checkpoint.Comparison
	// Files is left out with --name-status, which reads no file.
	Files []readable.FileStat `json:"files,omitzero"`
	Patch string              `json:"patch"`
}

// diffForm is what a diff prints in place of the patch, if anything.
type diffForm struct{ namesOnly, stat bool }

func (f *diffForm) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&f.namesOnly, "name-status", false, "list the paths and what happens to each, without the lines")
	cmd.Flags().BoolVar(&f.stat, "stat", false, "count the lines that are added to and removed from each file")
	cmd.MarkFlagsMutuallyExclusive("name-status", "stat")
	return cmd
}

// diffOptions says what a plan is compared with. The zero value compares it with its source, as an apply would.
type diffOptions struct {
	includeIgnored bool
	to             string
}

func (a *app) diffRequest(id string, options diffOptions, patch bool) api.DiffPlan {
	return api.DiffPlan{Ref: api.Ref{ID: id}, ApplyOptions: plan.ApplyOptions{IncludeIgnored: options.includeIgnored}, Env: a.environment(), Patch: patch}
}

func (a *app) diffCommand() *cobra.Command {
	var options diffOptions
	var form diffForm
	cmd := a.command("diff ID", "Show what `plan apply` would do, as a unified diff",
		"agentsctl plan diff k3v9\nagentsctl plan diff k3v9 --stat\nagentsctl plan diff k3v9 --name-status",
		func(ctx context.Context, args []string) error {
			if form.stat {
				return a.printDiffstat(ctx, args[0], options)
			}
			return a.diffPlan(ctx, a.diffRequest(args[0], options, !form.namesOnly), options.to, a.showComparison)
		})
	cmd.Flags().BoolVar(&options.includeIgnored, "include-ignored", false, "also show the paths that git ignores")
	cmd.Flags().StringVar(&options.to, "to", "", "compare with the directory `DIR` on this machine, not with the source")
	return form.addFlags(cmd)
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
		var stat readable.PatchStat
		if writePatch != nil {
			stat.Files = []readable.FileStat{}
			err = writePatch(io.MultiWriter(&patch, &lineWriter{use: func(line string) { stat.Take(line) }}))
		}
		if err == nil {
			err = show(a, diffResult{diff.Comparison, stat.Files, patch.String()}, func(w io.Writer) {
				for _, change := range diff.Changes {
					fmt.Fprintln(w, describeChange(change))
				}
			})
		}
	case term.IsTerminal(int(a.stdout.Fd())):
		var stat readable.PatchStat
		screen := newScreen(a.stdout)
		err = writePatch(&lineWriter{use: func(line string) { screen.print(patchStyles[stat.Take(line)], line) }})
	default: // A patch that is saved must have the files' own bytes.
		err = writePatch(a.stdout)
	}
	if err == nil {
		a.printDiffNotes(diff)
	}
	return err
}

func (a *app) printDiffNotes(diff api.Diff) {
	switch obstacle := diff.Obstacle(); {
	case diff.Applied:
		fmt.Fprintln(a.stderr, "note: the plan is applied; this is what that changed")
	case obstacle != nil:
		a.tell("note: an apply would now be refused:", obstacle.Error())
	}
	if len(diff.Merged) > 0 {
		fmt.Fprintln(a.stderr, "note:", readable.Text(describeMerged(diff.Merged)))
	}
	if len(diff.Ignored) > 0 {
		fmt.Fprintln(a.stderr, "note:", readable.Text(describeIgnored(diff.Ignored)))
	}
	for _, note := range diff.Notes() {
		fmt.Fprintln(a.stderr, "note:", readable.Text(note))
	}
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

var patchStyles = map[readable.PatchLine]style{readable.Heading: bold, readable.HunkStart: dim, readable.AddedLine: green, readable.RemovedLine: red}

// lineWriter calls use with each whole line that is written to it, without the newline.
type lineWriter struct {
	use     func(line string)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		w.partial = append(w.partial, piece...)
		if line, ended := bytes.CutSuffix(w.partial, []byte("\n")); ended {
			w.use(string(line))
			w.partial = w.partial[:0]
		}
	}
	return len(data), nil
}
