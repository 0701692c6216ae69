package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

const (
	twoSteps  = "steps: [{name: a, run: x}, {name: b, run: y}]"
	twoAgents = "agent: codex\nsteps: [{name: a, prompt: first}, {name: b, prompt: second}]"
)

var (
	success = run.Result{}
	crash   = run.Result{Class: run.Crash, Detail: "exit code 1"}
	stopped = run.Result{Class: run.Stopped}
)

func onThread(id string, class run.Class) run.Result {
	return run.Result{Thread: id, Class: class, Message: "said on " + id}
}

func TestAStepIsCompleteWithItsCheckpointAndDecision(t *testing.T) {
	h := started(t, twoSteps)
	h.expect("processing 0/2 [] pre_execute()")
	h.play(success)
	want := plan.ResumePreview{Eligible: true, NextStep: 1, TotalSteps: 2, DecisionID: h.steps[0].DecisionID, CheckpointID: h.checkpoints[1].ID}
	if got := h.plan.ResumePreview(); got != want || want.DecisionID == h.steps[1].DecisionID {
		t.Errorf("got %+v, want %+v", got, want)
	}
	h.play(success)
	h.expect("complete 2/2 [ab] pre_execute() step(a) step(ab)")
}

func TestAFailedStepIsKeptThenUndone(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success, crash)
	h.expect("errored 1/2 [a] pre_execute() step(a) failure(ab)")
	if !strings.HasSuffix(h.plan.Error, "agentsctl plan resume p") || h.steps[1].Failure != run.Crash {
		t.Errorf("error %q, step %+v", h.plan.Error, h.steps[1])
	}
	h.goOn()
	h.play(success)
	h.expect("complete 2/2 [ab] pre_execute() step(a) failure(ab) step(ab)")
}

func TestAFailedVerifySpendsARetryAndTellsTheAgent(t *testing.T) {
	h := started(t, "steps: [{name: a, agent: codex, prompt: fix it, verify: make test, retries: 1, on_failure: undo}]")
	h.play(onThread("t1", ""), run.Result{Class: run.Crash, Detail: "exit code 2", Message: "FAIL: TestX"})
	h.expectText(h.command.Input, "make test", "FAIL: TestX", "changes were undone", "fix it")
	if h.command.Thread != "t1" {
		t.Errorf("the retry is on thread %q", h.command.Thread)
	}
	h.play(onThread("t1", ""), crash)
	h.expect("errored 0/1 [] pre_execute() failure(a) failure(a)")
}

func TestACutOffAgentKeepsItsWorkAndSpendsNoRetry(t *testing.T) {
	for _, class := range []run.Class{run.Transient, run.Stalled, run.Lost} {
		h := started(t, twoAgents)
		for _, delay := range []time.Duration{2 * time.Minute, 5 * time.Minute} {
			h.play(onThread("t1", class))
			h.expectText(h.command.Input, "cut off", "first")
			if h.run.NotBefore.Sub(h.now) != delay || h.command.Thread != "t1" {
				t.Errorf("%s: the retry is %+v", class, h.run)
			}
		}
		h.play(onThread("t1", class))
		h.expect("errored 0/2 [aaa] pre_execute()")
		h.goOn()
		h.play(onThread("t1", class))
		h.expect("processing 0/2 [aaaa] pre_execute()")
	}
}

func TestOnlyAnAgentHasAStallLimit(t *testing.T) {
	h := started(t, "steps: [{agent: codex, prompt: Work., verify: check}, {run: build}]")
	for _, want := range []time.Duration{30 * time.Minute, 0, 0} {
		if h.command.Stall != want {
			t.Errorf("%s may be silent for %s, want %s", h.run.Title, h.command.Stall, want)
		}
		h.play(success)
	}
}

func TestALostCommandIsAnOrdinaryFailure(t *testing.T) {
	h := started(t, twoSteps)
	h.play(run.Result{Class: run.Lost})
	h.expect("errored 0/2 [] pre_execute() failure(a)")
}

func TestAUsageLimitOnlyWaits(t *testing.T) {
	h := started(t, twoAgents)
	h.play(slices.Repeat([]run.Result{onThread("t1", run.UsageLimit)}, 4)...)
	h.expect("processing 0/2 [aaaa] pre_execute()")
	if h.command.Thread != "t1" {
		t.Errorf("it goes on on thread %q", h.command.Thread)
	}
}

func TestAFailedLoginKeepsTheWorkUntilAPersonResumes(t *testing.T) {
	h := started(t, twoAgents)
	h.play(onThread("t1", run.Auth))
	h.expect("errored 0/2 [a] pre_execute()")
	if err := h.resume(nil); err != nil || h.lifted != "codex" {
		t.Errorf("lifted %q, %v", h.lifted, err)
	}
	h.settle()
	if h.command.Thread != "t1" {
		t.Errorf("it goes on on thread %q", h.command.Thread)
	}
}

