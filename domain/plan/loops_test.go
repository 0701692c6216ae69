package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// The steps implement, lint, review, gate and ship.
const pipeline = `agent: codex
steps:
  - {name: i, prompt: Fix it., verify: v}
  - {name: l, run: lint}
  - {name: r, review: "Is it safe?", retry_from: i, retries: 2}
  - {name: g, approve: "Ship {{.steps.l.message}}?", retry_from: i}
  - {name: s, run: ship}`

func says(message string) run.Result { return run.Result{Message: message, Thread: "reviewer"} }

var (
	worked   = onThread("worker", "")
	approves = says("[approve] Fine.")
	objected = says("**[changes]** Check the bounds.")
)

// ran lists the steps whose runs have ended, as their titles have them.
func (h *harness) ran() string {
	var names []string
	for _, r := range h.finished {
		if _, name, _ := strings.Cut(r.Title, " "); !r.StartedAt.IsZero() {
			names = append(names, strings.ReplaceAll(name, ": ", ":"))
		}
	}
	return strings.Join(names, " ")
}

func (h *harness) expectRan(want string) {
	h.t.Helper()
	if got := h.ran(); got != want {
		h.t.Fatalf("\n ran %s\nwant %s", got, want)
	}
}

func (h *harness) expectNeeds(want plan.Need) {
	h.t.Helper()
	if h.plan.Needs() != want || h.plan.State != plan.Queued || h.run != nil {
		h.t.Fatalf("it needs %q, want %q: %s", h.plan.Needs(), want, h)
	}
}

func (h *harness) decide(verdict func(*plan.Machine) error) {
	h.t.Helper()
	h.must(verdict)
	h.settle()
}

func atTheGate(t *testing.T) *harness {
	h := started(t, pipeline)
	h.play(worked, success, says("0 warnings"), approves)
	h.expectNeeds(plan.NeedsApproval)
	return h
}

func TestAReviewSendsTheWorkBackWithItsReason(t *testing.T) {
	h := started(t, pipeline)
	h.play(worked, success, success)
	if c := h.command; c.Permissions != run.ReadOnly || !c.Reviews || c.Thread != "" {
		t.Errorf("the reviewer got %+v", c)
	}
	h.expectText(h.command.Input, "[approve]", "Is it safe?", "Fix it.")
	h.play(objected)
	h.expect("processing 0/5 [il] pre_execute() step(i) step(il) failure(ilr) try(il)")
	h.expectText(h.command.Thread+" "+h.command.Input, "worker ", "Fix it.", "Check the bounds.", "these steps ran", "\n- l")
	h.play(worked, success, success)
	h.expectText(h.command.Thread+" "+h.command.Input, "reviewer ", "Since your last message", "- i: said on worker")
	h.play(approves)
	h.expectNeeds(plan.NeedsApproval)
	h.expectRan("i i:verify l r i i:verify l r")
	if h.sandbox != "ilil" {
		t.Errorf("the sandbox is %q", h.sandbox)
	}
}

func TestOnlyApprovePassesAReview(t *testing.T) {
	for _, message := range []string{"REJECT", "", "Looks good. [approve]", "[approved]", "[changes] No."} {
		h := started(t, "agent: codex\nsteps: [{name: i, prompt: x}, {name: r, review: y, retries: 5}]")
		h.play(worked, says(message))
		h.expect("errored 1/2 [i] pre_execute() step(i) failure(ir)")
		h.expectText(h.plan.Error, "did not approve", message, "plan say p")
	}
}

func TestALoopEndsAtItsBoundAndAResumeRenewsThat(t *testing.T) {
	h := started(t, pipeline)
	for range 3 {
		h.play(worked, success, success, objected)
	}
	h.expectText(string(h.plan.State)+h.plan.Error, "errored", "Check the bounds.", "back to i 2 times")
	h.expectError(h.apply(plan.ApplyOptions{}), "not complete: r, g, s")
	h.goOn()
	h.play(objected)
	h.expectText(h.said(event.StepSentBack), "[1/5] i (1/2)")
}

func TestALoopWhoseAgentChangesNothingEndsEarly(t *testing.T) {
	h := started(t, "steps: [{name: i, agent: codex, prompt: x}, {name: t, run: test, retry_from: i, retries: 50}]")
	for range 3 {
		h.launch()
		h.sandbox = "i"
		h.exit(worked)
		h.settle()
		h.play(run.Result{Class: run.Crash, Detail: "exit code 1", Message: "FAIL TestSum", ExitCode: new(1)})
	}
	h.expectText(string(h.plan.State)+h.plan.Error, "errored", "FAIL TestSum", "changed no file")
	if !slices.ContainsFunc(h.events, func(e event.Event) bool { return e.Type == event.StepSentBack }) {
		t.Error("it was never sent back")
	}
}

