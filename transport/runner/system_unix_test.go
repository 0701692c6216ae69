//go:build unix

package runner_test

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"agentsctl/domain/run"
)

const (
	// setsidArg has the test binary stand in for setsid(1), which macOS lacks.
	setsidArg = "setsid"
	// endShim has a shim stop its run, and then itself.
	endShim = syscall.SIGTERM
	lineEnd = "\n"
)

// The scripts of the tests that run on every system.
const (
	// prelude defines `detached SCRIPT`, which runs SCRIPT in a session of its own.
	prelude = `detached() { "$SELF" ` + setsidArg + ` "$1"; }` + "\n"
	// The three differ in how they might escape a stop. None outlives a failed test for long.
	plain        = `sh -c 'echo $$ >plain; exec sleep 60' &` + "\n"
	deaf         = `sh -c 'trap "" TERM; echo $$ >deaf; exec sleep 60' &` + "\n"
	daemon       = `(detached 'trap "" TERM; echo $$ >daemon; exec sleep 60' &)` + "\n"
	untilGo      = "until [ -e go ]; do sleep 0.01; done\n"
	idle         = "exec sleep 60"
	await        = "wait"
	unmarked     = "echo $$ >command; exec env -i sleep 60"
	checkLengths = `[ "${#BASE} ${#EXTRA}" = "7 7" ]`
)

func countIn(file string) string { return "echo ran >>" + file + "\n" }

func playHelper() {
	if len(os.Args) == 3 && os.Args[1] == setsidArg {
		_, err := syscall.Setsid()
		if err == nil {
			err = syscall.Exec("/bin/sh", []string{"sh", "-c", os.Args[2]}, os.Environ())
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func newStranger() *exec.Cmd {
	stranger := exec.Command("sleep", "60")
	stranger.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // So that it has the shim's session id too.
	return stranger
}

func TestTheStopSignalAloneDoesNothing(t *testing.T) {
	l := open(t)
	launch := l.script(l.marked(1), idle)
	launch.Command.Timeout = 500 * time.Millisecond // Reaching it proves that the signal had its time.
	must(t, syscall.Kill(l.start(launch).PID, syscall.SIGUSR1))
	if exit := l.expect(run.Exited)(l.Await(l.ctx, launch.Run)).Exit; exit.Stopped != run.ByDeadline {
		t.Errorf("got %+v", exit)
	}
}
