package config_test

import (
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/config"
)

func TestAPresetExistsOnlyOnceItIsNamed(t *testing.T) {
	if _, err := config.Default().Agent("qwen"); err == nil || !strings.Contains(err.Error(), "put `qwen: {}` under `agents:`") {
		t.Errorf("got %v", err)
	}
	c, err := parse("agents: {qwen: {}, other: {kind: acp, command: [other, --acp], mcp: {docs: {command: [serve, -v]}}}}")
	if err != nil {
		t.Fatal(err)
	}
	preset, other := c.Agents["qwen"].Invocation(), c.Agents["other"].Invocation()
	if got := slices.Concat(preset.Program, other.Program, other.MCP["docs"].Command); strings.Join(got, " ") != "qwen other --acp serve -v" {
		t.Errorf("got %q", got)
	}
}

func TestASettingThatAnAgentWouldIgnoreIsRefused(t *testing.T) {
	for agent, want := range map[string]string{
		"{kind: acp}":                                                "has nothing to run",
		"{kind: acp, command: [x], binary: x}":                       "has no `binary`",
		"{kind: acp, command: x --acp, args: [-v]}":                  "would ignore `args`",
		"{kind: gemini, command: x}":                                 "takes no `command`",
		"{kind: opencode, prices: {default: {input: 1, output: 1}}}": "`prices` would be of no use",
		"{kind: command, command: x, mcp: {docs: {command: x}}}":     "no way to take `mcp`",
		"{kind: codex, mcp: {a.b: {command: x}}}":                    "cannot name an MCP server",
		"{kind: codex, mcp: {docs: {}}}":                             "has nothing to run",
		"{kind: codex, mcp: {docs: {command: []}}}":                  "has nothing to run",
	} {
		if _, err := parse("agents: {a: " + agent + "}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", agent, err, want)
		}
	}
}

func TestACapThatAnAgentCouldNeverReachIsRefused(t *testing.T) {
	const agents = "agents: {gemini: {}, opencode: {}, other: {kind: acp, command: x}, script: {kind: command, command: x}}\n"
	for _, tc := range []struct{ agent, caps, want string }{
		{"script", "tokens: 5", ""},
		{"script", "day: {cost: 5}", ""},
		{"script", "runs: 5", ""},
		{"other", "day: {tokens: 5}", "report its tokens"},
		{"other", "cost: 5", "report its cost"},
		{"opencode", "tokens: 5", "report its tokens"},
		{"opencode", "cost: 5", ""},
		{"gemini", "tokens: 5", ""},
		{"gemini", "cost: 5", "give that agent `prices`"},
		{"copilot", "runs: 5", "put `copilot: {}` under `agents:`"},
	} {
		_, err := parse(agents + "projects: {A: {tracker: {kind: github, repo: a/b, token_env: T}, routes: {bot: {agent: " + tc.agent + "}}, caps: {" + tc.caps + "}}}")
		if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
