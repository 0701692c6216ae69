package plan_test

import (
	"testing"

	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

const withGoal = "agent: codex\nargs: {what: tests}\ngoal: Fix the {{.what}}."

func answer(message string) run.Result { return run.Result{Thread: "planning", Message: message} }

func TestProposedStepsWaitForAStart(t *testing.T) {
	h := started(t, withGoal)
	h.expectText(h.command.Input, "change nothing", "Fix the tests.")
	if h.command.Permissions != run.ReadOnly {
		t.Errorf("the agent may do %q", h.command.Permissions)
	}
	h.play(answer("steps: [{name: a, run: make}, {name: b, prompt: Fix it., verify: make test}]"))
	h.goOn()
	h.expect("complete 0/2 [] pre_execute()")
	if h.plan.Phase != plan.Strategize || h.run != nil {
		t.Fatalf("phase %s, run %v", h.plan.Phase, h.run)
	}
	h.expectText(h.said(event.PlanProposed), "run: make", "codex: Fix it.", "verify: make test")
	h.expectError(h.apply(plan.ApplyOptions{Partial: true}), "none of its steps has run")

	h.must(start)
	h.settle()
	h.play(success)
	h.expectText(h.command.Input, "Fix the tests.", "Fix it.")
	if h.command.Thread != "" || h.command.Permissions != run.Workspace {
		t.Errorf("got %+v", h.command)
	}
	h.play(success, success)
	h.expect("complete 2/2 [ab] pre_execute() step(a) step(ab)")
	if h.plan.Phase != plan.Execute {
		t.Errorf("phase %s", h.plan.Phase)
	}
}

func TestAProposalIsReadInTheFormsThatAgentsGive(t *testing.T) {
	const steps = "steps:\n  - name: a\n    prompt: |\n      Run:\n      ```sh\n      make\n      ```\n"
	for _, message := range []string{
		steps,
		"Here is the plan.\n\n```yaml\n" + steps + "```\n\nShall I go on?",
		"I ran:\n```sh\nls\n```\nSo:\r\n```\r\n" + steps + "```\r\nThen:\n```sh\nmake\n```",
		"```json\n" + `{"name": "x", "steps": [{"name": "a", "run": "make"}]}` + "\n```",
		"- {name: a, run: make}",
	} {
		h := created(t, withGoal)
		h.must(func(m *plan.Machine) error { return m.Start(true) })
		h.settle()
		h.play(answer(message), success)
		h.expect("complete 1/1 [a] pre_execute() step(a)")
	}
}

func TestAnAgentGetsOneChanceToFixItsProposal(t *testing.T) {
	for message, problem := range map[string]string{
		"I could not decide.":                           "no steps",
		"steps: [{run: x, promt: y}]":                   `did you mean "prompt"`,
		"steps: [{agent: nobody, prompt: y}]":           "no agent is named",
		"protect: []\nsteps: [{run: x}]":                `unknown key "protect"`,
		"steps: [{name: a, run: x}, {name: a, run: y}]": "also named",
	} {
		h := started(t, withGoal)
		h.play(answer(message))
		h.expectText(h.command.Input, problem)
		h.play(answer(message))
		h.expectText(h.plan.Error, "not valid", problem)
		if h.plan.State != plan.Errored || h.plan.TotalSteps != 0 {
			t.Errorf("got %s", h)
		}
	}
}

func TestWhatAProposingAgentChangesIsUndone(t *testing.T) {
	for header, want := range map[string]string{
		"":                    "complete 0/1 [] pre_execute() failure(stray)",
		"checkpoint: false\n": "constrained 0/0 [stray]",
	} {
		h := started(t, header+withGoal)
		h.sandbox = "stray"
		h.play(answer("steps: [{run: x}]"))
		h.expect(want)
	}
}

func TestAPersonCanReplaceTheProposedSteps(t *testing.T) {
	h := started(t, withGoal)
	h.expectError(h.resume(h.spec(twoSteps)), "`goal`")
	h.play(answer("steps: [{run: x}]"))
	h.must(func(m *plan.Machine) error { return m.Resume(h.spec(twoSteps)) })
	h.settle()
	h.play(success, success)
	h.expect("complete 2/2 [ab] pre_execute() step(a) step(ab)")
}
