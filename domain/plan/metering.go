package plan

import (
	"fmt"

	"agentsctl/domain/agent"
	"agentsctl/domain/document"
	"agentsctl/domain/run"
)

// unmetered says why the budget could not hold an agent of this kind; empty if it could.
func (b Budget) unmetered(name string, kind run.Kind) string {
	if b.Tokens == 0 || agent.CountsTokens(kind) {
		return ""
	}
	return fmt.Sprintf("%s cannot be relied on to report its tokens, so `budget.tokens` would never be reached; use another agent, or a plan with only `budget.time`", name)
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
