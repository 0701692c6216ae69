package actors_test

import (
	"testing"

	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

func TestAPlanIsCheckpointedUndoneAndApplied(t *testing.T) {
	r := newRig(t)
	r.Write("app/file", "old\n")
	ref := r.run(`{source: ` + r.Path("app") + `, steps: [{run: "echo new > file"}, {run: "echo junk > junk; test -e $BED/fixed"}]}`)
	p := r.untilPlanIs(ref, plan.Errored)
	equal(t, "checkpoints", r.checkpoints(ref.ID), "pre_execute step failure")
	equal(t, "the failed step's file is left", r.Exists(p.Sandbox+"/junk"), false)

	r.Write("fixed", "")
	call(r, r.ResumePlan, api.Drive{Ref: ref})
	r.untilPlanIs(ref, plan.Complete)
	finish(r, r.ApplyPlan, api.Apply{Intent: newRequest(ref.ID)})
	equal(t, "the source", r.Read("app/file")+r.Read("app/junk"), "new\njunk\n")
}

func TestRunsOutliveTheirControllerAndStartOnce(t *testing.T) {
	r := newRig(t)
	board := r.board()
	number := board.queue()
	r.untilStarted("GW-1-1")
	ref := r.run(`steps: [{agent: script, prompt: Go.}]`)
	r.untilStarted("GW-1-1 " + ref.ID + "-1")

	r.restart()
	board.answer("GW-1-1", "[review]")
	board.answer(ref.ID+"-1", "Done.")
	board.untilIn(number, "review")
	r.untilPlanIs(ref, plan.Complete)
	equal(t, "starts", r.starts(), "GW-1-1 "+ref.ID+"-1")
}

// owner is a plan or an issue whose agent has run once, and has written the file `work`.
type owner struct {
	id, workspace string
	rollBack      func(request api.Intent, checkpoint string) api.RollbackReply
	remove        func(request api.Intent)
}

func forEachOwner(t *testing.T, test func(*testing.T, *rig, owner)) {
	t.Run("a plan", func(t *testing.T) {
		r := newRig(t)
		ref := r.run(`steps: [{run: "echo > work"}]`)
		test(t, r, owner{
			ref.ID, r.untilPlanIs(ref, plan.Complete).Sandbox,
			func(request api.Intent, to string) api.RollbackReply {
				return finish(r, r.RollbackPlan, api.Rollback{Intent: request, Target: work.Target{Checkpoint: to}})
			},
			func(request api.Intent) { finish(r, r.DeletePlan, api.Delete{Intent: request}) },
		})
	})
	t.Run("an issue", func(t *testing.T) {
		r := newRig(t)
		board := r.board()
		board.answer("GW-1-1", "[review]")
		board.untilIn(board.queue(), "review")
		var shown api.Issue
		r.Until("its outbox is empty", func() bool {
			shown = call(r, r.ShowIssue, api.Ref{ID: "GW-1"})
			return shown.Outbox == 0
		})
		test(t, r, owner{
			"GW-1", shown.Workspace,
			func(request api.Intent, to string) api.RollbackReply {
				return finish(r, r.RollbackIssue, api.IssueRollback{Intent: request, Checkpoint: to})
			},
			func(request api.Intent) { finish(r, r.ForgetIssue, api.Delete{Intent: request}) },
		})
	})
}

func TestARollbackIsMadeOnceAndCanBeUndone(t *testing.T) {
	forEachOwner(t, func(t *testing.T, r *rig, o owner) {
		request := newRequest(o.id)
		undo := o.rollBack(request, "c1").UndoCheckpointID
		equal(t, "the file is there after the rollback", r.Exists(o.workspace+"/work"), false)
		o.rollBack(newRequest(o.id), undo)

		r.restart()
		equal(t, "the answer to a late copy of the first request", o.rollBack(request, "c1").UndoCheckpointID, undo)
		equal(t, "the file is there in the end", r.Exists(o.workspace+"/work"), true)
		equal(t, "checkpoints", len(call(r, r.ListCheckpoints, api.Ref{ID: o.id})), 4)
	})
}

func TestACheckpointIsTakenAndDeletedOnceForEachRequest(t *testing.T) {
	forEachOwner(t, func(t *testing.T, r *rig, o owner) {
		before, take := r.checkpoints(o.id), newRequest(o.id)
		taken := call(r, r.CreateCheckpoint, take)
		equal(t, "the second answer", call(r, r.CreateCheckpoint, take).ID, taken.ID)
		equal(t, "checkpoints", r.checkpoints(o.id), before+" manual")

		drop := api.DeleteCheckpoint{Intent: newRequest(o.id), Checkpoint: taken.ID}
		call(r, r.DeleteCheckpoint, drop)
		call(r, r.DeleteCheckpoint, drop)
		equal(t, "checkpoints", r.checkpoints(o.id), before)
		_, err := r.DeleteCheckpoint(t.Context(), api.DeleteCheckpoint{Intent: newRequest(o.id), Checkpoint: "c1"})
		equal(t, "why the first stays", fault.From(err).Reason, "checkpoint_in_use")
	})
}

func TestADeletionRemovesTheWorkspaceAndCanBeRepeated(t *testing.T) {
	forEachOwner(t, func(t *testing.T, r *rig, o owner) {
		request := newRequest(o.id)
		o.remove(request)
		o.remove(request)
		equal(t, "the workspace is there", r.Exists(o.workspace), false)
		_, err := r.ListCheckpoints(t.Context(), api.Ref{ID: o.id})
		equal(t, "it is not found", fault.Is(err, fault.NotFound), true)
	})
}

func TestRetentionKeepsWorkThatWasNeverDelivered(t *testing.T) {
	r := newRig(t)
	idle := r.untilPlanIs(r.run(`steps: [{run: "true"}]`), plan.Complete)
	worked := r.untilPlanIs(r.run(`steps: [{run: "echo > work"}]`), plan.Complete)
	r.configure("retention: 100ms\n")
	r.Until("one is removed and one is kept", func() bool { return !r.Exists(idle.Sandbox) && len(call(r, r.ListKept, api.Ref{})) == 1 })
	equal(t, "the work is there", r.Exists(worked.Sandbox+"/work"), true)
}
