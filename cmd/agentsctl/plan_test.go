package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestTheQuickStartRunsWithNoSetUp(t *testing.T) {
	b := newBed(t)
	result := quickStart(t, b, "./cmd/agentsctl", "--arg version=2.0 --json")
	p := testbed.Decode[testbed.Plan](b, result)
	contains(t, result.Stderr, "[2/3] build: verify\n    Hello, agentsctl!\n", "[3/3] pack done in ")
	equal(t, "plan", p.Phase+" "+p.State+" "+p.Terminal, "execute complete local")
	equal(t, "archive", b.Exists(p.Sandbox+"/dist/greeter-2.0.tar.gz"), true)
	equal(t, "the source was written to", b.Exists(testbed.Repository("deploy/examples/greeter/dist")), false)
	checkpoints := b.Checkpoints(p.ID)
	equal(t, "checkpoints", kinds(checkpoints), "pre_execute:-1 step:0 step:1 step:2")
	equal(t, "last checkpoint", p.LastCheckpointID, checkpoints[3].ID)
	equal(t, "files", checkpoints[3].Files, 5)
}

func TestTheExampleFailsAndIsResumed(t *testing.T) {
	b := newBed(t)
	result := b.Run("run", testbed.Repository("deploy/examples/resume.yaml"), "--json")
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, result, 1, "To go on: agentsctl plan resume "+p.ID)
	equal(t, "failure", p.State+" "+p.Steps[1].Failure, "errored crash")
	equal(t, "the undone file", b.Read(p.Sandbox+"/notes.txt"), "Release notes\n")

	outlook := testbed.Decode[testbed.ResumePreview](b, b.Must("plan", "resume", p.ID[:5], "--dry-run", "--json"))
	equal(t, "dry run", outlook, testbed.ResumePreview{Eligible: true, NextStep: 1, TotalSteps: 3, DecisionID: p.Steps[0].DecisionID, CheckpointID: p.LastCheckpointID})
	equal(t, "state after a dry run", b.Show(p.ID).State, "errored")

	const secret = "only-in-the-environment"
	b.Env = append(b.Env, "REVIEWER=me", "TOKEN="+secret)
	exits(t, b.Run("plan", "resume", p.ID), 0, "Reviewed by me")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0 failure:1 step:1 step:2")
	exits(t, b.Run("plan", "resume", p.ID), 0, "Nothing is left to run", p.Sandbox)

	b.Must("server", "stop")
	if err := filepath.WalkDir(b.Home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.Contains(b.Read(path), secret) {
			t.Errorf("the environment was stored in %s", path)
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}

func TestResumeWithACorrectedFile(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "true"), logged("b", "false")))
	exits(t, b.Run("plan", "resume", p.ID, "--file", planFile(b, logged("a", "echo other"))), 1, "the completed step a")
	b.Must("plan", "resume", p.ID, "--file", planFile(b, logged("a", "true"), logged("c", "true"), logged("d", "true")))
	equal(t, "starts", starts(b), "a b c d")
}

func TestARetryStartsFromTheLastGoodCheckpoint(t *testing.T) {
	b := newBed(t)
	retried := logged("b", `test ! -e junk && test -e keep || exit 9; touch junk; rm keep; test "$(wc -l < "$BED/starts")" -eq 4`) + "    retries: 2\n"
	p := b.Plan("run", planFile(b, logged("a", "touch keep"), retried))
	equal(t, "outcome", p.State+": "+starts(b), "complete: a b b b")
}

func TestACreatedPlanWaitsToBeStarted(t *testing.T) {
	b := newBed(t)
	p := b.Plan("plan", "create", planFile(b, logged("a", "true")))
	equal(t, "plan", p.Phase+" "+p.State, "action queued")
	equal(t, "last completed", p.LastCompletedStep, -1)
	exits(t, b.Run("plan", "resume", p.ID), 1, "action_phase", "plan start "+p.ID)
	exits(t, b.Run("plan", "wait", p.ID), 1, "not started")
	b.Must("plan", "start", p.ID)
	finishes(t, b, p.ID)
	b.Must("plan", "start", p.ID)
	equal(t, "starts", starts(b), "a")
}

