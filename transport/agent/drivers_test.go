package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/preflight"
	"agentsctl/domain/run"
	"agentsctl/transport/agent"
)

func TestEveryDriver(t *testing.T) {
	for name, check := range map[string]func(*testing.T, drivers.Driver){
		"is whole and has its own kind":    isWhole,
		"can be configured and checked":    canBeConfigured,
		"passes each setting to its CLI":   passesSettings,
		"takes no noise for a turn's end":  ignoresNoise,
		"reads a capture of its CLI's run": readsACapture,
	} {
		for _, d := range drivers.Drivers() {
			t.Run(string(d.Kind)+" "+name, func(t *testing.T) { check(t, d) })
		}
	}
}

func isWhole(t *testing.T, d drivers.Driver) {
	if d.Title == "" || d.Binary == "" && d.Kind != drivers.ACP || d.Login == "" && d.Dialect == nil || d.Args == nil || d.Read == nil || d.Describe == nil {
		t.Errorf("it lacks a field: %+v", d)
	}
	others := slices.DeleteFunc(drivers.Kinds(), func(kind run.Kind) bool { return kind == d.Kind })
	if !d.Kind.HasThreads() || len(others) != len(drivers.Kinds())-1 {
		t.Errorf("the kind %q is empty or taken", d.Kind)
	}
}

func canBeConfigured(t *testing.T, d drivers.Driver) {
	settings, login := "", strings.TrimSpace(": "+d.Binary+" "+d.Login)
	if d.Kind == drivers.ACP {
		settings, login = "command: [other]", "the agent's own program."
	}
	text := fmt.Sprintf("agents: {mine: {kind: %s, %s}}", d.Kind, settings)
	if !slices.Contains(drivers.DefaultKinds(), d.Kind) {
		text = fmt.Sprintf("agents: {mine: {kind: %s, %s}, %[1]s: {%[2]s}}", d.Kind, settings)
	}
	c, err := config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, "/", nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"mine", string(d.Kind)} {
		if a := c.Agents[name]; a.Kind != d.Kind || a.Binary != d.Binary || a.Permissions != run.Workspace || a.Unpriced("") != d.NeedsPrices {
			t.Errorf("agent %s is %+v", name, a)
		}
	}
	probes, err := preflight.Probes(c, config.Local, []string{"mine"}, false)
	if err != nil {
		t.Fatal(err)
	}
	probe := probes[slices.IndexFunc(probes, func(p preflight.Probe) bool { return p.Agent == "mine" })]
	finding := probe.Judge(run.Observation{State: run.Exited, Exit: run.Exit{Code: 1}, Report: run.Report{Class: run.Auth}}, run.Rules{})
	if !strings.HasSuffix(finding.Remedy, login) || !slices.Equal(probe.Command.Env, d.CheckEnv) {
		t.Errorf("a check with the variables %q advises %q", probe.Command.Env, finding.Remedy)
	}
}

func passesSettings(t *testing.T, d drivers.Driver) {
	seen := map[string]bool{}
	for _, permissions := range []run.Permissions{run.ReadOnly, run.Workspace, run.Full} {
		command := run.Command{
			Kind: d.Kind, Program: []string{"cli"}, Permissions: permissions,
			Model: "MODEL", Effort: "EFFORT", Thread: "THREAD", Tier: "TIER", Input: "PROMPT",
			Args: []string{"ARGUMENT"}, MCP: map[string]run.MCPServer{"docs": {Command: []string{"SERVER"}}},
		}
		line := strings.Join(agent.Argv(command, "/w"), " ")
		if d.Dialect != nil {
			line += fmt.Sprint(d.Dialect.Session(command, "/w"))
		}
		for word, want := range map[string]bool{"MODEL": true, "EFFORT": true, "THREAD": true, "TIER": d.HasTiers, "PROMPT": false, "ARGUMENT": true, "SERVER": true} {
			if strings.Contains(line, word) != want {
				t.Errorf("%s should be in %q: %v", word, line, want)
			}
		}
		if seen[line] && d.Confinement.HasSandbox {
			t.Errorf("%s has the arguments of other permissions: %s", permissions, line)
		}
		seen[line] = true
	}
}

func ignoresNoise(t *testing.T, d drivers.Driver) {
	const event = `{"type":"new.event"}`
	if report := read(t, d.Kind, "not json\n"+event+"\n{", ""); report.Finished || report.Thread != "" || report.Class != "" {
		t.Errorf("got %+v", report)
	}
	if text := agent.Describe(d.Kind, []byte(event)); text != "" {
		t.Errorf("an unknown event is described as %q", text)
	}
}

// readsACapture needs what the real CLI printed for a run that succeeded, in testdata/BINARY/success.jsonl.
func readsACapture(t *testing.T, d drivers.Driver) {
	if d.Kind == drivers.ACP {
		return // It has no CLI of its own.
	}
	report := read(t, d.Kind, fixture(t, d.Binary+"/success.jsonl"), "")
	tokens := report.Totals.Tokens() + report.Metered.Tokens()
	if !report.Finished || report.Message == "" || report.Thread == "" || (tokens == 0) != d.NoTokens || (report.Totals.CostUSD == nil) != d.NeedsPrices {
		t.Errorf("got %+v", report)
	}
}
