//go:build unix

package runner_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/rundir"
)

func (l *link) log(r run.Run, name string) string {
	text, err := os.ReadFile(l.dir(r).Path(name))
	must(l.t, err)
	return string(text)
}

func TestALogHasAllThatWasPrintedButItsSecrets(t *testing.T) {
	const lines = 50_000
	l := open(t)
	launch := l.script(l.marked(1), `echo first; { yes "a $KEY" || true; } | head -n 50000; echo "b $KEY" >/dev/stderr; printf hunt >/dev/stdout`)
	launch.Env.Secrets = map[string]string{"KEY": "hunter2"}
	l.start(launch)
	l.expect(run.Exited)(l.Await(l.ctx, launch.Run))
	if got, want := l.log(launch.Run, rundir.StdoutFile), "first\n"+strings.Repeat("a ***\n", lines)+"hunt"; got != want {
		t.Errorf("stdout has %d bytes and ends in %q, want %d bytes", len(got), got[max(0, len(got)-20):], len(want))
	}
	if got := l.log(launch.Run, rundir.StderrFile); got != "b ***\n" {
		t.Errorf("stderr is %q", got)
	}
}

// An SSH master or a build daemon that was started elsewhere may be handed a run's stdout, and keep it.
func TestARunEndsAlthoughAStrangerKeepsItsOutputOpen(t *testing.T) {
	l := open(t)
	launch := l.script(l.marked(1), "echo $$ >command\n"+untilGo+"echo last")
	l.start(launch)
	kept, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/1", l.announced("command")[0].PID), os.O_WRONLY, 0)
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("this test gets the pipe through /proc")
	}
	must(t, err)
	defer kept.Close()
	l.write("go", "")
	l.expect(run.Exited)(l.Await(l.ctx, launch.Run))
	if got := l.log(launch.Run, rundir.StdoutFile); got != "last\n" {
		t.Errorf("stdout is %q", got)
	}
}

func TestARunWhoseLogCannotBeWrittenIsStoppedAndSaysSo(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("this test needs /dev/full")
	}
	l := open(t)
	launch := l.script(l.marked(1), "echo lost; "+idle)
	must(t, os.MkdirAll(string(l.dir(launch.Run)), 0o700))
	must(t, os.Symlink("/dev/full", l.dir(launch.Run).Path(rundir.StdoutFile)))
	_, err := l.Launch(l.ctx, launch)
	must(t, err)
	exit := l.expect(run.Exited)(l.Await(l.ctx, launch.Run)).Exit
	if exit.Stopped != run.ByLog || !strings.Contains(exit.LogError, syscall.ENOSPC.Error()) {
		t.Errorf("got %+v, want a stop for its log", exit)
	}
}
