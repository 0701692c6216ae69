package plan_test

import (
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

const threeSteps = "steps: [{name: a, run: x}, {name: b, run: y}, {name: c, run: z}]"

func TestARollbackRewindsThePositionAndCanBeUndone(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, success)
	before := h.completed()
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Before: "b"}) })
	h.settle()
	h.expect("queued+paused 1/3 [a] pre_execute() step(a) step(ab) step(abc) pre_rollback(abc)")
	h.expectText(h.said(event.PlanRolledBack), "to p-c2, discarding b, c", "plan rollback p p-c5")

	h.rollBackTo("p-c5")
	if h.completed() != before || h.sandbox != "abc" {
		t.Errorf("got %s and %q, want %s", h.completed(), h.sandbox, before)
	}
	h.goOn()
	if h.plan.State != plan.Complete || len(h.finished) != 3 {
		t.Errorf("after %d runs: %s", len(h.finished), h)
	}
}

func TestARollbackIntoAnEarlierHistoryBringsBackItsSteps(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success, success)
	first := h.completed()
	h.rollBackTo("c1")
	h.must(func(m *plan.Machine) error { return m.Resume(h.spec("steps: [{name: z, run: other}]")) })
	h.settle()
	h.play(success)
	h.rollBackTo("c3")
	if h.completed() != first || h.steps[0].Spec.Name != "a" {
		t.Errorf("got %s, want %s", h.completed(), first)
	}
	h.expectText(h.said(event.PlanRolledBack), "discarding z")
}

func TestUndoingARollbackBringsBackTheCorrectedStepsThatItDisplaced(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, success)
	h.rollBackTo("c2")
	h.must(func(m *plan.Machine) error {
		return m.Resume(h.spec("steps: [{name: a, run: x}, {name: z, run: other}]"))
	})
	h.settle()
	h.play(crash)
	h.rollBackTo("c4")
	h.rollBackTo(h.plan.Request.UndoID)
	h.goOn()
	h.play(success)
	if h.plan.State != plan.Complete || h.sandbox != "az" {
		t.Errorf("got %s", h)
	}
}

func TestARollbackCallsOffApplyingAtTheEnd(t *testing.T) {
	h := started(t, withSource)
	h.must(func(m *plan.Machine) error { return m.ApplyAtEnd(false) })
	h.play(success)
	h.launch()
	h.exit(success)
	h.must(func(m *plan.Machine) error {
		return m.RollBack("request", work.Target{Checkpoint: "c1", Paths: []checkpoint.Path{"typo"}})
	})
	h.act("")
	h.act("no such path")
	h.settle()
	h.expect("complete 2/2 [ab] pre_execute() step(a) step(ab)")
	h.expectError(h.plan.Request.Failure, "no such path")
}

func TestARollbackStopsTheRunningStepFirstAndKeepsItsWork(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success)
	h.launch()
	h.rollBackTo("c1")
	if !h.run.Unwanted || h.sandbox != "ab" {
		t.Fatalf("run %+v, sandbox %q", h.run, h.sandbox)
	}
	h.exit(stopped)
	h.settle()
	h.expect("queued+paused 0/2 [] pre_execute() step(a) pre_rollback(ab)")

	// Its undo gives that work back, but the step does not run again on top of it.
	h.rollBackTo("c3")
	h.expect("queued+paused 1/2 [ab] pre_execute() step(a) pre_rollback(ab) pre_rollback()")
	h.goOn()
	h.play(success)
	if h.sandbox != "ab" {
		t.Errorf("got %s", h)
	}
}

func TestARollbackOfPathsLeavesThePositionAndOutlastsAFailedStep(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, crash)
	h.rollBackTo("c1", "a")
	h.expect("queued+paused 2/3 [b] pre_execute() step(a) step(ab) failure(abc) pre_rollback(ab)")
	h.goOn()
	h.play(crash)
	if h.sandbox != "b" {
		t.Errorf("the undo gave %q", h.sandbox)
	}
	h.goOn()
	h.play(success)
	h.rollBackTo("c1", "b")
	if h.plan.State != plan.Complete || h.plan.Paused {
		t.Errorf("got %s", h)
	}
}

func TestAfterARollbackANewThreadIsToldTheStepsThatStand(t *testing.T) {
	h := started(t, twoAgents)
	h.play(onThread("t1", ""), onThread("t1", ""))
	h.rollBackTo("c2")
	h.goOn()
	h.expectText(h.command.Input, "- a: said on t1", "second")
	if h.command.Thread != "" {
		t.Errorf("it continues %q", h.command.Thread)
	}
}

