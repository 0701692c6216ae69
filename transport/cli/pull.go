package cli

import (
	"context"
	"fmt"

	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/localsource"
	"agentsctl/transport/readable"
)

// pull is a pull request on its way.
type pull struct {
	request api.Pull
	offer   plan.Offer
	target  api.PullTarget
	// upstream is nil for a source that is a git URL, to which the apply itself pushes.
	upstream *localsource.Upstream
	// beyondBase counts the commits that the plan began with, and that the base lacks.
	beyondBase int
}

// applyAsPull applies a plan as a branch, unless that is done, and opens the branch's pull request. Each part is safe to repeat.
func (a *app) applyAsPull(ctx context.Context, request api.Apply) error {
	p, err := call(ctx, a, api.ShowPlan, request.Ref)
	if err != nil {
		return err
	}
	pr := pull{request: api.Pull{Ref: api.Ref{ID: p.ID}, ApplyOptions: request.ApplyOptions, Env: request.Env}}
	if pr.offer, err = call(ctx, a, api.PreviewPull, pr.request); err != nil || p.PullRequest != nil {
		return err
	}
	if err := a.checkPull(ctx, &pr); err != nil {
		return fmt.Errorf("nothing was pushed: %w", err)
	}
	request.Branch = pr.offer.Branch
	if err := a.applyAnnouncing(ctx, request, pr.describe()); err != nil {
		return err
	}
	if pr.offer, err = call(ctx, a, api.PreviewPull, pr.request); err != nil {
		return err
	}
	if err := a.openPull(ctx, pr); err != nil {
		return fmt.Errorf("the branch %s is made, but its pull request may not be open: %w\nTo finish: agentsctl plan apply %s --pr", pr.offer.Branch, err, p.ID)
	}
	return nil
}

// checkPull finds where the pull request goes, and tries all that can be tried without a change.
func (a *app) checkPull(ctx context.Context, pr *pull) (err error) {
	if pr.offer.Dir == "" {
		pr.target, err = call(ctx, a, api.CheckPull, pr.request)
		return err
	}
	source, err := directory(pr.offer.Dir, planTerminal{app: a, plan: pr.request.Ref})
	if err != nil {
		return err
	}
	if pr.request.Remotes, err = source.Remotes(ctx); err != nil {
		return err
	}
	if pr.target, err = call(ctx, a, api.CheckPull, pr.request); err != nil {
		return err
	}
	upstream, err := source.Upstream(ctx, pr.target.Remote)
	if err != nil {
		return err
	}
	pr.upstream = &upstream
	if pr.beyondBase, err = upstream.CheckStart(ctx, pr.offer.Began, pr.target.Base); err != nil {
		return err
	}
	return upstream.CheckBranch(ctx, pr.offer.Branch, pr.offer.Commit)
}

func (pr pull) describe() string {
	what := fmt.Sprintf("A pull request is opened from %s to %s in %s, at %s.", pr.offer.Branch, pr.target.Base, pr.target.Repo, pr.target.Server)
	if pr.upstream != nil {
		what += fmt.Sprintf("\nFor that, your git pushes the branch to %s.", pr.target.Remote)
	}
	if pr.beyondBase > 0 {
		what += fmt.Sprintf("\nNote: it also holds %s that the plan began with, which %s lacks.", plan.Count(pr.beyondBase, "pushed commit"), pr.target.Base)
	}
	return what
}

// applyAnnouncing is apply, and adds what follows it to the one question that is asked.
func (a *app) applyAnnouncing(ctx context.Context, request api.Apply, following string) error {
	if a.yes {
		fmt.Fprintln(a.stderr, readable.Text(following))
	}
	asked, applier := false, *a
	applier.ask = func(what string) error {
		asked = true
		return a.confirm(ctx, what+"\n"+following)
	}
	if err := applier.apply(ctx, request, ""); err != nil || asked {
		return err
	}
	return a.confirm(ctx, following)
}

func (a *app) openPull(ctx context.Context, pr pull) error {
	if _, err := call(ctx, a, api.BeginPull, pr.request); err != nil {
		return err
	}
	if pr.upstream != nil {
		if err := pr.upstream.Push(ctx, pr.offer.Branch, pr.offer.Commit); err != nil {
			return err
		}
	}
	failpoint.Reach("after-push")
	_, err := call(ctx, a, api.OpenPull, pr.request)
	return err
}