func TestAFaultOfTheTerminalSendsNothingBack(t *testing.T) {
	h := started(t, pipeline)
	h.play(worked, success, success, run.Result{Class: run.Env, Detail: "codex is not installed"})
	h.expectText(h.String(), "errored 2/5")
}

func TestAPersonRejectsAndThenApproves(t *testing.T) {
	h := atTheGate(t)
	h.expectText(h.said(event.PlanWaiting), "Ship 0 warnings?", "plan approve p")
	told := len(h.events)
	h.goOn()
	h.expectNeeds(plan.NeedsApproval)
	if len(h.events) != told {
		t.Errorf("a resume said %+v", h.events[told:])
	}
	read := plan.Reply{AskedAt: h.plan.Try.Question.AskedAt}
	h.expectError(h.try(func(m *plan.Machine) error { return m.Reject(plan.Reply{}) }), "needs its reason")
	h.decide(func(m *plan.Machine) error { return m.Reject(plan.Reply{Text: "Keep the old flag."}) })
	h.expectText(h.command.Input, "A person rejected the work:\nKeep the old flag.")
	h.expectError(h.try(approve), "waits for no approval")
	h.now = h.now.Add(1)
	h.play(worked, success, success, approves)
	h.expectError(h.try(func(m *plan.Machine) error { return m.Approve(read) }), "has gone on since you read")
	h.decide(approve)
	h.play(success)
	h.expectText(h.String(), "complete 5/5")
}

func TestAFollowUpMustPassAgainAndRepeatsNoScript(t *testing.T) {
	h := atTheGate(t)
	h.decide(approve)
	h.play(success)
	before, files := h.plan.LastGood.CheckpointID, h.sandbox
	h.say("Add a test.")
	h.settle()
	h.expectText(h.command.Thread+" "+h.command.Input, "worker ", "A person says:\nAdd a test.")
	h.play(worked, success)
	h.expectText(h.command.Input, "Then a person told it:\nAdd a test.")
	h.play(approves)
	h.expectText(h.said(event.PlanWaiting), "Ship 0 warnings?")
	h.decide(approve)
	h.expectText(h.String(), "complete 5/5 ["+files+"i]")
	h.expectRan("i i:verify l r s i i:verify r")

	h.say("And a comment.")
	h.settle()
	if strings.Contains(h.command.Input, "Add a test.") {
		t.Errorf("the thread is told the first follow-up again:\n%s", h.command.Input)
	}
	h.rollBackTo(before)
	h.goOn()
	h.expectText(h.String(), "complete 5/5 ["+files+"]")
	if said := h.steps[0].FollowUps; len(said) > 0 {
		t.Errorf("the step still has %+v", said)
	}
}

func TestAReviewAfterAFollowUpRepeatsOnlyTheScriptsBeforeIt(t *testing.T) {
	h := atTheGate(t)
	h.decide(approve)
	h.play(success)
	h.say("More.")
	h.settle()
	h.play(worked, success, objected, worked, success, success, approves)
	h.decide(approve)
	h.expectRan("i i:verify l r s i i:verify r i i:verify l r")
	h.expectText(h.String(), "complete 5/5")
}

func TestAFollowUpStopsAnAgentAndLetsAScriptFinish(t *testing.T) {
	h := started(t, pipeline)
	h.launch()
	h.say("Use the other library.")
	if !h.run.Unwanted {
		t.Fatal("the agent is not stopped")
	}
	h.exit(onThread("worker", run.Stopped))
	h.settle()
	h.expect("processing 0/5 [i] pre_execute() try(i)")
	h.expectText(h.command.Thread+" "+h.command.Input, "worker ", "was stopped", "Use the other library.")

	h.play(worked, success)
	h.launch()
	h.say("One more thing.")
	if h.run.Unwanted {
		t.Fatal("the script is stopped")
	}
	h.exit(success)
	h.settle()
	h.play(worked, success)
	h.expectRan("i i i:verify l i i:verify")
	h.expectText(h.run.Title, "[3/5] r")
}

func TestAQuestionWaitsForItsAnswer(t *testing.T) {
	for _, settings := range []string{"", "checkpoint: false\n"} {
		h := started(t, settings+"steps: [{name: i, agent: codex, prompt: x, verify: v, thread: new, on_failure: undo}]")
		for _, question := range []string{"[question] Which port?", "[blocked] No database.", "# [Question] Sure?"} {
			h.play(run.Result{Thread: "worker", Message: question})
			h.expectNeeds(plan.NeedsAnswer)
			h.expectError(h.try(approve), "waits for an answer")
			h.say("Go on.")
			h.settle()
			h.expectText(h.command.Thread+" "+h.command.Input, "worker ", "You asked:\n"+question+"\n\nA person answers:\nGo on.")
		}
		h.play(worked, success)
		h.expectText(h.String(), "complete 1/1 [iiii]")
	}
}

