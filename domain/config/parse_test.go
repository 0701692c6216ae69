package config_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

func parse(text string) (config.Config, error) {
	return config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, "/etc/agentsctl")
}

const full = `tick: 1m30s
runs: {stall: 1h, retry_after: [1s], transient_patterns: flaky mirror}
terminals:
  build1:
    ssh: dev@build1.example.com:2222
    identity_file: keys/id
    concurrency: 0
    min_free_disk: 2GB
    env: {CI: true}
agents:
  codex:
    model: sol
    effort: medium
    models: {sol: {name: gpt-6.2-sol, effort: high}}
    tier_defaults: {sol: fast}
  script: {kind: command, command: [/opt/my agent.sh, -v]}
`

func TestSettingsAndTheirDefaults(t *testing.T) {
	c, err := parse("\ufeff" + strings.ReplaceAll(full, "\n", " # note\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	c = c.OnHost(config.Host{Cores: 8, Root: "/state/local"})
	terminal := config.Terminal{
		SSH: "dev@build1.example.com:2222", IdentityFile: "/etc/agentsctl/keys/id", Root: "~/.agentsctl",
		MinFreeDisk: 2e9, Env: map[string]string{"CI": "true"}, LinkTimeout: config.Duration{Duration: 15 * time.Second},
	}
	if got := c.Terminals["build1"]; !reflect.DeepEqual(got, terminal) {
		t.Errorf("build1 is %+v", got)
	}
	if got := c.Terminals["local"]; got.Concurrency != 8 || got.Root != "/state/local" {
		t.Errorf("local is %+v", got)
	}
	codex := run.Command{Kind: run.Codex, Program: []string{"codex"}, Permissions: run.Workspace, Model: "gpt-6.2-sol", Effort: "high", Tier: "fast"}
	if got := c.Agents["codex"].Invocation(); !reflect.DeepEqual(got, codex) {
		t.Errorf("codex is %+v", got)
	}
	if c.Agents["claude-code"].Binary != "claude" || c.Tick.Duration != 90*time.Second || c.Runs.Grace.Duration != 10*time.Second {
		t.Errorf("got %+v", c)
	}
}

func TestWhatIsShownCanBeAppliedAgain(t *testing.T) {
	want, err := parse(full)
	if err != nil {
		t.Fatal(err)
	}
	want = want.OnHost(config.Host{Cores: 2, Root: "/state"})
	shown, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := parse(string(shown)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s gave %+v, %v", shown, got, err)
	}
}

func TestAMistakeIsReportedWithItsLineAndARemedy(t *testing.T) {
	const box = "terminals:\n  box:\n"
	for text, want := range map[string]string{
		"terminal: {}":                    `:1: unknown key "terminal"; did you mean "terminals"?`,
		"tick: 5":                         ":1: `tick` cannot be \"5\"; use a positive time",
		"tick: 1ms":                       ":1: `tick` is too short",
		box:                               ":2: terminal box has no address; add `ssh:",
		box + "    ssh: -oProxyCommand=x": ":3: this is not an SSH address",
		box + "    ssh: u:hunter2@host":   ":3: this is not an SSH address",
		box + "    ssh: host:99999":       ":3: this is not an SSH address; use a port",
		box + "    ssh: h\n    concurrency: many":   ":4: `concurrency` cannot be \"many\"; use a whole number",
		box + "    ssh: h\n    min_free_disk: 1,5G": ":4: `min_free_disk` cannot be",
		box + "    ssh: h\n    env: {A-B: c}":       `:4: "A-B" cannot name a variable`,
		"terminals:\n  a/b: {ssh: h}":               `:2: "a/b" cannot be a name`,
		"terminals:\n  local: {ssh: h}":             ":2: `local` is this machine",
		"agents:\n  x: {kind: claude}":              ":2: `kind` cannot be \"claude\"; use one of: claude-code, codex, command",
		"agents:\n  x: {}":                          ":2: agent x has no kind",
		"agents:\n  x: {kind: command}":             ":2: agent x has nothing to run",
		"agents:\n  codex: {permissions: readonly}": `did you mean "read-only"?`,
		"runs:\n  env_patterns: ['(']":              ":2: error parsing regexp",
		"agents:\n  codex: {effort: High}":          ":2: \"High\" would be ignored",
		"# Nothing was saved.":                      ":1: the file is empty",
	} {
		_, err := parse(text)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]config.Address{
		"alias":            {Host: "alias"},
		"ssh://u@h:22":     {User: "u", Host: "h", Port: "22"},
		"u@corp@[::1]:222": {User: "u@corp", Host: "::1", Port: "222"},
	} {
		if got, err := config.ParseAddress(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
}
