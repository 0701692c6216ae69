package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/issue"
	"agentsctl/domain/retention"
	"agentsctl/domain/travel"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/terminal"
)

// owner is a plan or an item, within one transaction.
type owner interface {
	Collectable() bool
	Collect()
	Finish(checkpoint.Outcome)
	// due reports false if nothing is needed of a terminal.
	due() (job, bool)
	// busy reports whether it needs an actor, and ended whether it will start no more runs.
	busy() bool
	ended() bool
	park(reason string)
	// bookkeeping is what the directory of its next run is to keep.
	bookkeeping() []byte
	// source is the URL, or the directory on its terminal, that its sandbox was made from; empty if there is none.
	source() string
	save()

	Mirror(checkpoint.Record) travel.Copy
	Finished() (retention.Finished, bool)
	// searches come before Expire, and occupied is true until that is over.
	searches() []search
	Expire()
	occupied() bool
}

func (t *Tree) ownerOf(tx *cluster.Tx, id string) owner {
	if issue.IsKey(id) {
		return itemOwner{t, tx, t.Store.LoadIssue(tx, id)}
	}
	return planOwner{t, tx, t.Store.Load(tx, id)}
}

// MirrorOf returns where any owner's checkpoint belongs besides.
func (t *Tree) MirrorOf(tx *cluster.Tx) func(checkpoint.Record) travel.Copy {
	return func(record checkpoint.Record) travel.Copy { return t.ownerOf(tx, record.Owner).Mirror(record) }
}

func kindOf(id string) string {
	if issue.IsKey(id) {
		return "item"
	}
	return "plan"
}

// ownerActor drives one owner: it takes in its runs, and performs the activities
// that work on its workspace.
type ownerActor struct {
	tree *Tree
	*life
	id       string
	underway underway
}

func (a *ownerActor) Receive(c actor.Context) {
	if !receive(&a.life, a.tree, c) {
		return
	}
	failpoint.Reach(kindOf(a.id) + "-" + a.id)
	var j job
	var perform effect
	var due, busy, ended bool
	if !ok(a.Store.Update(func(tx *cluster.Tx) error {
		o := a.ownerOf(tx, a.id)
		if o.Collectable() {
			o.Collect()
			o.save()
		}
		perform, busy, ended = nil, o.busy(), o.ended()
		if j, due = o.due(); due && !a.underway.is(j.intent) {
			perform = j.effect()
		}
		return nil
	})) {
		return
	}
	if !due {
		a.underway.end()
	}
	if perform != nil {
		a.begin(j, perform)
	}
	if ended {
		a.SetEnv(a.id, nil)
	}
	if !busy {
		c.Send(c.Parent(), atRest(a.id))
	}
}

func (a *ownerActor) begin(j job, perform effect) {
	ctx, request := a.underway.begin(a.ctx, j.intent), loanFor(j.terminal, j.begins)
	a.perform(func() func() {
		outcome := checkpoint.Outcome{Intent: j.intent, Era: j.era}
		outcome.Error = a.tree.persist(ctx, request, func(conn *terminal.Conn) error { return perform(ctx, conn, &outcome) })
		return func() {
			if ctx.Err() != nil {
				return
			}
			a.underway.end()
			err := a.UpdateOn(j.terminal, func(tx *cluster.Tx) error {
				o := a.ownerOf(tx, a.id)
				o.Finish(outcome)
				o.save()
				return nil
			})
			if ok(err) && outcome.Error == nil {
				failpoint.Reach("after-commit")
			}
		}
	})
}
