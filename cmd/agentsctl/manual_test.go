package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// commandsOf returns the lines of a block, without their comments.
func commandsOf(block testbed.Sample) (commands []string) {
	for line := range strings.Lines(block.Text) {
		command, _, _ := strings.Cut(line, "#")
		commands = append(commands, strings.TrimSpace(command))
	}
	return commands
}

// quickStart runs the line of the README's first block that has `go run` start a program, with more flags.
func quickStart(t *testing.T, b *testbed.Bed, program, flags string) testbed.Result {
	t.Helper()
	commands := commandsOf(testbed.Blocks(t, "README.md", "sh")[0])
	n := slices.IndexFunc(commands, func(command string) bool { return strings.HasPrefix(command, "go run "+program) })
	if n < 0 {
		t.Fatalf("the README's quick start does not run %s: %q", program, commands)
	}
	b.ShareGo()
	return b.Spawn("sh", "-ec", `cd "$0"; `+commands[n]+" "+flags, testbed.Repository(".")).Succeed()
}

func TestTheReadmesPlanGoesThroughTheReadmesCommands(t *testing.T) {
	b := newBed(t)
	b.Write("plan.yaml", testbed.Blocks(t, "README.md", "yaml")[0].Text)
	b.Write("app/go.mod", "module app\n")
	b.Write("tools/go", `#!/bin/sh`+"\n"+`echo "$1" >> "$BED/starts"`)
	b.Env = append(b.Env, "PATH="+b.Path("tools")+":/usr/bin:/bin")
	b.Configure(`agents: {codex: {kind: command, command: 'echo fix >> "$BED/starts"; echo fixed >> code'}}`)

	var id string
	for _, command := range commandsOf(testbed.Blocks(t, "README.md", "sh")[2]) {
		b.Spawn("sh", "-c", `exec "$0" --yes`+strings.ReplaceAll(strings.TrimPrefix(command, "agentsctl"), " ID", " "+id), b.Program).Succeed()
		if id == "" {
			id = testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID
		}
	}
	equal(t, "starts", starts(b), "get fix test fix test fix test")
	equal(t, "what was applied", b.Read("app/code"), "fixed\nfixed\n")

	oneLine := strings.TrimPrefix(commandsOf(testbed.Blocks(t, "README.md", "sh")[1])[0], "agentsctl")
	contains(t, b.Spawn("sh", "-ec", `cd app; "$0"`+oneLine+" --agent codex", b.Program).Succeed().Stdout, "1 file changed")
}

func TestEveryPlanAndConfigOfTheManualAndTheExamplesIsValid(t *testing.T) {
	b := newBed(t)
	plans, configs := testbed.PlansAndConfigs(t)
	b.Mkdir("app")
	b.Configure("terminals: {build1: &far {ssh: 'nobody@127.0.0.1:1', concurrency: 0}, build2: *far}")
	check := func(sample testbed.Sample, command ...string) {
		if filepath.Ext(sample.Path) == ".md" {
			sample.Path = b.Write("sample.yaml", sample.Text)
		}
		if result := b.Run(append(command, sample.Path)...); result.Code != 0 {
			t.Errorf("%s: %s", sample.Where, result.Stderr)
		}
	}
	for _, plan := range plans {
		check(plan, "plan", "create")
	}
	for _, config := range configs {
		check(config, "config", "check", "-f")
	}
	if len(plans) < 8 || len(configs) < 13 {
		t.Errorf("only %d plans and %d configs were found", len(plans), len(configs))
	}
}
