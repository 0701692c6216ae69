package plan_test

import (
	"testing"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
)

const withSource = "source: /src\n" + twoSteps

func TestAnApplyCheckpointsTheSourceBeforeItWrites(t *testing.T) {
	h := started(t, withSource)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
	h.act("")
	h.expect("processing 2/2 [ab] pre_execute() step(a) step(ab) pre_apply(before)")
	h.expectError(h.try((*plan.Machine).Cancel), "while it is applying")
	h.do((*plan.Machine).Halt)
	h.do((*plan.Machine).Orphan)
	h.settle()
	if h.plan.State != plan.Applied || h.plan.Phase != plan.Apply || h.source != "ab" {
		t.Errorf("got %s in phase %s, and the source is %q", h, h.plan.Phase, h.source)
	}
	h.expectError(h.resume(nil), "terminal_applied")
}

func TestAnUnfinishedPlanIsAppliedOnlyAsPartialAndAtRest(t *testing.T) {
	h := started(t, withSource)
	h.expectError(h.apply(plan.ApplyOptions{Partial: true}), "it is running")
	h.play(success, crash)
	h.expectError(h.apply(plan.ApplyOptions{}), "not complete: b", "--partial")
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{Partial: true}) })
	h.settle()
	h.expectText(h.said(event.PlanApplied), "applied 1 change to /src", "not complete: b")
}

func TestAnApplyThatWasUndoneCanBeTriedAgain(t *testing.T) {
	h := started(t, withSource)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
	h.act("")
	h.do(func(m *plan.Machine) {
		m.Finish(work.OutcomeOf(m.Due(), work.Applied{Undone: fault.New(fault.Failed, "disk full")}, nil))
	})
	h.expectError(h.plan.Request.Failure, "nothing was applied: disk full")
	if h.plan.State != plan.Complete || h.plan.Phase != plan.Execute {
		t.Fatalf("got %s in phase %s", h, h.plan.Phase)
	}
	h.expectError(h.rollback(work.Target{Checkpoint: "c4"}), "paths of the source")
	h.must(func(m *plan.Machine) error { return m.Apply("again", plan.ApplyOptions{}) })
	h.settle()
	if h.plan.State != plan.Applied {
		t.Errorf("got %s", h)
	}
}

func TestAnApplyThatIsStuckHalfWayAllowsNothingElse(t *testing.T) {
	h := started(t, withSource)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
	h.act("")
	h.act("the source is gone")
	h.expectText(h.plan.Error, "may hold a part", "the source is gone")
	h.expectError(h.rollback(work.Target{Checkpoint: "c1"}), "plan apply p")
	h.expectError(h.machine().CheckDeletable(false), "plan apply p")
	h.expectError(h.deleteCheckpoint("c4"), "not finished")
	h.must(func(m *plan.Machine) error { return m.Apply("again", plan.ApplyOptions{}) })
	h.settle()
	h.expect("applied 2/2 [ab] pre_execute() step(a) step(ab) pre_apply(before)")
}

func TestApplyingAtTheEndOutlastsAResumeAndReportsItsFailure(t *testing.T) {
	h := started(t, withSource)
	h.must(func(m *plan.Machine) error { return m.ApplyAtEnd(false) })
	h.play(success, crash)
	h.goOn()
	h.launch()
	h.exit(success)
	h.act("")
	h.act("conflict")
	h.expectText(h.plan.Error, "nothing was applied: conflict", "plan apply p")
	if h.plan.State != plan.Complete {
		t.Errorf("got %s", h)
	}
	h.expectError(created(t, twoSteps).try(func(m *plan.Machine) error { return m.ApplyAtEnd(false) }), "`source`")
}

func TestABranchIsForAGitSourceAndMustBeWellNamed(t *testing.T) {
	h := started(t, "source: https://example.com/app.git\n"+twoSteps)
	h.play(success, success)
	for _, name := range []string{"-f", "a b", "a..b", "a:b", "a/", "x.lock", ".x", "a/.b"} {
		h.expectError(h.apply(plan.ApplyOptions{Branch: name}), "no branch to be named")
	}
	if options, err := h.machine().Applicable(plan.ApplyOptions{}); err != nil || options.Branch != "agents/p" {
		t.Errorf("got %+v and %v", options, err)
	}
	h.expectError(started(t, withSource).apply(plan.ApplyOptions{Branch: "x"}), "git URL")
}

func TestADirectoryGetsNoBranchWhileAnOlderNodeMayLeadOrItsFilesAreHalfApplied(t *testing.T) {
	h := started(t, withSource)
	h.play(success, success)
	h.plan.Commit, h.upgrading = "abc", true
	h.expectError(h.apply(plan.ApplyOptions{Branch: "x"}), "until every node")
	h.upgrading = false
	h.must(func(m *plan.Machine) error { return m.Apply("request", plan.ApplyOptions{}) })
	h.act("")
	h.act("the source is gone")
	h.expectError(h.apply(plan.ApplyOptions{Branch: "x"}), "may hold a part")
}

func TestAPlanIsDeletedOnlyAtRestAndAfterItsFiles(t *testing.T) {
	h := started(t, twoSteps)
	remove := func(m *plan.Machine) error { return m.Delete("request", false) }
	h.expectError(h.try(remove), "plan cancel p")
	h.play(success, crash)
	h.must(remove)
	h.expectError(h.resume(nil), "while it is deleting")
	h.act("permission denied")
	if h.erased || h.plan.State != plan.Cancelled {
		t.Fatalf("got %s", h)
	}
	h.must(remove)
	h.act("")
	if !h.erased {
		t.Errorf("got %s", h)
	}
}
