package plan_test

import (
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

func TestACheckIsConfinedAsItsStepIs(t *testing.T) {
	for text, want := range map[string][2]run.Permissions{
		"steps: [{agent: codex, prompt: p, verify: v}]":                           {run.Workspace, run.Workspace},
		"steps: [{agent: codex, prompt: p, verify: v, verify_permissions: full}]": {run.Workspace, run.Full},
		"steps: [{agent: codex, prompt: p, verify: v, permissions: read-only}]":   {run.ReadOnly, run.ReadOnly},
		"permissions: full\nsteps: [{agent: codex, prompt: p, verify: v}]":        {run.Full, run.Full},
		"steps: [{agent: script, prompt: p, verify: v}]":                          {"", ""},
		"steps: [{run: r, verify: v}]":                                            {"", ""},
		"steps: [{run: r, verify: v, verify_permissions: workspace}]":             {"", run.Workspace},
		"permissions: workspace\nsteps: [{run: r, verify: v}]":                    {run.Workspace, run.Workspace},
		"permissions: workspace\nsteps: [{run: r, verify: v, permissions: full}]": {run.Full, run.Full},
	} {
		h := started(t, text)
		step := h.command
		h.play(success)
		if got := [2]run.Permissions{step.Permissions, h.command.Permissions}; got != want || step.ConfinedCheck != want[1].Confined() {
			t.Errorf("%s: got %q, and a confined check: %v", text, got, step.ConfinedCheck)
		}
	}
}

func TestACheckGetsNoneOfItsAgentsOwnSecrets(t *testing.T) {
	h := created(t, "secrets: [PLANS]\nsteps: [{agent: script, prompt: p, verify: v, env: {STEPS: a}}]")
	h.config.Agents["script"] = config.Agent{Kind: run.Custom, Access: run.Access{Secrets: []string{"OWN"}, Env: map[string]string{"OWN_TOO": "b"}}}
	h.must(start)
	h.settle()
	h.expectText(strings.Join(slices.Concat(h.command.Secrets, h.command.Env), " "), "OWN PLANS OWN_TOO=b STEPS=a")
	h.play(success)
	if got := strings.Join(slices.Concat(h.command.Secrets, h.command.Env), " "); !strings.HasPrefix(got, "PLANS STEPS=a") {
		t.Errorf("the check gets %s", got)
	}
}

func TestOnlyAPersonIsToldHowToGiveADeniedCheckMore(t *testing.T) {
	h := started(t, "steps: [{agent: codex, prompt: p, verify: docker ps, retries: 1}]")
	h.play(success, run.Result{Class: run.Crash, Detail: "exit code 1: dial unix /run/docker.sock: connect: permission denied"})
	h.expectText(h.steps[0].Detail, "`verify_permissions: full`")
	h.expectText(h.command.Input, "permission denied")
	if strings.Contains(h.command.Input, "verify_permissions") {
		t.Errorf("the agent is told: %s", h.command.Input)
	}
	h.play(success, crash)
	if strings.Contains(h.steps[0].Detail, "verify_permissions") {
		t.Errorf("an ordinary failure says: %s", h.steps[0].Detail)
	}
}

func TestWhatAConfinedAgentProposesIsConfined(t *testing.T) {
	h := created(t, withGoal)
	h.must(func(m *plan.Machine) error { return m.Start(true) })
	h.settle()
	h.play(answer("steps: [{run: make, verify: make test}, {agent: script, prompt: p}]"))
	for _, what := range []string{"the script", "its check", "the other agent"} {
		if h.command.Permissions != run.Workspace {
			t.Errorf("%s has %q", what, h.command.Permissions)
		}
		h.play(success)
	}
}

func TestAProposedStepCannotGiveItselfMore(t *testing.T) {
	for _, more := range []string{"permissions: full", "verify_permissions: full", "allow: {read: [~/.ssh]}", "secrets: [KEY]", "env: {LD_PRELOAD: x}"} {
		h := started(t, withGoal)
		h.play(answer("steps: [{run: x, verify: y, " + more + "}]"))
		h.expectText(h.command.Input, "only a person can give a step")
	}
}
