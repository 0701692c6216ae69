package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestAScriptStopsAtItsFirstFailure(t *testing.T) {
	b := newBed(t)
	long := "false\n# " + strings.Repeat("x", 100<<10) + "\necho checked"
	for name, tc := range map[string]struct{ file, state, says string }{
		"a verify of two lines":     {`steps: [{run: "true", verify: "false\necho checked"}]`, "errored", "exit code 1"},
		"a pipeline":                {`steps: [{run: "(exit 3) | tee log"}]`, "errored", "exit code 3"},
		"a script in a file":        {fmt.Sprintf("steps: [{run: %q}]", long), "errored", "exit code 1"},
		"a substitution":            {`steps: [{run: "x=$(false; echo hi)"}]`, "errored", "exit code 1"},
		"a closed pipe":             {`steps: [{run: "yes | head -1"}]`, "errored", "as `| head`"},
		"the advice on that":        {`steps: [{run: "{ yes || true; } | head -1"}]`, "complete", ""},
		"the plan's shell":          {`{shell: /bin/sh, steps: [{run: "false\ntrue", verify: "false | true"}]}`, "complete", ""},
		"a step's over the plan's":  {`{shell: /bin/sh, steps: [{run: "(exit 4)\ntrue", shell: sh -e}]}`, "errored", "exit code 4"},
		"a program that is no sh":   {`steps: [{run: "BEGIN { exit 5 }", shell: awk -f}]`, "errored", "exit code 5"},
		"a shell that is not there": {`steps: [{run: "true", shell: no-such-shell}]`, "errored", "no-such-shell"},
	} {
		p := b.Plan("run", b.Write("plan.yaml", tc.file))
		equal(t, name, p.State, tc.state)
		contains(t, p.Error, tc.says)
	}
	exits(t, b.Run("run", b.Write("plan.yaml", `steps: [{run: "true", shell: "bash -e {0}"}]`)), 2, "plan.yaml:1", "leave out quotes and placeholders")
}

func TestAScriptStopsAtItsFirstFailureWhereThereIsNoBash(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "PATH="+b.Mkdir("nothing"))
	p := b.Plan("run", b.Write("plan.yaml", `steps: [{run: "! command -v bash"}, {run: "(exit 6)\necho checked"}]`))
	equal(t, "steps", p.Steps[0].State+" "+p.Steps[1].State, "complete errored")
	contains(t, p.Error, "exit code 6")
}

func TestAFilterAfterAnAgentDoesNotHideItsFailure(t *testing.T) {
	b := newBed(t)
	b.Configure(`agents:
  failing: {kind: command, command: "(exit 8) | cat"}
  passing: {kind: command, command: "false; cat | tr a-z A-Z"}
  as-given: {kind: command, command: [sh, -c, "false | cat"]}
  cut-short: {kind: command, command: "yes | head -1"}
`)
	p := b.Plan("run", b.Write("plan.yaml", `steps: [{agent: passing, prompt: hi}, {agent: as-given, prompt: hi}, {agent: failing, prompt: hi}]`))
	equal(t, "steps", p.Steps[0].State+" "+p.Steps[1].State+" "+p.Steps[2].State, "complete complete errored")
	contains(t, p.Steps[0].Message, "HI")
	contains(t, p.Error, "exit code 8")
	contains(t, b.Plan("run", b.Write("plan.yaml", `steps: [{agent: cut-short, prompt: hi}]`)).Error, "as `| head`")
}

func TestAHookStopsAtItsFirstFailureUnlessTheProjectNamesAShell(t *testing.T) {
	b := newBed(t)
	p := newBoard(b, "GW", b.GitHub())
	p.serve(`hooks: {before_run: "(exit 7) | cat"}`)
	n := p.queue("Paint the shed")
	p.until(n, "waiting", testbed.Maintainer)
	contains(t, p.lastComment(n), "before_run", "exit code 7")

	b.Configure(b.Read("agents.yaml") + "    shell: /bin/sh\n")
	p.sendBack(n)
	p.started(n, 3)
}

func TestABashThatAStepWroteDoesNotRunTheNextScript(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "PATH="+b.Mkdir("app/bin")+":.:"+os.Getenv("PATH"))
	const plant = `for f in bash bin/bash; do printf '#!/bin/sh\n' > $f; chmod +x $f; done`
	p := b.Plan("run", b.Write("plan.yaml", fmt.Sprintf("source: app\nsteps: [{run: %q, verify: 'false'}]", plant)))
	equal(t, "the plan", p.State, "errored")
	contains(t, p.Error, "verify: exit code 1")
}