func TestAReviewersQuestionIsAnsweredToTheReviewer(t *testing.T) {
	h := started(t, pipeline)
	h.play(worked, success, success, says("[question] Is this input trusted?"))
	h.say("It is.")
	h.settle()
	h.expectText(h.run.Title+" "+h.command.Thread+" "+h.command.Input, "[3/5] r reviewer ", "It is.")
}

func TestWhileAClusterIsUpgradedAQuestionErrorsThePlan(t *testing.T) {
	h := started(t, twoAgents)
	h.upgrading = true
	h.play(says("[question] Which?"))
	h.expectText(h.String()+h.plan.Error, "errored 0/2 [a]", "Which?")
}

func TestAFollowUpIsRefusedWhereNoAgentCouldGetIt(t *testing.T) {
	say := func(h *harness, text string) error {
		return h.try(func(m *plan.Machine) error { return m.Say(plan.Reply{Text: text}) })
	}
	h := started(t, twoSteps)
	h.expectError(say(h, "x"), "none of its steps")
	h = created(t, twoAgents)
	h.expectError(say(h, "x"), "plan start p")
	h.must(start)
	h.expectError(say(h, " "), "empty")
	if err := say(h, strings.Repeat("x", plan.MaxReply+1)); !fault.Is(err, fault.Invalid) {
		t.Errorf("a long message: %v", err)
	}
	h.say("Before it has begun.")
	h.settle()
	h.expectText(h.command.Input, "first", "Before it has begun.")
	h.must((*plan.Machine).Cancel)
	h.expectError(say(h, "x"), "cancelled")
}

func TestAFollowUpOutlivesItsTerminal(t *testing.T) {
	h := started(t, "mirror: build1\nsteps: [{name: i, agent: codex, prompt: x}]")
	h.mirror()
	h.play(worked)
	h.say("Add a test.")
	h.settle()
	h.play(worked)
	h.abandon()
	h.settle()
	h.expectText(h.plan.Terminal+" "+h.command.Input, "build1 ", "A person says:\nAdd a test.")
}

func TestWithANewThreadEachTryStartsAfresh(t *testing.T) {
	h := started(t, "agent: codex\nsteps: [{name: a, prompt: x}, {name: b, prompt: y, verify: v, retries: 1, thread: new}]")
	h.play(onThread("t1", ""))
	first := h.command.Thread
	h.play(onThread("t2", run.Transient))
	afterCutOff := h.command.Thread
	h.play(onThread("t2", ""), crash)
	if got := []string{first, afterCutOff, h.command.Thread}; !slices.Equal(got, []string{"", "t2", ""}) {
		t.Errorf("the threads were %q", got)
	}
}

func TestOnlyAnExitCodeSkipsAStep(t *testing.T) {
	h := started(t, "steps: [{name: a, if: c, run: x, retries: 1}, {name: b, if: c, run: y}]")
	h.play(run.Result{Class: run.Timeout, Detail: "timed out"})
	h.expectText(h.String()+h.plan.Error, "errored 0/2", "gave no answer")
	h.goOn()
	h.play(success, crash, success, exited(2))
	h.expectRan("a:if a:if a a b:if")
	h.expectText(h.String()+h.said(event.StepCompleted), "complete 2/2 [a]", "b skipped")
}

func exited(code int) run.Result {
	return run.Result{Class: run.Crash, ExitCode: &code, Detail: fmt.Sprint("exit code ", code)}
}

func TestABrokenConditionLetsNothingThrough(t *testing.T) {
	for step, codes := range map[string][]int{"run: x": {126, 127, 137}, "approve: x": {2, 127, 128}, "agent: codex, review: x": {2}} {
		for _, code := range codes {
			h := started(t, "steps: [{if: c, "+step+"}]")
			h.play(exited(code))
			h.expectText(h.String()+h.plan.Error, "errored 0/1", fmt.Sprint("exit code ", code))
		}
	}
}

func TestACorrectedFileKeepsWhatWasSaidToItsSteps(t *testing.T) {
	const gate = "{name: g, approve: x, retry_from: i}"
	h := started(t, "agent: codex\nsteps: [{name: i, prompt: x}, "+gate+"]")
	h.play(worked)
	h.say("Old.")
	h.settle()
	h.play(worked)
	h.decide(func(m *plan.Machine) error { return m.Reject(plan.Reply{Text: "Why so?"}) })
	h.say("New.")
	h.settle()
	h.play(crash)
	h.decide(func(m *plan.Machine) error {
		return m.Resume(h.spec("agent: codex\nsteps: [{name: d, run: x}, {name: i, prompt: y}, " + gate + "]"))
	})
	h.play(success)
	h.expectText(h.command.Input, "Why so?", "A person says:\nNew.")
	if strings.Contains(h.command.Input, "Old.") {
		t.Errorf("a follow-up that was done is given again:\n%s", h.command.Input)
	}
}

