package actors_test

import (
	"strings"
	"testing"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// loseTurn leaves a running issue with a record on which its rules panic.
func (r *rig) loseTurn(key string) {
	r.check(r.store.Update(func(tx *cluster.Tx) error {
		i, _ := store.Issues.Get(tx, key)
		i.Turn = nil
		store.Issues.Put(tx, key, i)
		return nil
	}))
}

func TestARecordThatMakesARulePanicParksItsOwnerAlone(t *testing.T) {
	r := newRig(t)
	board := r.board()
	board.untilIn(board.queue(), "in_progress")
	r.loseTurn("GW-1")
	r.restart()

	r.Until("the status names the issue", func() bool {
		return strings.Contains(strings.Join(call(r, r.Service.Status, api.None{}).Errors, "\n"), "GW-1")
	})
	contains(t, call(r, r.ShowIssue, api.Ref{ID: "GW-1"}).Problem, "internal error", "nil pointer")
	contains(t, call(r, r.ExplainIssue, api.Ref{ID: "GW-1"}).Detail, "internal error")
	r.untilPlanIs(r.run(`steps: [{run: "true"}]`), plan.Complete)
	board.answer("GW-2-1", "[review]")
	board.untilIn(board.queue(), "review")
	equal(t, "issues that are listed", len(call(r, r.ListIssues, api.ListIssues{})), 2)

	board.answer("GW-1-1", "[review]")
	r.Until("its run has given its slot back", func() bool { return len(call(r, r.Service.Status, api.None{}).Inflight) == 0 })
	finish(r, r.ForgetIssue, api.Delete{Intent: newRequest("GW-1"), RecordsOnly: true})
	equal(t, "errors once it is forgotten", strings.Join(call(r, r.Service.Status, api.None{}).Errors, "\n"), "")
}