func TestPauseLetsTheStepFinish(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	b.Must("plan", "pause", p.ID)
	b.Write("go", "")
	p = b.Plan("plan", "wait", p.ID)
	if !p.Paused || p.State != "queued" || p.LastCompletedStep != 0 || starts(b) != "a" {
		t.Fatalf("got %+v after %q", p, starts(b))
	}
	equal(t, "paused after a resume", b.Plan("plan", "resume", p.ID).Paused, false)
	equal(t, "starts", starts(b), "a b")
}

func TestCancelReturnsOnceTheStepIsGone(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", "trap '' TERM; "+gate("never")), logged("b", "true")), "--detach")
	step := b.PID("never.pid")
	equal(t, "state", b.Plan("plan", "cancel", p.ID).State, "cancelled")
	equal(t, "the step is alive", b.Alive(step), false)
	equal(t, "in flight", len(b.Status().Inflight), 0)
	exits(t, b.Run("plan", "resume", p.ID), 1, "terminal_cancelled")
}

func TestCtrlCStopsAndUndoesTheStep(t *testing.T) {
	b := newBed(t)
	run := b.Start("run", "--json", planFile(b, logged("a", "echo half > file; "+gate("go"))+"    retries: 3\n"))
	step := b.PID("go.pid")
	run.Signal(os.Interrupt)
	result := run.Wait()
	p := testbed.Decode[testbed.Plan](b, result)
	exits(t, result, 130, "agentsctl plan resume "+p.ID)
	if !p.Interrupted || !p.Paused || b.Alive(step) || b.Exists(p.Sandbox+"/file") || starts(b) != "a" {
		t.Fatalf("got %+v after %q", p, starts(b))
	}
	b.Write("go", "")
	obey(t, b, result.Stderr, "plan resume")
}

func TestCtrlCEndsACloneThatHangs(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "GIT_SSH_VARIANT=simple", "GIT_SSH_COMMAND="+b.Write("hang", "#!/bin/sh\n"+gate("never")))
	run := b.Start("run", b.Write("plan.yaml", "source: git@unused:repo\nsteps: [{run: true}]"))
	transport := b.PID("never.pid")
	run.Signal(os.Interrupt)
	exits(t, run.Wait(), 130)
	b.Until("git has ended", func() bool { return !b.Alive(transport) })
}

func TestAStepPastItsTimeoutFails(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", gate("never"))+"    timeout: 100ms\n"))
	equal(t, "failure", p.Steps[0].Failure, "timeout")
	contains(t, p.Error, "timed out after 100ms")
}

func TestASourceThatHoldsTheControllersDataIsCopiedWithoutIt(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", b.Write("plan.yaml", "source: .\nsteps: [{run: test -e plan.yaml -a ! -e state}]"))
	equal(t, "state", p.State+p.Error, "complete")
}

