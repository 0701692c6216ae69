package runner_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

func TestRunsInAContainer(t *testing.T) {
	d := fakeDock(t)
	d.up()
	checkRuns(d)
	checkEndings(d)
}

// checkRuns holds for any engine, as does checkEndings.
func checkRuns(d *dock) {
	t, sub := d.t, d.bed.Mkdir("app/sub")
	agent := d.step("")
	agent.Run.Kind, agent.Env.Extra = run.Custom, map[string]string{"EXTRA": "it's\n$extra", "PATH": "/of/the/host"}
	agent.Command = run.Command{
		Kind: run.Custom, Dir: sub, Input: sub + "/f", Env: []string{"OUT=" + sub + "/out"}, Timeout: patience,
		Program: []string{"sh", "-c", `cat >"$OUT"; echo "$PWD $EXTRA $AGENTS_RUN_ID ${OF_THE_HOST-}"`},
	}
	if seen, want := d.finish(agent), sub+" it's\n$extra "+agent.Run.ID(); seen.Report.Message != want {
		t.Errorf("got %+v, want the message %q", seen, want)
	}
	if prompt := d.bed.Read("app/sub/out"); prompt != d.started.Folder+"/sub/f" {
		t.Errorf("the prompt was %q", prompt)
	}

	if seen := d.finish(d.step("cat\n#" + strings.Repeat("x", 200<<10) + "\necho end; exit 3")); seen.Report.Message != "end" || seen.Exit.Code != 3 || seen.Exit.Stopped != "" {
		t.Errorf("a long script gave %+v", seen)
	}
	missing := d.step("")
	missing.Command.Kind, missing.Command.Program = run.Custom, []string{"~/no-such"}
	if seen := d.finish(missing); seen.Exit.Code != 127 {
		t.Errorf("a missing program gave %+v", seen)
	}

	once := runner.Exec{Request: "a1", Timeout: patience, Argv: []string{"sh", "-c", "echo >>count; head -c 600000 /dev/zero; echo bad >&2; exit 4"}}
	for range 2 {
		if all := d.exec(once); len(all.Stdout) != 600000 || string(all.Stderr) != "bad\n" || all.Exit.Code != 4 || d.bed.Read("app/count") != "\n" {
			t.Errorf("got %d bytes, %q and %+v after %q", len(all.Stdout), all.Stderr, all.Exit, d.bed.Read("app/count"))
		}
	}
	for _, stop := range []bool{true, false} {
		if all := d.exec(runner.Exec{Request: "a2", Timeout: patience, Argv: []string{"echo"}, Stop: stop}); all.Exit.Stopped != run.ByRequest || len(all.Stdout) > 0 {
			t.Errorf("a command that was stopped before it started gave %+v", all)
		}
	}
}

// checkEndings leaves the container stopped.
func checkEndings(d *dock) {
	expect := func(what string, exit run.Exit, want run.Cause, left func() int) {
		d.t.Helper()
		if n := left(); exit.Stopped != want || n > 0 {
			d.t.Errorf("%s: got %+v and %d processes, want %q and none", what, exit, n, want)
		}
	}
	bystander, _, spared := d.sleeping()

	script, left := sleepers()
	expect("a success", d.finish(d.step(script)).Exit, "", left)
	late := runner.Exec{Request: "late", Argv: []string{"sh", "-c", script + "wait"}, Timeout: 500 * time.Millisecond}
	expect("a deadline", *d.exec(late).Exit, run.ByDeadline, left)

	r, _, left := d.sleeping()
	expect("a stop", d.expect(run.Exited)(d.Stop(d.ctx, r)).Exit, run.ByRequest, left)

	r, shim, left := d.sleeping()
	must(d.t, syscall.Kill(shim, syscall.SIGKILL))
	expect("a vanished shim", d.expect(run.Vanished)(d.Await(d.ctx, r)).Exit, "", left)

	if n := spared(); n != 2 || !slices.Contains(d.engine.Running(), d.started.ID) {
		d.t.Fatalf("the container or another run in it was harmed: %d of its processes are left", n)
	}
	d.engine.Kill(d.started.ID)
	expect("a stopped container", d.expect(run.Exited)(d.Await(d.ctx, bystander)).Exit, run.ByContainer, spared)

	launch := d.step("true")
	if _, err := d.Launch(d.ctx, launch); err == nil || fault.From(err).Reason != container.Gone || d.dir(launch.Run).Taken() {
		d.t.Errorf("a launch in a stopped container gave %v", err)
	}
	launch.Run = bystander
	d.expect(run.Exited)(d.Launch(d.ctx, launch))
}

func TestARunIsNotOverUntilTheEngineConfirmsIt(t *testing.T) {
	d := fakeDock(t)
	d.up()
	r, _, left := d.sleeping()
	fix := d.engine.Break("exec")
	if seen, err := d.Stop(d.ctx, r); err == nil || left() != 2 {
		t.Fatalf("with a broken engine, got %+v", seen)
	}
	fix()

	later := d.another(run.Epoch{Generation: epoch.Generation, Term: epoch.Term + 1})
	if seen, err := later.Stop(later.ctx, r); err == nil {
		t.Fatalf("before the runner knew the engine, got %+v", seen)
	}
	must(t, errorOf(later.Survey(later.ctx, runner.Survey{Tools: d.named.Tools})))
	later.expect(run.Vanished)(later.Stop(later.ctx, r))
	if n := left(); n > 0 {
		t.Errorf("%d processes are left", n)
	}
}

func TestCodexsResetIsReadInItsContainersZone(t *testing.T) {
	d := fakeDock(t, `"containerEnv": {"TZ": "Asia/Kolkata"}`)
	d.up()
	expectReset(t, d.finish(limited(t, d.step(""), "Jan")), "Jan 06:30")
}
