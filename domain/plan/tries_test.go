package plan_test

import (
	"strings"
	"testing"

	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

const loop = "steps: [{name: s, run: x}, {name: a, agent: codex, prompt: fix it, verify: make test, retries: 3}]"

var said = onThread("t1", "")

// failedOnce returns a plan whose agent is about to make its second try.
func failedOnce(t *testing.T, text string) *harness {
	h := started(t, text)
	h.play(success, said, crash)
	return h
}

func TestATryThatFailsItsCheckOrRunsOutOfTimeIsKept(t *testing.T) {
	h := started(t, loop)
	h.play(success, said, run.Result{Class: run.Crash, Detail: "exit code 2", Opening: "first error", Message: "FAIL: TestX", ExitCode: new(2)})
	h.expectText(h.command.Input, "make test", "first error", "FAIL: TestX", "still in the working directory", "$AGENTS_CHECK_LOGS/stdout.log", "fix it")
	if h.command.Thread != "t1" || h.command.FailedCheck != "p-3" {
		t.Errorf("the next try is %+v", h.command)
	}
	h.play(onThread("t1", run.Timeout), said, crash, said, crash)
	h.expect("errored 1/2 [saaaa] pre_execute() step(s) try(sa) try(saa) try(saaa) try(saaaa)")
	h.expectText(h.plan.Error, "failed its verify", "is kept", "plan resume p --verify")
	h.expectError(h.apply(plan.ApplyOptions{}), "never passed")

	h.goOn()
	h.play(said, success)
	h.expect("complete 2/2 [saaaaa] pre_execute() step(s) try(sa) try(saa) try(saaa) try(saaaa) step(saaaaa)")
}

func TestACrashOrCtrlCUndoesOnlyItsOwnTry(t *testing.T) {
	h := failedOnce(t, loop)
	h.play(onThread("t1", run.Crash))
	h.expect("processing 1/2 [sa] pre_execute() step(s) try(sa) failure(saa)")
	h.expectText(h.command.Input, "Those of earlier tries are still")
	h.expectError(h.deleteCheckpoint("c2"), "began from it")
	h.play(said)
	h.launch()
	h.do((*plan.Machine).Halt)
	h.exit(stopped)
	h.settle()
	h.expect("errored+paused+interrupted 1/2 [sa] pre_execute() step(s) try(sa) failure(saa) failure(saa)")
}

func TestTriesThatChangeNothingEndTheLoop(t *testing.T) {
	h := failedOnce(t, strings.Replace(loop, "retries: 3", "retries: 50", 1))
	idle := func() {
		before := h.sandbox
		h.launch()
		h.sandbox = before
		h.exit(said)
		h.settle()
		h.play(crash)
	}
	idle()
	h.play(said, crash)
	idle()
	if h.plan.State != plan.Processing {
		t.Fatalf("it gave up after one such try: %s", h)
	}
	idle()
	h.expectText(h.plan.Error, "failed its verify", "last 2 tries changed no file")
}

func TestARollbackGoesToATryOrToBeforeThemAll(t *testing.T) {
	h := failedOnce(t, loop)
	h.play(said, crash, said, success)
	h.rollBackTo("c3")
	h.goOn()
	h.expectText(h.command.Input, "unfinished work from an earlier try")
	h.play(onThread("t2", run.Crash))
	if h.sandbox != "sa" || h.plan.NextStep() != 1 {
		t.Fatalf("got %s", h)
	}
	h.must(func(m *plan.Machine) error { return m.RollBack("again", work.Target{Before: "a"}) })
	h.settle()
	if h.sandbox != "s" || h.plan.LastGood.Began != "" {
		t.Fatalf("got %s", h)
	}
}

func TestOnlyTheCheckRunsAfterAFixByHand(t *testing.T) {
	h := failedOnce(t, loop)
	atVerify := func(m *plan.Machine) error { return m.ResumeAtVerify(nil) }
	h.expectError(h.try(atVerify), "it is running")
	h.must((*plan.Machine).Pause)
	h.must(atVerify)
	h.settle()
	h.play(crash)
	h.expect("errored 1/2 [sa] pre_execute() step(s) try(sa) try(sa)")
	h.must(atVerify)
	h.settle()
	h.play(success)
	h.expect("complete 2/2 [sa] pre_execute() step(s) try(sa) try(sa) step(sa)")
}

func TestARunFromBeforeAFixByHandUndoesNothing(t *testing.T) {
	h := failedOnce(t, loop)
	h.launch()
	h.do((*plan.Machine).Orphan)
	h.exit(crash)
	h.must(func(m *plan.Machine) error { return m.ResumeAtVerify(nil) })
	h.settle()
	h.play(success)
	h.expect("complete 2/2 [saa] pre_execute() step(s) try(sa) step(saa)")
}

func TestAFixByHandIsCheckedAlthoughTheStepHadPassedBeforeIt(t *testing.T) {
	h := failedOnce(t, loop)
	h.play(said)
	h.launch()
	h.exit(success)
	h.act("a file cannot be read")
	h.must(func(m *plan.Machine) error { return m.ResumeAtVerify(nil) })
	h.settle()
	h.play(crash)
	h.expect("errored 1/2 [saa] pre_execute() step(s) try(sa) try(saa)")
}

func TestACorrectedFileGoesOnFromTheTriesButCannotPassThemOff(t *testing.T) {
	h := failedOnce(t, loop)
	h.must((*plan.Machine).Pause)
	h.expectError(h.resume(h.spec("steps: [{name: s, run: x}]")), "unfinished work", "--before 2")
	h.expectError(h.resume(h.spec("steps: [{name: s, run: x}, {name: b, agent: codex, prompt: other}]")), "drops the step a")
	h.must(func(m *plan.Machine) error { return m.Resume(h.spec(strings.Replace(loop, "fix it", "try harder", 1))) })
	h.settle()
	h.expect("processing 1/2 [sa] pre_execute() step(s) try(sa)")
	h.expectText(h.command.Input, "still in the working directory", "try harder")
	h.expectText(h.said(event.Warning), "--before 2")
}

func TestATryIsUndoneInMidUpgradeAndInAPlanOfThePreviousRelease(t *testing.T) {
	for _, age := range []func(*harness){
		func(h *harness) { h.upgrading = true },
		func(h *harness) {
			step := h.steps[1]
			step.Spec.OnFailure = ""
			h.steps[1] = step
		},
	} {
		h := started(t, loop)
		age(h)
		h.play(success, said, crash)
		h.expect("processing 1/2 [s] pre_execute() step(s) failure(sa)")
	}
}
