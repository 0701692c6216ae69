package issue_test

import (
	"testing"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/domain/run"
)

func TestAStoredCapOnTokensLetsNoAgentRunThatReportsNone(t *testing.T) {
	w := newWorld(t, "caps: {tokens: 2500}")
	w.config.Agents["codex"] = config.Agent{Kind: run.Custom, Command: []string{"agent.sh"}}
	w.queue(1, "bot")
	w.wantItem(1, issue.Waiting, "owner")
	w.wantComment(1, 1, "cap on `tokens`, which codex cannot be relied on to report")
	w.wantStarts("")
}
