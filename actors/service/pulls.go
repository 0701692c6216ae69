package service

import (
	"cmp"
	"context"

	"agentsctl/actors/projects"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/drivers"
)

// PreviewPull implements api.Service.
func (s Service) PreviewPull(_ context.Context, request api.Pull) (plan.Offer, error) {
	return view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (plan.Offer, error) { return m.Offer(request.ApplyOptions) }))
}

// pullRoute is how a plan's pull request is opened.
type pullRoute struct {
	offer   plan.Offer
	project config.Project
	remote  config.Remote
	config  config.Config
}

func routeOf(m *plan.Machine, request api.Pull) (route pullRoute, err error) {
	route.config = m.Stored.Config()
	route.offer, err = m.Offer(request.ApplyOptions)
	if err != nil {
		return route, err
	}
	route.project, route.remote, err = m.Forge(request.Remotes, func(kind config.TrackerKind) bool { return drivers.For(kind).IsForge })
	return route, err
}

// forgeOf returns a route's forge, and the context to call it with. The token may come from the caller's environment.
func (s Service) forgeOf(ctx context.Context, route pullRoute, env []string) (context.Context, tracker.Forge, error) {
	if variable := route.project.PullRequest.Forge.TokenEnv; variable != "" {
		token, err := s.System.SecretsOfCommand(route.config, env).FromController(variable)
		if err != nil {
			return ctx, nil, fault.Refusal("no_token", "the forge has no token: %v", err)
		}
		ctx = tracker.WithToken(ctx, token)
	}
	return tracker.For(ctx, tracker.Writing), projects.Forge(s.System, route.project.Name, route.project), nil
}

// CheckPull implements api.Service.
func (s Service) CheckPull(ctx context.Context, request api.Pull) (api.PullTarget, error) {
	route, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (pullRoute, error) { return routeOf(m, request) }))
	if err != nil {
		return api.PullTarget{}, err
	}
	ctx, forge, err := s.forgeOf(ctx, route, request.Env)
	if err != nil {
		return api.PullTarget{}, err
	}
	base, err := forge.Base(ctx)
	if err != nil {
		return api.PullTarget{}, forgeFailure(err)
	}
	if base == route.offer.Branch {
		return api.PullTarget{}, fault.New(fault.Invalid, "%s is the branch that the pull request would be merged into; name another with --branch", base)
	}
	settings := route.project.PullRequest.Forge
	return api.PullTarget{Repo: settings.Repo, Server: settings.URL, Base: base, Remote: route.remote.Name}, nil
}

// forgeFailure drops an error's code, which a client would take to be about the controller or a terminal.
func forgeFailure(err error) error { return fault.New(fault.Failed, "%v", err) }

// BeginPull implements api.Service.
func (s Service) BeginPull(_ context.Context, request api.Pull) (api.None, error) {
	return api.None{}, changeOnce(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) error {
		route, err := routeOf(m, request)
		if err != nil {
			return err
		}
		return m.BeginPull(route.project.PullRequest.Forge.Repo)
	})
}

// OpenPull implements api.Service. It can be interrupted anywhere, because the pull request is found again by its branch or its key.
func (s Service) OpenPull(ctx context.Context, request api.Pull) (api.None, error) {
	var proposal issue.Proposal
	var route pullRoute
	pull, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (_ plan.Pull, err error) {
		proposal = m.Proposal()
		route, err = routeOf(m, request)
		return m.Plan.Pull, err
	}))
	if err := cmp.Or(err, s.System.Superseded()); err != nil || pull.URL != "" {
		return api.None{}, err
	}
	if repo := route.project.PullRequest.Forge.Repo; pull.Repo != repo {
		return api.None{}, fault.New(fault.Refused, "no pull request in %s has been asked for, or the config has changed meanwhile", repo)
	}
	ctx, forge, err := s.forgeOf(ctx, route, request.Env)
	if err != nil {
		return api.None{}, err
	}
	failpoint.Reach("before-pull-request")
	opened, err := forge.Propose(ctx, proposal)
	if err != nil {
		return api.None{}, forgeFailure(err)
	}
	failpoint.Reach("after-pull-request")
	return api.None{}, changeOnce(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) error {
		m.PullOpened(opened)
		return nil
	})
}

// describePull adds a plan's forge and pull request to its detail.
func describePull(detail *api.Plan, m *plan.Machine) {
	detail.Forge = m.Stored.Settings().Forge
	if pull := m.Plan.Pull; pull.URL != "" {
		detail.PullRequest = &api.PullRequest{Number: pull.Number, URL: pull.URL}
	}
}