func TestEachAgentHasOneThread(t *testing.T) {
	h := started(t, "steps: [{agent: codex, prompt: x}, {agent: claude-code, prompt: /usage}, {agent: codex, prompt: z}]")
	h.play(onThread("t1", ""))
	if h.command.Thread != "" || !strings.HasPrefix(h.command.Input, "This is step 2") {
		t.Errorf("the second agent got %+v", h.command)
	}
	h.play(onThread("t2", ""))
	if h.command.Thread != "t1" || strings.Contains(h.command.Input, "said on t1") || !strings.Contains(h.command.Input, "step-2: said on t2") {
		t.Errorf("the first agent then got %+v", h.command)
	}
}

func TestALostThreadIsRebuiltOnceWithASummary(t *testing.T) {
	h := started(t, twoAgents)
	h.play(onThread("t1", ""), onThread("t1", run.ThreadLost))
	h.expect("processing 1/2 [a] pre_execute() step(a) failure(ab)")
	h.expectText(h.command.Input, "- a: said on t1", "second")
	if h.command.Thread != "" {
		t.Errorf("the lost thread %q is continued", h.command.Thread)
	}
	h.play(onThread("t2", run.ThreadLost))
	h.expect("errored 1/2 [a] pre_execute() step(a) failure(ab) failure(ab)")
}

func TestRunningTotalsBecomeEachRunsShare(t *testing.T) {
	total := func(thread string, class run.Class, tokens int64, cost float64) run.Result {
		return run.Result{Thread: thread, Class: class, Totals: run.Usage{InputTokens: tokens, CostUSD: &cost}}
	}
	h := started(t, twoAgents)
	h.play(total("t1", "", 100, 1), total("t1", run.Transient, 0, 0), total("t1", run.ThreadLost, 130, 1.5), total("t2", "", 400, 2))
	var shares []int64
	for _, r := range h.finished {
		shares = append(shares, r.Result.Usage.InputTokens)
	}
	if !slices.Equal(shares, []int64{100, 0, 30, 400}) || h.plan.Usage.InputTokens != 530 || *h.plan.Usage.CostUSD != 3.5 || h.steps[1].Usage.InputTokens != 430 {
		t.Errorf("shares %v, plan %+v", shares, h.plan.Usage)
	}
}

func TestADeniedWriteIsNotACleanSuccess(t *testing.T) {
	h := started(t, twoAgents)
	h.play(run.Result{Thread: "t1", Message: "Done.", Denied: []string{"$ touch x"}})
	h.expectText(h.steps[0].Message, "Done.", "was denied: $ touch x")
}

func TestArgumentsStayText(t *testing.T) {
	h := started(t, `{args: {a-b: "$(x) {{.c}}", c: no}, steps: [{agent: script, prompt: '{{ .a-b }} ${{ github.ref }} {{"{{"}}.c}}'}]}`)
	if want := "$(x) {{.c}} ${{ github.ref }} {{.c}}"; h.command.Input != want || !slices.Contains(h.command.Env, "ARG_A_B=$(x) {{.c}}") {
		t.Errorf("got %+v", h.command)
	}
}

func TestWithCheckpointsOffNothingIsUndone(t *testing.T) {
	h := started(t, "checkpoint: false\n"+twoSteps)
	h.play(success, crash)
	h.expect("errored 1/2 [ab]")
}

func TestAFailedCheckpointGetsNoIdAndDoesNotRepeatTheStep(t *testing.T) {
	h := started(t, twoSteps)
	h.launch()
	h.exit(success)
	h.act("cannot read x")
	h.expect("errored 0/2 [a] pre_execute()")
	h.expectText(h.plan.Error, "cannot read x")
	h.goOn()
	h.expect("processing 1/2 [a] pre_execute() step(a)")
}

func TestPause(t *testing.T) {
	t.Run("lets the step and its verify finish", func(t *testing.T) {
		h := started(t, "steps: [{name: a, run: x, verify: y}, {name: b, run: z}]")
		h.launch()
		h.must((*plan.Machine).Pause)
		h.exit(success)
		h.settle()
		h.play(success)
		h.expect("queued+paused 1/2 [a] pre_execute() step(a)")
	})
	t.Run("takes a waiting run out of the queue", func(t *testing.T) {
		h := started(t, twoSteps)
		h.must((*plan.Machine).Pause)
		h.expect("queued+paused 0/2 [] pre_execute()")
		h.goOn()
		h.play(success, success)
	})
}

