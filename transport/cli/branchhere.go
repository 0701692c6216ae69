package cli

import (
	"context"
	"fmt"
	"io"

	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/localsource"
)

// branchHere applies a plan as a branch of a repository on this machine. The terminal has made the commits.
func (a *app) branchHere(ctx context.Context, changes *localsource.Changes, exported api.Exported, options plan.ApplyOptions) (err error) {
	defer changes.Close()
	if exported.Begun != "" {
		return fault.Refusal("half_applied", "an apply of plan %s to the files of %s was cut short, and has to be finished; leave out --branch", exported.ID, exported.Dir)
	}
	if err := a.stageBranch(ctx, changes, exported, options); err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	request := api.BeginApply{Ref: api.Ref{ID: exported.ID}, ApplyOptions: options}
	request.Staged = plan.Staged{Intent: exported.Intent, Dir: exported.Dir, Delivered: exported.Delivered(exported.Packed.Commit)}
	if _, err := call(ctx, a, api.BeginApplying, request); err != nil || exported.Packed.Commit == "" {
		return err
	}
	ctx = context.WithoutCancel(ctx) // The rest is brief, and Ctrl-C would leave a branch that the plan does not know of.
	request.Delivered.Commit, err = changes.MakeBranch(ctx, options.Branch, exported.Packed)
	if err != nil {
		return fmt.Errorf("nothing was applied: %w", err)
	}
	failpoint.Reach("after-branch")
	request.BranchMade = true
	if _, err := call(ctx, a, api.BeginApplying, request); err != nil {
		return fmt.Errorf("the branch %s was made in %s, but the plan is not marked as applied: %w\nTo finish, give the same command again", options.Branch, exported.Dir, err)
	}
	return nil
}

// stageBranch fetches the commits and asks for consent, in that order, since the terminal keeps them only for a while.
func (a *app) stageBranch(ctx context.Context, changes *localsource.Changes, exported api.Exported, options plan.ApplyOptions) error {
	if exported.Packed.Commit != "" {
		download := func(to io.Writer) error { return a.copyPatch(ctx, to, api.Ref{ID: exported.ID}, exported.PackID) }
		if err := changes.FetchBranch(ctx, options.Branch, exported.Packed, download); err != nil {
			return err
		}
	}
	if a.yes {
		return nil
	}
	preview := api.ApplyPreview{Comparison: exported.Comparison, Source: exported.Dir, Branch: options.Branch, InDirectory: true, Unfinished: exported.Unfinished}
	return a.confirm(ctx, describeApply(exported.ID, preview))
}