func TestARollbackThatCannotBeMadeLeavesThePlanAsItStood(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success, crash)
	before, reason := h.String(), h.plan.Error
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: "c1"}) })
	h.act("the store is damaged")
	h.expect(before)
	h.expectError(h.plan.Request.Failure, "not touched", "the store is damaged")
	if h.plan.Error != reason {
		t.Errorf("the plan's error is now %q", h.plan.Error)
	}
}

func TestARollbackThatIsCutShortIsFinishedBeforeAnyStep(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: "c2"}) })
	h.act("")
	h.act("disk full")
	h.expectText(h.plan.Error, "cut short", "disk full", "plan resume p")
	h.expectError(h.apply(plan.ApplyOptions{Partial: true}), "half restored")
	h.must(func(m *plan.Machine) error { return m.Resume(nil) })
	if h.run != nil {
		t.Fatalf("run %s is queued already", h.run.ID())
	}
	h.settle()
	h.play(success)
	h.expect("complete 2/2 [ab] pre_execute() step(a) step(ab) pre_rollback(ab) step(ab)")
}

func TestAControllerThatInheritsARollbackStartsNoStepAfterIt(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: "c2"}) })
	h.must(func(m *plan.Machine) error { return m.Resume(nil) })
	h.do((*plan.Machine).Orphan)
	h.settle()
	h.expect("queued+paused 1/2 [a] pre_execute() step(a) step(ab) pre_rollback(ab)")
}

func TestRollbacksThatAreRefused(t *testing.T) {
	first := work.Target{Checkpoint: "c1"}
	for name, c := range map[string]struct {
		header string
		before func(*harness)
		target work.Target
		want   string
	}{
		"applied":           {before: func(h *harness) { _ = h.apply(plan.ApplyOptions{Partial: true}); h.settle() }, target: first, want: "terminal_applied"},
		"cancelled":         {before: func(h *harness) { h.must((*plan.Machine).Cancel) }, target: first, want: "terminal_cancelled"},
		"during another":    {before: func(h *harness) { _ = h.rollback(first) }, target: first, want: "while it is rolling back"},
		"checkpoints off":   {header: "checkpoint: false\n", target: first, want: "`checkpoint: false`"},
		"another plan's":    {target: work.Target{Checkpoint: "q-c1"}, want: "belongs to another plan"},
		"no such one":       {target: work.Target{Checkpoint: "p-c9"}, want: "not found"},
		"a mistyped step":   {target: work.Target{Before: "bb"}, want: "did you mean"},
		"a step to come":    {target: work.Target{Before: "3"}, want: "has not come as far as c"},
		"a path outside it": {target: work.Target{Checkpoint: "c1", Paths: []checkpoint.Path{"a/../../x"}}, want: "not within the sandbox"},
	} {
		t.Run(name, func(t *testing.T) {
			h := started(t, c.header+threeSteps)
			h.play(success, crash)
			if c.before != nil {
				c.before(h)
			}
			h.expectError(h.rollback(c.target), c.want)
		})
	}
}

func TestOnlyCheckpointsThatNothingDependsOnCanBeDeleted(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success, crash)
	h.expectError(h.deleteCheckpoint("c1"), "apply")
	h.expectError(h.deleteCheckpoint("c3"), "resume")
	for _, id := range []string{"c2", "c4"} {
		if err := h.deleteCheckpoint(id); err != nil {
			t.Fatal(err)
		}
	}
	h.expect("errored 2/3 [ab] pre_execute() step(ab)")
	h.expectError(h.rollback(work.Target{Before: "b"}), "was deleted")
}

func TestWhatWasSavedBeforeADeletionIsSavedAgain(t *testing.T) {
	h := started(t, threeSteps)
	h.play(success, success)
	h.launch()
	h.exit(run.Result{})
	h.do((*plan.Machine).Collect)
	late := work.OutcomeOf(h.machine().Due(), work.Saved{}, nil)
	_, began, _ := h.machine().BeginCheckpoint()
	if err := h.deleteCheckpoint("c2"); err != nil {
		t.Fatal(err)
	}
	h.do(func(m *plan.Machine) {
		m.Finish(late)
		m.FinishCheckpoint(began, work.Saved{})
	})
	h.expect("processing 2/3 [abc] pre_execute() step(ab)")
	h.settle()
	h.expect("complete 3/3 [abc] pre_execute() step(ab) step(abc)")
}
