package actors

import (
	"context"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// effect is one activity's request to a terminal. It fills in its part of an outcome.
type effect func(context.Context, *terminal.Conn, *plan.Outcome) error

// WorkspaceOf names a plan's sandbox to a runner.
func WorkspaceOf(m *plan.Machine) runner.Workspace {
	return runner.Workspace{Owner: m.Plan.ID, Policy: m.Stored.Settings().Checkpoint, Era: m.Plan.Era, Intent: m.Plan.Intent}
}

// DeliveryOf says where a plan's changes go.
func (t *Tree) DeliveryOf(m *plan.Machine, options plan.ApplyOptions) runner.Delivery {
	settings := m.Stored.Settings()
	return runner.Delivery{
		Workspace: WorkspaceOf(m), Guard: checkpoint.Guard{Baseline: m.Plan.Baseline, Patterns: settings.Protect},
		Dir: settings.Source.Dir, URL: settings.Source.URL, Commit: m.Plan.Commit,
		IncludeIgnored: options.IncludeIgnored, Env: t.environmentOf(m),
	}
}

func (t *Tree) environmentOf(m *plan.Machine) runner.Environment {
	return t.environment(m.Plan.ID, m.Plan.Terminal, m.Stored.Config().Terminals[m.Plan.Terminal])
}

// effectFor reads all that it needs now, since the machine's transaction will be over.
func (t *Tree) effectFor(due plan.Activity, m *plan.Machine) effect {
	p, workspace := m.Plan, WorkspaceOf(m)
	switch due {
	case plan.Preparing:
		return t.prepare(m)
	case plan.Reclaiming:
		return func(ctx context.Context, conn *terminal.Conn, _ *plan.Outcome) error {
			_, err := conn.Stop(ctx, *p.Try.Leftover)
			return err
		}
	case plan.Restoring, plan.RollingBack:
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) (err error) {
			failpoint.Reach("before-restore")
			defer failpoint.Reach("after-restore")
			out.Kept, err = conn.Restore(ctx, runner.Restore{Workspace: workspace, Move: p.Undo.Move})
			return err
		}
	case plan.Rehearsing:
		request := runner.Rehearse{Workspace: workspace, Rewind: p.Errand.Rewind}
		request.Good = p.LastGood.Tree
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) (err error) {
			defer failpoint.Reach("after-rehearsal")
			out.Rehearsal, err = conn.Rehearse(ctx, request)
			return err
		}
	case plan.Staging, plan.Applying, plan.Pushing:
		return t.deliver(due, m)
	case plan.Deleting:
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) (err error) {
			defer failpoint.Reach("after-delete")
			out.Warning, err = conn.Delete(ctx, workspace)
			return err
		}
	default:
		request := runner.Save{Workspace: workspace}
		if due != plan.SavingFailure {
			request.Guard = m.Guard()
		}
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) error {
			failpoint.Reach("before-checkpoint")
			defer failpoint.Reach("after-checkpoint")
			saved, err := conn.Save(ctx, request)
			out.Content, out.Breaches = saved.Content, saved.Breaches
			return err
		}
	}
}

func (t *Tree) prepare(m *plan.Machine) effect {
	source := m.Stored.Settings().Source
	request := runner.Prepare{Workspace: WorkspaceOf(m), Dir: source.Dir, URL: source.URL, Env: t.environmentOf(m)}
	if m.Plan.Terminal == config.Local {
		request.Omit = []string{t.DataDir}
	}
	return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) error {
		saved, err := conn.Prepare(ctx, request)
		out.Sandbox, out.Commit, out.Content = saved.Sandbox, saved.Commit, saved.Content
		return err
	}
}

func (t *Tree) deliver(due plan.Activity, m *plan.Machine) effect {
	p, delivery := m.Plan, t.DeliveryOf(m, m.Plan.Errand.Apply)
	switch due {
	case plan.Staging:
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) (err error) {
			defer failpoint.Reach("after-staging")
			out.Delivered, err = conn.Stage(ctx, delivery)
			return err
		}
	case plan.Pushing:
		push := runner.Push{Delivery: delivery, Branch: p.Errand.Apply.Branch, Message: m.CommitMessage(), At: p.FirstApply}
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) (err error) {
			defer failpoint.Reach("after-apply")
			out.Delivered, err = conn.Push(ctx, push)
			return err
		}
	default:
		return func(ctx context.Context, conn *terminal.Conn, out *plan.Outcome) error {
			failpoint.Reach("before-apply")
			defer failpoint.Reach("after-apply")
			applied, err := conn.Apply(ctx, runner.Apply{Workspace: delivery.Workspace, Move: p.Delivered.Move, Dir: delivery.Dir})
			out.Undone = applied.Undone
			return err
		}
	}
}

// task returns the effect for the activity that is due. It goes on through any
// number of broken links: only the terminal's own answer is an outcome.
func (t *Tree) task(due plan.Activity, m *plan.Machine) func(context.Context) plan.Outcome {
	p, perform := m.Plan, t.effectFor(due, m)
	request := loan{terminal: p.Terminal, purpose: toFinish}
	if due == plan.Preparing {
		request.purpose = toBegin
	}
	return func(ctx context.Context) plan.Outcome {
		for {
			outcome := plan.Outcome{Intent: p.Intent, Era: p.Era}
			err := t.withTerminal(ctx, request, func(conn *terminal.Conn) error { return perform(ctx, conn, &outcome) })
			if !fault.Is(err, fault.Unreachable) || ctx.Err() != nil {
				outcome.Error = fault.From(err)
				return outcome
			}
		}
	}
}
