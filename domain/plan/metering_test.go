package plan_test

import (
	"strings"
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

func TestATokenBudgetIsRefusedForAnAgentThatReportsNone(t *testing.T) {
	const budget = "budget: {tokens: 100}\n"
	h := started(t, budget+twoAgents)
	h.config.Agents["other"] = config.Agent{Kind: "opencode"}
	for _, text := range []string{"steps: [{agent: other, prompt: x}]", "agent: other\nsteps: [{prompt: x}]", "agent: other\ngoal: x"} {
		draft := plan.Draft{File: document.File{Name: "plan.yaml", Data: []byte(text + "\n" + budget)}}
		if _, err := plan.Parse(draft, plan.World{Config: &h.config}); err == nil || !strings.Contains(err.Error(), "other cannot be relied on") {
			t.Errorf("%s: got %v", text, err)
		}
	}

	// The config can change after the plan has been read.
	h.config.Agents["codex"] = config.Agent{Kind: "opencode"}
	h.play(success)
	h.expectText(h.plan.Error, "cannot start", "`budget.tokens` would never be reached")
}

func TestABudgetBesideACommandAgentLetsItRun(t *testing.T) {
	h := started(t, "budget: {tokens: 100}\nsteps: [{agent: script, prompt: x}, {agent: codex, prompt: y}]")
	h.play(success, success)
	h.expectText(h.String(), "complete 2/2")
	h.expectText(h.said(event.Warning), "`budget.tokens` does not limit it")
}

func TestNoRetryIsAnnouncedOnceTheBudgetIsSpent(t *testing.T) {
	h := started(t, "budget: {tokens: 100}\nsteps: [{agent: codex, prompt: x, retries: 2}]")
	h.play(run.Result{Class: run.Capped, Metered: run.Usage{InputTokens: 100}})
	h.expectText(h.plan.Error, "the token budget is spent")
	if said := h.said(event.StepFailed); strings.Contains(said, "Retry") {
		t.Errorf("it said %q", said)
	}
}
