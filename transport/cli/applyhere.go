package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/localsource"
)

// export asks for a plan's changes, and opens them if their destination is a directory on this machine. If to is set, that
// directory is the destination instead of the plan's source.
func (a *app) export(ctx context.Context, request api.Export, to string) (exported api.Exported, changes *localsource.Changes, err error) {
	request.Anywhere, request.Env = to != "", a.environment()
	if exported, err = call(ctx, a, api.ExportPlan, request); err != nil || !exported.AtClient {
		return exported, nil, err
	}
	if to != "" {
		if to, err = filepath.Abs(to); err != nil {
			return exported, nil, err
		}
		if exported.Begun != "" && to != exported.Dir {
			return exported, nil, fault.Refusal("half_applied", "an apply of plan %s to %s was cut short, and has to be finished there; leave out --to", exported.ID, exported.Dir)
		}
		exported.Dir = to
	}
	source, err := directory(exported.Dir, planTerminal{app: a, plan: api.Ref{ID: exported.ID}})
	if err != nil {
		return exported, nil, err
	}
	if !request.Apply {
		changes, err = source.OpenToCompare()
		return exported, changes, err
	}
	changes, err = source.Open(ctx, exported.ID)
	if err == nil {
		changes.Unfinished = exported.Begun != ""
	}
	return exported, changes, err
}

// compareLocal works out what an apply would do to the directory, and adds what the terminal found in the sandbox.
func compareLocal(ctx context.Context, changes *localsource.Changes, exported api.Exported, options plan.ApplyOptions) (checkpoint.Delivered, checkpoint.Comparison, error) {
	how := localsource.Staging{IncludeIgnored: options.IncludeIgnored, Begun: exported.Begun != "", OnlyHashes: exported.OnlyHashes}
	staged, c, err := changes.StageExported(ctx, exported.TreeChange, how)
	c.Ignored = slices.Compact(slices.Sorted(slices.Values(append(c.Ignored, exported.Ignored...))))
	c.Protected = exported.Protected
	c.Refs = exported.Refs
	staged.Ignored, staged.Notes = len(c.Ignored), c.Notes()
	if err == nil {
		c.Submodules, err = changes.MissingBumps(ctx, exported.Submodules)
	}
	return staged, c.Listed(), err
}

func diffHere(ctx context.Context, changes *localsource.Changes, exported api.Exported, request api.DiffPlan, use diffUser) error {
	defer changes.Close()
	staged, c, err := compareLocal(ctx, changes, exported, request.ApplyOptions)
	if err != nil {
		return err
	}
	var patch func(io.Writer) error
	if request.Patch {
		patch = func(to io.Writer) error { return changes.Patch(ctx, staged.TreeChange, to) }
	}
	return use(api.Diff{Comparison: c}, patch)
}

// applyHere applies a plan to a directory on this machine. It writes nothing until the plan has a checkpoint of the files that
// will be replaced.
func (a *app) applyHere(ctx context.Context, changes *localsource.Changes, exported api.Exported, options plan.ApplyOptions) error {
	defer changes.Close()
	ref, move, begun := api.Ref{ID: exported.ID}, exported.TreeChange, api.Begun{CheckpointID: exported.Begun}
	if exported.Begun == "" {
		staged, err := a.stageHere(ctx, changes, exported, options)
		if err != nil {
			return fmt.Errorf("nothing was applied: %w", err)
		}
		request := api.BeginApply{Ref: ref, ApplyOptions: options, Staged: plan.Staged{Intent: exported.Intent, Dir: exported.Dir, Delivered: staged}}
		if begun, err = call(ctx, a, api.BeginApplying, request); err != nil || staged.TreeChange == (checkpoint.TreeChange{}) {
			return err
		}
		move, changes.Unfinished = staged.TreeChange, true
	}
	ctx = context.WithoutCancel(ctx) // Finishing is better than leaving the directory half changed, so Ctrl-C is ignored.
	try, _ := checkpoint.Number(begun.CheckpointID)
	undone, err := changes.Apply(ctx, move, uint64(try), exported.Begun != "")
	if err == nil {
		_, err = call(ctx, a, api.EndApplying, api.EndApply{Ref: ref, Begun: begun, Undone: fault.From(undone)})
	}
	if err != nil {
		return fmt.Errorf("the apply was cut short, and %s may hold a part of it: %w\nTo finish it: agentsctl plan apply %s", exported.Dir, err, exported.ID)
	}
	changes.Unfinished = false
	if undone != nil {
		return fmt.Errorf("nothing was applied: %w", undone)
	}
	return nil
}

// stageHere checks the apply and asks for consent. It then fetches the new files, and uploads those that they replace.
func (a *app) stageHere(ctx context.Context, changes *localsource.Changes, exported api.Exported, options plan.ApplyOptions) (checkpoint.Delivered, error) {
	staged, c, err := compareLocal(ctx, changes, exported, options)
	if err == nil {
		err = c.Obstacle()
	}
	if err == nil && !a.yes {
		err = a.confirm(ctx, describeApply(exported.ID, api.ApplyPreview{Comparison: c, Source: exported.Dir, Unfinished: exported.Unfinished}))
	}
	if err == nil {
		err = changes.Fetch(ctx, staged.TreeChange)
	}
	if err == nil {
		err = changes.UploadReplaced(ctx, staged.TreeChange)
	}
	return staged, err
}
