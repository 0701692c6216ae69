package service

import (
	"context"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// MovePlan implements api.Service. A move between terminals that do not both answer is refused, as any other request would be.
func (s Service) MovePlan(ctx context.Context, request api.Move) (api.Driven, error) {
	from, err := view(s, with(s, request.ID, func(tx *cluster.Tx, m *plan.Machine) (string, error) {
		if _, repeated := s.receipt(tx); repeated {
			return "", nil
		}
		return m.Plan.Terminal, m.Move(request.To)
	}))
	for _, name := range []string{from, request.To} {
		if err == nil && from != "" {
			err = s.checkReachable(ctx, name)
		}
	}
	if err != nil {
		return api.Driven{}, err
	}
	return s.drive(api.Drive{Ref: request.Ref, Env: request.Env}, func(m *plan.Machine) error {
		if m.Stored.Config().HasLocal() {
			s.System.Envs.Set(m.Plan.ID, request.Env)
		}
		return m.Move(request.To)
	})
}

// onTerminalOf asks a plan's terminal about its workspace.
func (s Service) onTerminalOf(ctx context.Context, ref api.Ref, ask func(*terminal.Conn, work.Workspace) error) error {
	workspace, err := s.workspaceOf(ref.ID)
	if err != nil {
		return err
	}
	return s.System.Links.Ask(ctx, workspace.Terminal, func(conn *terminal.Conn) error { return ask(conn, workspace) })
}

// ListLacking implements api.Service.
func (s Service) ListLacking(ctx context.Context, request api.Lacks) (wanted checkpoint.Wanted, err error) {
	err = s.onTerminalOf(ctx, request.Ref, func(conn *terminal.Conn, workspace work.Workspace) (err error) {
		wanted, err = conn.Lacks(ctx, runner.Arrival{Workspace: workspace, Trees: request.Trees})
		return err
	})
	return wanted, err
}

// TakeObjects implements api.Service.
func (s Service) TakeObjects(ctx context.Context, request api.ObjectBatch) (api.None, error) {
	return api.None{}, s.onTerminalOf(ctx, request.Ref, func(conn *terminal.Conn, workspace work.Workspace) error {
		return conn.Take(ctx, runner.ObjectBatch{Workspace: workspace, Objects: request.Bytes})
	})
}

// SupplyObjects implements api.Service.
func (s Service) SupplyObjects(ctx context.Context, request api.Wants) (objects api.Supplied, err error) {
	err = s.onTerminalOf(ctx, request.Ref, func(conn *terminal.Conn, _ work.Workspace) (err error) {
		objects.Objects, err = conn.Supply(ctx, request.List)
		return err
	})
	return objects, err
}

// ExportPlan implements api.Service.
func (s Service) ExportPlan(ctx context.Context, request api.Export) (exported api.Exported, err error) {
	var delivery runner.Delivery
	var push work.Push
	name, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (_ string, err error) {
		p, settings := m.Plan, m.Stored.Settings()
		exported = api.Exported{ID: p.ID, Intent: p.Intent, Unfinished: m.DescribeUnfinished(), OnlyHashes: settings.Checkpoint.Off}
		switch {
		case p.AwaitsClient() || request.OnlyBegun && p.CancelledAtClient():
			exported.AtClient = true
			exported.Dir = p.Request.Dir
			exported.TreeChange = p.Delivered.TreeChange
			exported.Begun = p.Delivered.CheckpointID
			return "", nil
		case request.OnlyBegun || p.State == plan.Applied || !request.Anywhere && !m.SourceAtClient():
			return "", nil
		case settings.Source.URL != "" || settings.Place != "":
			return "", fault.New(fault.Invalid, "--to is for a plan whose source is a directory, or that has none; leave it out")
		case request.Apply:
			_, err = m.Applicable(request.ApplyOptions)
		case p.Sandbox == "":
			err = errNoSandbox(p.ID)
		}
		exported.AtClient, exported.Dir, delivery = true, settings.Source.Dir, s.deliveryOf(m, request.ApplyOptions, request.Env)
		if request.Apply && request.Branch != "" {
			push = m.Push(request.ApplyOptions)
		}
		return p.Terminal, err
	}))
	if err != nil || name == "" {
		return exported, err
	}
	err = s.System.Links.Ask(ctx, name, func(conn *terminal.Conn) error {
		if push.Branch != "" {
			packed, err := conn.Pack(ctx, runner.Pack{Push: push, Env: delivery.Env})
			exported.Packed, exported.PackID, exported.Comparison = packed.Commits, packed.Patch, packed.Comparison
			return err
		}
		found, err := conn.Export(ctx, delivery)
		exported.TreeChange, exported.Comparison = found.TreeChange, found.Comparison
		return err
	})
	return exported, err
}

// BeginApply implements api.Service.
func (s Service) BeginApply(_ context.Context, request api.BeginApply) (begun api.Begun, err error) {
	err = changeOnce(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) error {
		return m.BeginAtClient(request.ApplyOptions, request.Staged)
	})
	if err != nil {
		return begun, err
	}
	return view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (api.Begun, error) {
		return api.Begun{CheckpointID: m.Plan.Delivered.CheckpointID}, nil
	}))
}

// EndApply implements api.Service.
func (s Service) EndApply(_ context.Context, request api.EndApply) (api.Plan, error) {
	return s.change(request.Ref, func(m *plan.Machine) error {
		m.EndAtClient(request.CheckpointID, request.Undone)
		return nil
	})
}

func (d describer) mirror(owner, of string, status *work.MirrorStatus) *work.MirrorStatus {
	switch {
	case status == nil || status.Behind == 0 || d.Stale:
	case d.store().Upgrading():
		status.Error = "copies wait until every node of the cluster is upgraded"
	default:
		status.Error = d.System.Status.MirrorFailure(owner, store.ID(of, status.Terminal))
	}
	return status
}
