package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// planActor drives one plan: it takes in ended runs, and performs the activities
// that work on the sandbox.
type planActor struct {
	tree *Tree
	*life
	id string
	// doing is the intent whose effect is under way, which abort ends.
	doing uint64
	abort context.CancelFunc
}

func (a *planActor) Receive(c actor.Context) {
	if !receive(&a.life, a.tree, c) {
		return
	}
	failpoint.Reach("plan-" + a.id)
	var p plan.Plan
	var due plan.Activity
	var task func(context.Context) plan.Outcome
	if !ok(a.Store.Update(func(tx *cluster.Tx) error {
		m := a.Store.Load(tx, a.id)
		if m.Collectable() {
			m.Collect()
			store.Save(tx, m)
		}
		if p, due, task = m.Plan, m.Due(), nil; due != plan.Idle && (a.abort == nil || a.doing != p.Intent) {
			task = a.task(due, p, m.Stored)
		}
		return nil
	})) {
		return
	}
	if a.abort != nil && (a.doing != p.Intent || due == plan.Idle) {
		a.abort()
		a.abort = nil
	}
	if task != nil {
		a.begin(p, task)
	}
	if p.State == plan.Complete || p.State == plan.Cancelled {
		a.SetEnv(a.id, nil)
	}
	if !p.Driven() {
		c.Send(c.Parent(), planAtRest(a.id))
	}
}

func (a *planActor) begin(p plan.Plan, task func(context.Context) plan.Outcome) {
	ctx, abort := context.WithCancel(a.ctx)
	a.doing, a.abort = p.Intent, abort
	a.perform(func() func() {
		outcome := task(ctx)
		return func() {
			if ctx.Err() != nil {
				return
			}
			abort()
			a.abort = nil
			_, err := a.commitAndGrant(p.Terminal, func(tx *cluster.Tx) {
				a.Store.Change(tx, a.id, func(m *plan.Machine) { m.Finish(outcome) })
			})
			if ok(err) && outcome.Error == "" {
				failpoint.Reach("after-commit")
			}
		}
	})
}

// task returns the effect for the activity that is due. It goes on through any
// number of broken links: only the terminal's own answer is an outcome.
func (a *planActor) task(due plan.Activity, p plan.Plan, stored plan.Stored) func(context.Context) plan.Outcome {
	t, request := a.Tree, loan{terminal: p.Terminal, purpose: toFinish}
	if due == plan.Preparing {
		request.purpose = toBegin
	}
	settings, current := stored.Settings(), stored.Config()
	return func(ctx context.Context) plan.Outcome {
		for {
			var saved runner.Saved
			err := t.withTerminal(ctx, request, func(conn *terminal.Conn) (err error) {
				saved, err = t.act(ctx, conn, due, p, settings, current)
				return err
			})
			if fault.Is(err, fault.Unreachable) && ctx.Err() == nil {
				continue
			}
			outcome := plan.Outcome{Intent: p.Intent, Sandbox: saved.Sandbox, Content: saved.Content}
			if err != nil {
				outcome.Error = err.Error()
			}
			return outcome
		}
	}
}

func (t *Tree) act(ctx context.Context, conn *terminal.Conn, due plan.Activity, p plan.Plan, settings plan.Settings, current config.Config) (runner.Saved, error) {
	workspace := runner.Workspace{Owner: p.ID, Policy: settings.Checkpoint}
	switch due {
	case plan.Preparing:
		prepare := runner.Prepare{
			Workspace: workspace, Dir: settings.Source.Dir, URL: settings.Source.URL,
			Env: t.environment(p.ID, p.Terminal, current.Terminals[p.Terminal]),
		}
		if p.Terminal == config.Local {
			prepare.Omit = []string{t.DataDir}
		}
		return conn.Prepare(ctx, prepare)
	case plan.Reclaiming:
		_, err := conn.Stop(ctx, *p.Try.Leftover)
		return runner.Saved{}, err
	case plan.Restoring:
		return runner.Saved{}, conn.Restore(ctx, runner.Restore{Workspace: workspace, Tree: p.LastGood.Tree, Intent: p.Intent})
	default:
		failpoint.Reach("before-checkpoint")
		defer failpoint.Reach("after-checkpoint")
		return conn.Save(ctx, workspace)
	}
}
