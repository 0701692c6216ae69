package plan

import (
	"fmt"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// unmetered says why the budget could not hold an agent of this kind; empty if it could.
func (b Budget) unmetered(name string, kind run.Kind) string {
	if b.Tokens == 0 || agent.CountsTokens(kind) {
		return ""
	}
	return fmt.Sprintf("%s cannot be relied on to report its tokens, so `budget.tokens` would never be reached; use another agent, or a plan with only `budget.time`", name)
}

// failIfUnmetered fails the plan if its budget could not hold the current step's agent, and reports whether it did so. The config may
// have changed since the plan was read. The previous release stored plans with a budget beside a command agent, and those go on.
func (m *Machine) failIfUnmetered(kind run.Kind) bool {
	name := m.step().Spec.Agent
	problem := m.settings().Budget.unmetered(name, kind)
	if problem == "" {
		return false
	}
	if kind == run.Custom {
		m.Emit(event.Warning, "%s: %s reports no tokens, so `budget.tokens` does not limit it", m.title(), name)
		return false
	}
	m.Fail(m.title() + " cannot start: " + problem)
	return true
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
