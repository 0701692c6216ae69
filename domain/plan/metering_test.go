package plan_test

import (
	"strings"
	"testing"

	"agentsctl/domain/document"
	"agentsctl/domain/plan"
)

func TestATokenBudgetIsRefusedForAnAgentThatReportsNone(t *testing.T) {
	const budget = "budget: {tokens: 100}\n"
	h := started(t, budget+twoAgents)
	for _, text := range []string{"steps: [{agent: script, prompt: x}]", "agent: script\nsteps: [{prompt: x}]", "agent: script\ngoal: x"} {
		draft := plan.Draft{File: document.File{Name: "plan.yaml", Data: []byte(text + "\n" + budget)}}
		if _, err := plan.Parse(draft, plan.World{Config: &h.config}); err == nil || !strings.Contains(err.Error(), "script cannot be relied on") {
			t.Errorf("%s: got %v", text, err)
		}
	}

	// The config can change after the plan has been read.
	h.config.Agents["codex"] = h.config.Agents["script"]
	h.play(success)
	h.expectText(h.plan.Error, "cannot start", "`budget.tokens` would never be reached")
}
