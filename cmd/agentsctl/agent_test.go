package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// replaying configures a stand-in for Codex that prints one capture a run, and keeps
// each run's arguments and prompt in the file call-N.
func replaying(b *testbed.Bed, captures ...string) {
	for i, name := range captures {
		b.Write(fmt.Sprint("reply-", i+1), b.Read(testbed.Repository("transport/agent/testdata/codex/"+name+".jsonl")))
	}
	script := b.Write("codex", `#!/bin/sh
echo codex >> "$BED/starts"
n=$(grep -c codex "$BED/starts")
{ echo "$@"; cat; } > "$BED/call-$n"
echo "$n" >> work
cat "$BED/reply-$n"
grep -q turn.completed "$BED/reply-$n"
`)
	b.Configure(quick + "agents: {codex: {binary: " + script + ", permissions: full}}")
}

const twoAgentSteps = "agent: codex\nsteps: [{prompt: Write it.}, {prompt: Improve it.}]"

func TestAgentStepsShareAThreadAndShowTheirActivity(t *testing.T) {
	b := newBed(t)
	replaying(b, "success", "resume")
	result := b.Must("run", b.Write("plan.yaml", twoAgentSteps), "--json")
	p := testbed.Decode[testbed.Plan](b, result)
	contains(t, result.Stderr, "    I will write the file.\n    $ echo hello > hello.txt", "(codex, same thread)")
	contains(t, b.Read("call-2"), "resume 01a2acbc-5297-7e02-86d7-421dd6f5d0a6 -", "Improve it.")
	equal(t, "message", p.Steps[1].Message, "[progress] Second round done.")
	equal(t, "the second step's share", p.Steps[1].Usage, testbed.Usage{InputTokens: 1000, OutputTokens: 7})
	contains(t, b.Must("logs", p.ID).Stdout, "(run "+p.ID+"-1, 330 tokens, cost unknown)", "(run "+p.ID+"-2, 1,007 tokens, cost unknown)")
}

func TestACutOffAgentIsRetriedWithItsWork(t *testing.T) {
	b := newBed(t)
	replaying(b, "server-503", "server-503", "server-503")
	p := b.Plan("run", b.Write("plan.yaml", twoAgentSteps))
	equal(t, "outcome", p.State+" "+p.Steps[0].Failure, "errored transient")
	equal(t, "work", b.Read(p.Sandbox+"/work"), "1\n2\n3\n")
	contains(t, b.Read("call-2"), " resume ", "cut off", "Write it.")
}

func TestAUsageLimitPausesThatAgentAcrossARestart(t *testing.T) {
	b := newBed(t)
	replaying(b, "usage-limit-days")
	b.Write("reply-1", strings.ReplaceAll(b.Read("reply-1"), "2026", "2126"))
	p := b.Plan("run", b.Write("plan.yaml", twoAgentSteps), "--detach")
	untilWaiting(b, p.ID, "(usage_limit) until 2126-12-")
	b.Kill(b.Status().Controller.PID)
	b.Must("plan", "resume", p.ID, "--detach")
	b.Must("run", planFile(b, logged("a", "true")))
	contains(t, b.Must("status").Stdout, "codex is paused on local")
	equal(t, "starts", starts(b), "codex a")
}

func TestAFailedLoginPausesTheAgentUntilAResume(t *testing.T) {
	b := newBed(t)
	replaying(b, "auth-401", "success")
	file := b.Write("plan.yaml", "steps: [{agent: codex, prompt: x}]")
	first := b.Plan("run", file)
	equal(t, "outcome", first.State+" "+first.Steps[0].Failure, "errored auth")
	contains(t, strings.Join(b.Status().Errors, "\n"), "codex is paused on local (auth)")
	second := b.Plan("run", file, "--detach")
	untilWaiting(b, second.ID, "fix its login")
	equal(t, "starts", starts(b), "codex")
	b.Must("plan", "resume", second.ID)
	equal(t, "errors", len(b.Status().Errors), 0)
}

func TestACommandAgentGetsItsPromptOnStdin(t *testing.T) {
	b := newBed(t)
	b.Configure(`agents: {script: {kind: command, command: 'cat > prompt; echo "[review] $AGENTS_RUN_ID"'}}`)
	long := strings.Repeat("x", 500_000)
	p := b.Plan("run", b.Write("plan.yaml", "steps: [{agent: script, prompt: '{{.v}} "+long+"'}]"), "--arg", "v=$(true)")
	equal(t, "message", p.Steps[0].Message, "[review] "+p.ID+"-1")
	equal(t, "the prompt is whole", b.Read(p.Sandbox+"/prompt") == "$(true) "+long, true)
}

func TestASilentAgentIsStalledAndAMissingOneIsNamed(t *testing.T) {
	b := newBed(t)
	b.Configure("runs: {stall: 50ms, retry_after: []}\nagents: {mute: {kind: command, command: sleep 60}, codex: {binary: no-such-codex, permissions: full}}")
	equal(t, "failure", b.Plan("run", b.Write("plan.yaml", "steps: [{agent: mute, prompt: x}]")).Steps[0].Failure, "stalled")
	exits(t, b.Run("run", b.Write("plan.yaml", twoAgentSteps)), 1, "(env)", "cannot run no-such-codex", "`binary`")
}
