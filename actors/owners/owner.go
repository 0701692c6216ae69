// Package owners has the actor of a plan or an issue.
package owners

import (
	"agentsctl/actors/operations"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/failpoint"
)

// Kind has an actor for each owner that is active, named by the owner's id.
var Kind = system.Kind{
	Noun:  "owner",
	New:   func(i *system.Incarnation) system.Actor { return &actor{Incarnation: i} },
	Names: func(_ *system.System, tx *cluster.Tx) []string { return store.LiveOwners(tx) },
	Needed: func(s *system.System, tx *cluster.Tx, id string) (active bool) {
		_ = s.Store.Read(tx, id, func(o work.Owner) { active = o.Active() }) // An owner that panics is parked.
		return active
	},
	WokenBy: []system.Trigger{
		{Topic: store.Plans.Name, Name: system.SameID},
		{Topic: store.Issues.Name, Name: system.SameID},
		{Topic: store.Runs.Name, Name: system.SecondPart},
	},
	GiveUp: func(s *system.System, id, reason string) { s.Store.Park(id, reason) },
}

// actor collects the result of its owner's run, and performs the operation that is due.
type actor struct {
	*system.Incarnation
	underway system.Underway
}

// ownerState is what the actor needs to know about its owner.
type ownerState struct {
	due           work.Operation
	active, ended bool
}

func (a *actor) Reconcile(system.Wake) {
	failpoint.Reach("owner-" + a.Name)
	var now ownerState
	committed := a.Commit(func(tx *cluster.Tx) {
		now = ownerState{ended: true}
		_ = a.Store.Read(tx, a.Name, func(o work.Owner) { // An owner that panics is parked, and so has nothing due.
			if o.Collectable() {
				o.Collect()
				a.Store.Save(tx, o)
			}
			now = ownerState{due: o.Due(), active: o.Active(), ended: o.Ended()}
		})
	})
	if !committed {
		return
	}
	if now.due == nil {
		a.underway.End()
	} else if !a.underway.Is(now.due.Target().Intent) {
		a.begin(now.due)
	}
	if now.ended && !now.active {
		a.Envs.Set(a.Name, nil)
	}
	if !now.active {
		a.Mailbox.Retire()
	}
}

func (a *actor) begin(operation work.Operation) {
	ctx := a.underway.Begin(a.Ctx, operation.Target().Intent)
	a.Go(ctx, func() func() {
		result, err := operations.For(a.System, a.Name, system.ToFinish).Perform(ctx, operation)
		return func() {
			a.underway.End()
			a.finish(operation.Target().Terminal, work.OutcomeOf(operation, result, err))
		}
	})
}

// finish commits an outcome. If the owner then queues a run, the same commit grants its slot.
func (a *actor) finish(terminal string, outcome work.Outcome) {
	err := a.Slots.Commit(terminal, func(tx *cluster.Tx) error {
		_ = a.Store.Change(tx, a.Name, func(o work.Owner) { o.Finish(outcome) }) // An owner that panics is parked.
		return nil
	})
	if fault.Is(err, fault.Refused) { // For example, an agent proposed steps that cannot be stored during an upgrade.
		a.Store.Park(a.Name, err.Error())
	} else if system.Succeeded(err) && outcome.Error == nil {
		failpoint.Reach("after-commit")
	}
}
