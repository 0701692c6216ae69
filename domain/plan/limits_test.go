package plan_test

import (
	"testing"
	"time"

	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

func TestChangingAProtectedPathConstrainsThePlanUntilARollback(t *testing.T) {
	h := started(t, "protect: [b]\n"+threeSteps)
	h.play(success, success)
	h.expect("constrained 2/3 [ab] pre_execute() step(a) step(ab)")
	h.expectText(h.plan.Error, "after b", "(protect: b)", "plan rollback p --before 2")
	h.expectError(h.resume(nil), "terminal_constrained", "rollback")
	h.expectError(h.apply(plan.ApplyOptions{Partial: true}), "terminal_constrained")
	h.rollBackTo("c3") // It still has the change, and a file that is silent on `protect` lifts nothing.
	h.must(func(m *plan.Machine) error { return m.Resume(h.spec(threeSteps)) })
	h.settle()
	h.expect("constrained 2/3 [ab] pre_execute() step(a) step(ab) pre_rollback(ab)")
	h.rollBackTo("c1", "b")
	h.goOn()
	h.play(success)
	h.expect("complete 3/3 [ac] pre_execute() step(a) step(ab) pre_rollback(ab) pre_rollback(ab) step(ac)")
}

func TestProtectHoldsWithoutCheckpoints(t *testing.T) {
	h := started(t, "protect: [b]\ncheckpoint: false\n"+twoSteps)
	h.play(success, success)
	h.expect("constrained 2/2 [ab]")
}

func TestARunGetsOnlyWhatIsLeftOfTheTimeBudget(t *testing.T) {
	h := started(t, "budget: {time: 1h}\nsteps: [{name: a, run: x}, {name: b, run: y, retries: 5}]")
	h.play(run.Result{Took: 40 * time.Minute})
	if h.command.Timeout != 20*time.Minute {
		t.Errorf("the second step may take %s", h.command.Timeout)
	}
	h.play(run.Result{Class: run.Timeout, Took: 20 * time.Minute})
	h.expect("constrained 1/2 [a] pre_execute() step(a) failure(ab)")
	h.expectText(h.plan.Error, "budget.time: 1h")
}

func TestNoRollbackGivesBackSpentTokens(t *testing.T) {
	spend := func(tokens int64) run.Result { return run.Result{Thread: "t", Totals: run.Usage{InputTokens: tokens}} }
	h := started(t, "budget: {tokens: 100}\n"+twoAgents)
	h.play(spend(101))
	h.expect("constrained 1/2 [a] pre_execute() step(a)")
	h.expectText(h.plan.Error, "101 tokens (budget.tokens: 100)")
	h.rollBackTo("c2")
	h.expectError(h.resume(nil), "budget is spent", "--file")
	if outlook, err := h.machine().DryRun(nil); err != nil || outlook.Eligible || outlook.Reason != "budget_spent" {
		t.Errorf("a dry run gives %+v and %v", outlook, err)
	}
	h.must(func(m *plan.Machine) error { return m.Resume(h.spec("budget: {tokens: 200}\n" + twoAgents)) })
	h.settle()
	h.play(spend(100))
	h.expect("constrained 2/2 [ab] pre_execute() step(a) pre_rollback(a) step(ab)")
}
