package actors

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/plan"
	"agentsctl/transport/failpoint"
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
			task = a.task(due, m)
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
	if p.Ended() || p.ID == "" {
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
			if ok(err) && outcome.Error == nil {
				failpoint.Reach("after-commit")
			}
		}
	})
}