func TestCtrlCStopsTheStepThoughItAlsoEndsAPipe(t *testing.T) {
	b := newBed(t)
	// The reader is gone by the time that the command has anything more to say.
	b.Spawn("sh", "-c", `{ sh -c 'echo $$ > cli.pid; exec "$0" run "$1"' "$0" "$1"; echo $? > code; } | { sed '/] a/q'; exec <&-; touch closed; }`,
		b.Program, planFile(b, logged("a", gate("never"))))
	step := b.PID("never.pid")
	b.UntilExists("closed")
	if err := syscall.Kill(b.PID("cli.pid"), syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	b.Until("the command has ended", func() bool { return b.Read("code") != "" })
	equal(t, "exit code", b.Read("code"), "130\n")
	equal(t, "the step is alive", b.Alive(step), false)
}

func TestTextStaysText(t *testing.T) {
	b := newBed(t)
	const text = "$(touch \"$BED/ran\") `x` 'q' \\ {{.x}} 你好"
	file := b.Write("plan.yaml", `steps: [{run: 'printf "%s\n\033[31mred\033]0;title\007\n" "$ARG_X"'}]`)
	result := b.Must("run", file, "--arg", "x="+text)
	contains(t, result.Stdout, "    "+text+"\n    red\n")
	id := testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID
	shown := result.Stdout + b.Must("logs", id).Stdout + b.Must("plan", "show", id).Stdout
	equal(t, "control codes are shown", strings.ContainsAny(shown, "\x1b\a"), false)
	equal(t, "raw log", b.Must("logs", id+"-1", "--raw").Stdout, text+"\n\x1b[31mred\x1b]0;title\a\n")
	equal(t, "the argument was run", b.Exists("ran"), false)
}

func TestLogsAreFollowedWithNoGap(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "echo one; "+gate("go")+"; echo two >&2"), logged("b", "seq 100000")), "--detach")
	logs := b.Start("logs", p.ID, "-f", "--json")
	logs.UntilPrinted("one")
	b.Write("go", "")
	lines := testbed.Decode[[]struct{ Run, Stream, Text string }](b, logs.Succeed())
	if len(lines) != 100002 || lines[1].Stream+lines[1].Text != "stderrtwo" || lines[100001].Text != "100000" {
		t.Errorf("got %d lines, from %v", len(lines), lines[:2])
	}
}

func TestABadFileIsRefusedAndNothingIsStored(t *testing.T) {
	b := newBed(t)
	b.Configure("tick: 7s")
	for content, want := range map[string]string{
		"\ufeffsteps:\r\n  - run: x\r\n    timout: 1h\r\n":   `bad.yaml:3: unknown key "timout"; did you mean "timeout"?`,
		"steps:\n  - {agent: codx, prompt: x}":               `bad.yaml:2: no agent is named "codx"; did you mean "codex"?`,
		"steps:\n" + strings.Repeat("- run: x\n", 10001):     "bad.yaml:10002: the plan passes the limit of 10,000 steps",
		"steps: [{run: x}]\n#" + strings.Repeat("x", 20<<20): "bad.yaml:2: the file passes the limit of 4 MiB",
	} {
		b.Write("bad.yaml", content)
		exits(t, b.Run("run", "bad.yaml"), 2, want)
	}
	equal(t, "plans", strings.TrimSpace(b.Must("plan", "list", "--json").Stdout), "[]")
	b.Write("bad.yaml", "tick: 1s\nterminals:\n  box: {shh: host}")
	exits(t, b.Run("config", "apply", "-f", "bad.yaml"), 2, `bad.yaml:3: unknown key "shh"; did you mean "ssh"?`)
	shown := b.Must("config", "show").Stdout
	contains(t, shown, "tick: 7s\n")
	b.Configure(shown)
}

func TestExitCodesOfMistakes(t *testing.T) {
	b := newBed(t)
	for _, tc := range []struct {
		args []string
		code int
		text string
	}{
		{[]string{"plan", "resume", ""}, 2, "the id is empty"},
		{[]string{"plan", "resume"}, 2, "needs ID"},
		{[]string{"plan", "resume", "nothing"}, 1, "not found"},
		{[]string{"plan", "lst"}, 2, `did you mean "list"?`},
		{[]string{"status", "--nonsense"}, 2, "unknown flag"},
		{[]string{"run", "absent.yaml"}, 2, "cannot read absent.yaml"},
		{[]string{"terminal", "abandon", "local"}, 2, "add --yes"},
	} {
		exits(t, b.Run(tc.args...), tc.code, tc.text)
	}
	refusal := testbed.Decode[struct{ Code, Error string }](b, b.Run("plan", "show", "nothing", "--json"))
	equal(t, "code", refusal.Code, "not_found")
	b.Env = append(b.Env, "AGENTSCTL_HOME="+b.Write("a-file", ""))
	exits(t, b.Run("status"), 3, "set AGENTSCTL_HOME")
}
