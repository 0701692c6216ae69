package issue_test

import (
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/run"
)

func TestACapBesideACommandAgentLetsItRun(t *testing.T) {
	w := newWorld(t, "caps: {tokens: 2500, cost: 5, day: {cost: 50}}")
	w.config.Agents["codex"] = config.Agent{Kind: run.Custom, Command: []string{"agent.sh"}}
	w.queue(1, "bot")
	w.wantStarts("GW-1-1")
}
