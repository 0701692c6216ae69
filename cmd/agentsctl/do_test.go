package main

import (
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// fixesOneBug stands in for Codex. It fixes the first bug that the last check's log names, and keeps its prompts.
const fixesOneBug = `#!/bin/sh
cat >> "$BED/prompts"
bug=$(sed -n 's/^FAIL //p' "$AGENTS_CHECK_LOGS/stdout.log" 2>/dev/null | head -1)
echo fixed > "${bug:=a}"
echo '{"type":"thread.started","thread_id":"t1"}'
printf '%s\n' '{"type":"item.completed","item":{"type":"agent_message","text":"I fixed '$bug'.\nThat is all."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":100,"output_tokens":10}}'
`

// threeBugs is a check whose failures are neither in the start nor in the end of its output.
const threeBugs = `echo the start; seq 2000; grep -L fixed a b c | sed 's/^/FAIL /' || :; seq 2000; echo the end; date +%N > report; ! grep -q bug a b c`

// inBuggyApp makes the repository app, and the only agent on PATH.
func inBuggyApp(t *testing.T, agent string) *testbed.Bed {
	b := newBed(t)
	b.Shell("app", "git init -q; echo bug | tee a b c; echo report > .gitignore; git add -A; "+commits("file"))
	b.Configure(quick + "agents: {codex: {permissions: full, binary: " + b.Write("bin/codex", agent) + "}, claude-code: {binary: /nonexistent}}")
	return b
}

func do(b *testbed.Bed, args ...string) testbed.Result {
	return b.Spawn("sh", append([]string{"-c", `cd app && exec "$0" do "$@"`, b.Program}, args...)...).Wait()
}

func onlyPlan(b *testbed.Bed) testbed.Plan {
	return b.Show(testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID)
}

func TestDoFixesThreeBugsInThreeTries(t *testing.T) {
	b := inBuggyApp(t, fixesOneBug)
	const prompt = "Fix {{.these}} <bugs>: \"all\" \u0085of\x7f them 🐛"
	result := do(b, prompt, "--verify", threeBugs)
	p := onlyPlan(b)
	exits(t, result, 0, "codex said:\n    I fixed c.\n    That is all.\n", " a | 2 +-", "3 files changed", "\nused ", "agentsctl plan apply "+p.ID)
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 try:0 try:0 step:0")
	contains(t, b.Read("prompts"), prompt, "Its output began:\nthe start", "the end")
	equal(t, "the source", b.Read("app/a"), "bug\n")
	contains(t, b.Must("plan", "show", p.ID).Stdout, "That is all.")

	b.RollBack(p.ID, "c2")
	equal(t, "the files of the first try", b.Shell(p.Sandbox, "cat a b c"), "fixed\nbug\nbug\n")
	exits(t, b.Run("plan", "apply", p.ID, "--partial", "--yes"), 0, "never passed")
}

func TestWorkThatNeverPassesIsKeptForAPersonToFinish(t *testing.T) {
	b := inBuggyApp(t, strings.Replace(fixesOneBug, `"${bug:=a}"`, "a", 1))
	result := do(b, "Fix them.", "--verify", threeBugs, "--retries", "20", "--apply")
	p := onlyPlan(b)
	exits(t, result, 1, "failed its verify", "changed no file", "1 file changed")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 try:0 try:0 try:0")
	equal(t, "the source", b.Read("app/a"), "bug\n")
	for _, shown := range []testbed.Result{result, b.Must("plan", "show", p.ID), b.Must("events", p.ID), b.Must("logs", p.ID), b.Must("status")} {
		if strings.Contains(shown.Output(), "crash") {
			t.Errorf("a check is said to have crashed: %v", shown)
		}
	}

	contains(t, obey(t, b, p.Error, "plan diff"), "+fixed")
	prompts := b.Read("prompts")
	b.Shell(p.Sandbox, "echo fixed > b")
	exits(t, b.Run(advice(t, p.Error, "--verify")...), 1, "failed its verify")
	b.Shell(p.Sandbox, "echo fixed > c")
	obey(t, b, p.Error, "--verify")
	equal(t, "the prompts", b.Read("prompts"), prompts)
	equal(t, "the source", b.Shell("app", "cat a b c"), "fixed\nfixed\nfixed\n")
}

func TestAFailedChecksLogsReachAConfinedAgentAndOneInAContainer(t *testing.T) {
	const steps = "agent: script\nsteps: [{prompt: Go., retries: 1, verify: 'echo out; echo err >&2; grep -q outerr seen'}]"
	const agent = `agents: {script: {kind: command, command: 'cd "${AGENTS_CHECK_LOGS:-/}"; seen=$(cat stdout.log stderr.log); cd -; echo $seen | tr -d " " > seen'}}` + "\n"
	t.Run("confined", func(t *testing.T) {
		needsConfinement(t)
		b := newBed(t)
		b.Configure(quick + agent)
		b.Must("run", b.Write("plan.yaml", "permissions: workspace\n"+steps))
	})
	t.Run("in a container", func(t *testing.T) {
		b, _ := withFakeEngine(t, agent)
		p := b.Plan("run", b.Write("plan.yaml", "container: local/api\n"+steps))
		equal(t, "the plan", p.State, "complete")
	})
}

func TestDoRefusesWhatItCannotDoAndStoresNothing(t *testing.T) {
	b := inBuggyApp(t, fixesOneBug)
	exits(t, do(b, " "), 2, "the prompt is empty")
	exits(t, do(b, "Go.", "--retries", "101"), 2, "--retries")
	exits(t, do(b, "Go.", "--agent", "codx"), 2, "agentsctl: no agent is named", "codex")
	exits(t, do(b, "Go.", "--source", "./missing"), 2, "is not a directory")
	exits(t, do(b, "Go.", "--terminal", "nowhere"), 1, "no terminal is named")
	exits(t, b.Run("do", "Go."), 2, "with your keys")
	b.Shell(".", "rm bin/codex")
	exits(t, do(b, "Go."), 1, "no agent is installed on local")
	contains(t, b.Must("plan", "list").Stdout, "There are no plans")
}
