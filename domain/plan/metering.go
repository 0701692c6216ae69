package plan

import (
	"fmt"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// unmetered says why an agent of this kind cannot go with the budget; empty if it can. A person's own program can, since it may use
// no model at all.
func (b Budget) unmetered(name string, kind run.Kind) string {
	if b.Tokens == 0 || kind == run.Custom || agent.CountsTokens(kind) {
		return ""
	}
	return fmt.Sprintf("%s cannot be relied on to report its tokens, so `budget.tokens` would never be reached; use another agent, or a plan with only `budget.time`", name)
}

// failIfUnmetered fails the plan if its budget could not hold the current step's agent, and reports whether it did so. The config may
// have changed since the plan was read.
func (m *Machine) failIfUnmetered(kind run.Kind) bool {
	name, budget := m.step().Spec.Agent, m.settings().Budget
	if budget.Tokens > 0 && kind == run.Custom {
		m.Emit(event.Warning, "%s: %s reports no tokens, so `budget.tokens` does not limit it", m.title(), name)
	}
	problem := budget.unmetered(name, kind)
	if problem != "" {
		m.Fail(m.title() + " cannot start: " + problem)
	}
	return problem != ""
}

// checkMetered refuses an agent that the plan's budget could not hold.
func (p *parser) checkMetered(v document.Value, name string) {
	if p.world.Config == nil || !v.Valid() {
		return
	}
	settings, known := p.world.Config.Agents[name]
	problem := p.Settings.Budget.unmetered(name, settings.Kind)
	if known && problem != "" {
		v.Failf("%s", problem)
	}
}
