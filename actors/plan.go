package actors

import (
	"context"
	"encoding/json"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/plan"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// planOwner is a plan, as its actor drives it.
type planOwner struct {
	tree *Tree
	tx   *cluster.Tx
	*plan.Machine
}

func (o planOwner) save() { store.Save(o.tx, o.Machine) }

func (o planOwner) park(reason string) { o.Fail(reason) }

func (o planOwner) busy() bool { return o.Plan.Driven() || o.Collectable() }

func (o planOwner) occupied() bool { return o.Plan.Occupied() }

func (o planOwner) ended() bool { return o.Plan.Ended() || o.Plan.ID == "" }

func (o planOwner) bookkeeping() []byte {
	encoded, _ := json.Marshal(o.Bookkeeping()) // It has just been decoded.
	return encoded
}

func (o planOwner) due() (job, bool) {
	p, due := o.Plan, o.Due()
	return job{
		terminal: p.Terminal, intent: p.Intent, era: p.Era, begins: due == plan.Preparing,
		effect: func() effect {
			if due == plan.Moving || due == plan.Arriving {
				return o.travel(due)
			}
			return o.tree.effectFor(due, o.Machine)
		},
	}, due != plan.Idle
}

func (o planOwner) source() string {
	source := o.Stored.Settings().Source
	// A source that was uploaded is on `local`, to which the plan may have moved.
	if source.URL != "" || source.Uploaded && o.Plan.Terminal == config.Local {
		return source.String()
	}
	return o.SourceHere()
}

// travel takes every checkpoint along, less what git ignores. A move also takes the sandbox as it stands, with what checkpoints exclude.
func (o planOwner) travel(due plan.Activity) effect {
	t, p := o.tree, o.Plan
	trees := []string{p.Baseline, p.LastGood.Tree}
	for _, record := range store.Checkpoints.Scan(o.tx, store.Under(p.ID)) {
		trees = append(trees, record.Tree)
	}
	request := runner.Prepare{Workspace: WorkspaceOf(o.Machine), Unseen: true}
	if due == plan.Arriving {
		request.Tree = p.LastGood.Tree
		return t.fromMirror(p.Terminal, p.ID, p.Terminal, trees, request)
	}
	request.Owner = p.Errand.To.Workspace
	sift := o.sift()
	sift.Trees = trees
	return t.move(p.Terminal, p.Errand.To.Terminal, sift, request)
}

// sift lacks only its trees.
func (o planOwner) sift() runner.Sift {
	return runner.Sift{
		Workspace: WorkspaceOf(o.Machine), Baseline: o.Plan.Baseline, Whole: o.BaselineTravelsWhole(),
		Rules: o.Stored.Settings().Copy, Env: o.tree.environmentOf(o.Machine),
	}
}

// WorkspaceOf names a plan's sandbox to a runner.
func WorkspaceOf(m *plan.Machine) runner.Workspace {
	settings := m.Stored.Settings()
	return runner.Workspace{Owner: m.Plan.WorkspaceName(), Place: settings.Place, Policy: settings.Checkpoint, Era: m.Plan.Era, Intent: m.Plan.Intent}
}

// DeliveryOf says where a plan's changes go.
func (t *Tree) DeliveryOf(m *plan.Machine, options plan.ApplyOptions) runner.Delivery {
	settings := m.Stored.Settings()
	return runner.Delivery{
		Workspace: WorkspaceOf(m), Guard: checkpoint.Guard{Baseline: m.Plan.Baseline, Patterns: settings.Protect},
		Dir: m.SourceHere(), URL: settings.Source.URL, Commit: m.Plan.Commit,
		IncludeIgnored: options.IncludeIgnored, Rules: settings.Copy, Env: t.environmentOf(m),
		Submodules: settings.Submodules, SubmodulesKnown: settings.SubmodulesKnown,
	}
}

func (t *Tree) environmentOf(m *plan.Machine) runner.Environment {
	return t.Environment(m.Plan.ID, m.Plan.Terminal, m.Stored.Config())
}

func (t *Tree) effectFor(due plan.Activity, m *plan.Machine) effect {
	p, workspace := m.Plan, WorkspaceOf(m)
	switch due {
	case plan.Preparing:
		s := m.Stored.Settings()
		return t.prepare(p.Terminal, runner.Prepare{
			Workspace: workspace, Tree: p.Seed, Times: p.SeedTimes, Dir: m.SourceHere(), URL: s.Source.URL,
			Rules: s.Copy, Unseen: !s.Compares(), Env: t.environmentOf(m),
		})
	case plan.Reclaiming:
		return func(ctx context.Context, conn *terminal.Conn, _ *checkpoint.Outcome) error {
			_, err := conn.Stop(ctx, *p.Try.Leftover)
			return err
		}
	case plan.Restoring, plan.RollingBack:
		return restore(runner.Restore{Workspace: workspace, Move: p.Undo.Move})
	case plan.Rehearsing:
		request := runner.Rehearse{Workspace: workspace, Rewind: p.Errand.Rewind}
		request.Good = p.LastGood.Tree
		return rehearse(request)
	case plan.Staging, plan.Applying, plan.Pushing:
		return t.deliver(due, m)
	case plan.Deleting:
		return remove(workspace)
	case plan.SavingFailure:
		return save(runner.Save{Workspace: workspace})
	default:
		return save(runner.Save{Workspace: workspace, Guard: m.Guard()})
	}
}

func (t *Tree) deliver(due plan.Activity, m *plan.Machine) effect {
	p, delivery := m.Plan, t.DeliveryOf(m, m.Plan.Errand.Apply)
	switch due {
	case plan.Staging:
		return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
			defer failpoint.Reach("after-staging")
			out.Delivered, err = conn.Stage(ctx, delivery)
			return err
		}
	case plan.Pushing:
		push := runner.Push{Delivery: delivery, Branch: p.Errand.Apply.Branch, Message: m.CommitMessage(), At: p.FirstApply}
		return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) (err error) {
			defer failpoint.Reach("after-apply")
			out.Delivered, err = conn.Push(ctx, push)
			return err
		}
	default:
		return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
			failpoint.Reach("before-apply")
			defer failpoint.Reach("after-apply")
			applied, err := conn.Apply(ctx, runner.Apply{Workspace: delivery.Workspace, Move: p.Delivered.Move, Dir: delivery.Dir})
			out.Undone = applied.Undone
			return err
		}
	}
}