func TestAStepThatReplacesAStandingScriptRuns(t *testing.T) {
	const first = "agent: codex\nsteps: [{name: i, prompt: x}, {name: g, approve: x}"
	h := started(t, first+", {name: s, run: ship}]")
	h.play(worked)
	h.decide(approve)
	h.play(success)
	h.say("More.")
	h.settle()
	h.play(worked)
	for _, rest := range []string{"]", ", {name: t, run: test}]"} {
		h.decide(func(m *plan.Machine) error { return m.Resume(h.spec(first + rest)) })
	}
	h.decide(approve)
	h.play(success)
	h.expectRan("i s i t")
}

func TestARollbackKeepsOnlyWhatWasSaidBeforeItsCheckpoint(t *testing.T) {
	h := started(t, "agent: codex\nsteps: [{name: a, run: x}, {name: b, run: y}, {name: i, prompt: x}, {name: s, run: ship}]")
	before := func(step string) {
		h.decide(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Before: step}) })
		h.goOn()
	}
	h.launch()
	h.say("Early.")
	h.exit(success)
	h.settle()
	h.play(success, worked, success)
	h.say("Late.")
	h.settle()
	h.play(worked)
	before("s")
	h.play(success)
	h.expectRan("a b i s i s")
	before("i")
	if got := h.command.Input; !strings.Contains(got, "A person says:\nEarly.") || strings.Contains(got, "Late.") {
		t.Errorf("the agent is told:\n%s", got)
	}
}

func TestATerminalIsSentEachMessageOnce(t *testing.T) {
	h := started(t, pipeline)
	var sent plan.Sent
	launch := func(want string) {
		t.Helper()
		var messages run.Messages
		messages, sent = h.machine().Messages(sent)
		got := map[bool]string{true: "all:", false: "new:"}[messages.All]
		for _, message := range messages.New {
			got += " " + message.Step + "=" + message.Text
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	h.play(worked, success)
	launch("all: i=said on worker")
	h.play(says("clean"))
	launch("new: l=clean")
	launch("new:")
	h.play(says("[changes] No."))
	launch("all: r=[changes] No.")
	h.play(onThread("again", ""), success, says("clean"))
	launch("all: i=said on again l=clean")
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Checkpoint: "c3"}) })
	h.settle()
	launch("all: i=said on worker l=clean")
}

func TestAMessageIsFilledInAsPlainText(t *testing.T) {
	h := started(t, "args: {x: y}\nsteps: [{name: unit tests, run: x}, {agent: script, prompt: 'It said {{ .steps.unit tests.message }}, {{\"{{\"}}.steps.z}}.'}]")
	h.play(says("[tag] {{.x}} $(id)"))
	if want := "It said [tag] {{.x}} $(id), {{.steps.z}}."; h.command.Input != want {
		t.Errorf("got %q, want %q", h.command.Input, want)
	}
	h = started(t, "steps: [{name: a, run: x}, {agent: script, prompt: '"+strings.Repeat("{{.steps.a.message}}", 20)+"'}]")
	h.play(says(strings.Repeat("x", 64<<10)))
	h.expectText(h.plan.Error, "limit of 1 MiB", "AGENTS_STEPS_DIR")
}

func TestStepsThatCouldNotWorkAreRefused(t *testing.T) {
	for step, want := range map[string]string{
		"prompt: '{{.steps.lnt.message}}'":       `did you mean "lint"`,
		"prompt: '{{.steps.later.message}}'":     "no earlier step",
		"prompt: '{{.steps.lint.output}}'":       "has only a message",
		"run: 'echo {{.steps.lint.message}}'":    `"$AGENTS_STEPS_DIR/lint"`,
		"name: own, run: x, retry_from: own":     "no earlier step",
		"review: x, prompt: y":                   "only one of",
		"review: x, verify: y":                   "changes nothing",
		"approve: x, agent: codex":               "asks a person",
		"approve: x, retries: 1":                 "add `retry_from`",
		"approve: x, timeout: 1h":                "as long as it takes",
		"run: x, thread: new":                    "has an agent",
		"approve: '{{.steps.nothing.message}}?'": "no earlier step",
	} {
		_, err := parse("agent: codex\nsteps:\n  - {name: lint, run: x}\n  - {" + step + "}\n  - {name: later, run: y}")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ":4:") {
			t.Errorf("%s: got %v, want %q on line 4", step, err, want)
		}
	}
}