func TestCtrlC(t *testing.T) {
	const undone = "errored+paused+interrupted 0/2 [] pre_execute() failure(a)"
	t.Run("undoes the step with no retry", func(t *testing.T) {
		h := started(t, "steps: [{name: a, run: x, retries: 5}, {run: y}]")
		h.launch()
		h.do((*plan.Machine).Halt)
		h.exit(stopped)
		h.settle()
		h.expect(undone)
		h.expectText(h.plan.Error, "agentsctl plan resume p")
	})
	t.Run("is seen through after a crash", func(t *testing.T) {
		h := started(t, twoSteps)
		h.launch()
		h.do((*plan.Machine).Halt)
		h.do((*plan.Machine).Orphan)
		h.exit(stopped)
		h.settle()
		h.expect(undone)
	})
	t.Run("undoes the work of an agent that waits for a retry", func(t *testing.T) {
		h := started(t, twoAgents)
		h.play(onThread("t1", run.Transient))
		h.do((*plan.Machine).Halt)
		h.settle()
		h.expect(undone)
		h.goOn()
		h.expectText(h.command.Input, "changes were undone")
	})
	t.Run("keeps a step that succeeded first", func(t *testing.T) {
		h := started(t, twoSteps)
		h.launch()
		h.do((*plan.Machine).Halt)
		h.exit(success)
		h.settle()
		h.expect("errored+paused+interrupted 1/2 [a] pre_execute() step(a)")
	})
}

func TestAnInterruptedPlanSpendsNothingAndAdoptsItsRun(t *testing.T) {
	h := started(t, twoSteps)
	h.launch()
	h.do((*plan.Machine).Orphan)
	h.exit(success)
	h.settle()
	h.expect("processing+interrupted 0/2 [a] pre_execute()")
	h.goOn()
	h.expect("processing 1/2 [a] pre_execute() step(a)")
}

func TestWhichPlansCanBeResumed(t *testing.T) {
	for reason, edit := range map[string]func(*plan.Plan){
		"action_phase":         func(p *plan.Plan) { p.Phase, p.State = plan.Action, plan.Queued },
		"terminal_applied":     func(p *plan.Plan) { p.State = plan.Applied },
		"terminal_cancelled":   func(p *plan.Plan) { p.State = plan.Cancelled },
		"terminal_constrained": func(p *plan.Plan) { p.State = plan.Constrained },
	} {
		h := started(t, twoSteps)
		edit(&h.plan)
		if err := h.resume(nil); !fault.Is(err, fault.Refused) || fault.From(err).Reason != reason || h.plan.ResumePreview().Reason != reason {
			t.Errorf("%s: got %v", reason, err)
		}
	}
}

func TestResumeWithACorrectedFile(t *testing.T) {
	t.Run("replaces only what is not complete", func(t *testing.T) {
		h := started(t, twoSteps)
		h.play(success, crash)
		before := h.steps[0]
		h.must(func(m *plan.Machine) error {
			return m.Resume(h.spec("steps: [{name: a, run: x}, {name: c, run: z}, {name: d, run: z}]"))
		})
		h.settle()
		h.play(success, success)
		h.expect("complete 3/3 [acd] pre_execute() step(a) failure(ab) step(ac) step(acd)")
		if h.steps[0].DecisionID != before.DecisionID || h.steps[1].DecisionID == h.checkpoints[2].DecisionID {
			t.Errorf("the decisions are %+v", h.steps)
		}
	})
	t.Run("is refused if what is done or shared differs", func(t *testing.T) {
		h := started(t, twoSteps)
		h.play(success, crash)
		for _, text := range []string{"steps: [{name: a, run: other}, {run: y}]", "source: /other\n" + twoSteps, "checkpoint: false\n" + twoSteps} {
			if err := h.resume(h.spec(text)); !fault.Is(err, fault.Refused) {
				t.Errorf("%s: got %v", text, err)
			}
		}
	})
	t.Run("discards a running step that it replaces", func(t *testing.T) {
		h := started(t, twoAgents)
		h.launch()
		h.must(func(m *plan.Machine) error {
			return m.Resume(h.spec("steps: [{name: c, agent: codex, prompt: other}]"))
		})
		if !h.run.Unwanted {
			t.Error("the old run is not being stopped")
		}
		h.exit(onThread("t1", ""))
		h.settle()
		h.expect("processing 0/1 [] pre_execute() failure(a)")
		h.expectText(h.command.Input, "changes were undone", "other")
	})
	t.Run("reaches a run that is already queued", func(t *testing.T) {
		h := started(t, twoSteps)
		h.must(func(m *plan.Machine) error {
			return m.Resume(h.spec("{args: {v: new}, steps: [{name: a, run: x, timeout: 9h}]}"))
		})
		if h.command.Timeout != 9*time.Hour || !slices.Contains(h.command.Env, "ARG_V=new") {
			t.Errorf("the queued command is %+v", h.command)
		}
	})
}

func TestAnAbandonedRunIsStoppedBeforeItsStepRunsAgain(t *testing.T) {
	h := started(t, twoSteps)
	h.launch()
	h.abandon()
	h.expect("errored 0/2 [a] pre_execute()")
	if err := h.resume(nil); err != nil || h.run != nil || h.machine().CurrentActivity() != plan.Reclaiming || h.plan.Try.Abandoned.ID() != "p-1" {
		t.Fatalf("%v: %+v", err, h.plan)
	}
	h.settle()
	h.expect("processing 0/2 [] pre_execute() failure(a)")
}
