package service

import (
	"cmp"
	"context"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

func (s Service) compare(ctx context.Context, request runner.Compare) (compared runner.Compared, err error) {
	err = s.System.Links.Ask(ctx, request.Terminal, func(conn *terminal.Conn) (err error) {
		compared, err = conn.Compare(ctx, request)
		return err
	})
	return compared, err
}

func describeDiff(c runner.Compared) api.Diff {
	return api.Diff{PatchID: c.Patch, Comparison: c.Listed()}
}

func errNoSandbox(id string) error {
	return fault.New(fault.Refused, "plan %s has no sandbox yet, so it has no changes; start it, or let it go on", id)
}

// DiffCheckpoints implements api.Service.
func (s Service) DiffCheckpoints(ctx context.Context, request api.DiffCheckpoints) (api.Diff, error) {
	compare, err := view(s, with(s, request.ID, func(_ *cluster.Tx, o work.Owner) (runner.Compare, error) {
		span, err := o.Span(request.From, request.To)
		span.WithGit = request.IncludeGit
		return runner.Compare{Workspace: o.Workspace(), Span: span, Patch: request.Patch}, err
	}))
	if err != nil {
		return api.Diff{}, err
	}
	compared, err := s.compare(ctx, compare)
	return describeDiff(compared), err
}

// deliveryOf describes a plan's apply to a runner. On the local terminal, git gets the caller's environment.
func (s Service) deliveryOf(m *plan.Machine, options plan.ApplyOptions, callerEnv []string) runner.Delivery {
	env := s.System.Envs.For(m.Plan.ID, m.Plan.Terminal, m.Stored.Config())
	if m.Plan.Terminal == config.Local {
		env.Base = callerEnv
	}
	return runner.Delivery{Delivery: m.Delivery(options), Env: env}
}

// DiffPlan implements api.Service.
func (s Service) DiffPlan(ctx context.Context, request api.DiffPlan) (api.Diff, error) {
	preview := runner.Preview{Patch: request.Patch}
	p, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (plan.Plan, error) {
		preview.Delivery = s.deliveryOf(m, request.ApplyOptions, request.Env)
		if m.Plan.Sandbox == "" {
			return m.Plan, errNoSandbox(m.Plan.ID)
		}
		if done := m.Plan.Delivered; m.Plan.State == plan.Applied && done.Changes > 0 && done.CheckpointID+done.Commit == "" {
			return m.Plan, fault.New(fault.Refused, "plan %s is applied, and the checkpoint of what that changed was deleted; "+
				"for what its steps changed: agentsctl checkpoint diff %[1]s c1", m.Plan.ID)
		}
		return m.Plan, nil
	}))
	if err != nil {
		return api.Diff{}, err
	}
	if preview.Place != "" { // The steps work directly in the person's directory, so an apply has nothing to do.
		return describeDiff(runner.Compared{}), nil
	}
	var compared runner.Compared
	if applied := p.Delivered.TreeChange; p.State == plan.Applied && applied.From != "" {
		compared, err = s.compare(ctx, runner.Compare{Workspace: preview.Workspace, Span: checkpoint.Span{From: applied.From, To: applied.To}, Patch: request.Patch})
		compared.Merged = p.Delivered.Merged
	} else {
		err = s.System.Links.Ask(ctx, p.Terminal, func(conn *terminal.Conn) (err error) {
			compared, err = conn.Preview(ctx, preview)
			return err
		})
	}
	diff := describeDiff(compared)
	diff.Applied = p.State == plan.Applied
	return diff, err
}

// PreviewApply implements api.Service.
func (s Service) PreviewApply(ctx context.Context, request api.Apply) (api.ApplyPreview, error) {
	preview, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (api.ApplyPreview, error) {
		if m.Plan.State == plan.Applied || m.Plan.Request.InProgress() && m.Plan.Phase == plan.Apply {
			return api.ApplyPreview{Begun: true}, m.CheckAppliedAsAsked(request.ApplyOptions)
		}
		options, err := m.Applicable(request.ApplyOptions)
		err = cmp.Or(err, m.OutOfReach())
		source := m.Stored.Settings().Source
		return api.ApplyPreview{
			Begun: m.Plan.Phase == plan.Apply, Branch: options.Branch, Source: source.String(), InDirectory: source.URL == "", Unfinished: m.DescribeUnfinished(),
		}, err
	}))
	if err != nil || preview.Begun {
		return preview, err
	}
	diff, err := s.DiffPlan(ctx, api.DiffPlan{Ref: request.Ref, ApplyOptions: request.ApplyOptions, Env: request.Env})
	preview.Comparison = diff.Comparison
	return preview, err
}

// ApplyPlan implements api.Service.
func (s Service) ApplyPlan(ctx context.Context, request api.Apply) (api.Pending, error) {
	now, err := runRequest(ctx, s, request.Intent, func(m *plan.Machine) error {
		err := m.Apply(request.Request, request.ApplyOptions)
		if err == nil && m.Plan.Request.InProgress() && m.Plan.Terminal == config.Local {
			s.System.Envs.Set(m.Plan.ID, request.Env)
		}
		return err
	})
	return now.Pending, err
}

// ReadPatch implements api.Service.
func (s Service) ReadPatch(ctx context.Context, request api.ReadPatch) (chunk api.PatchChunk, err error) {
	workspace, err := s.workspaceOf(request.ID)
	if err != nil {
		return chunk, err
	}
	err = s.System.Links.Ask(ctx, workspace.Terminal, func(conn *terminal.Conn) (err error) {
		chunk.Data, err = conn.ReadPatch(ctx, runner.ReadPatch{Patch: request.PatchID, Offset: max(request.Offset, 0)})
		return err
	})
	return chunk, err
}
