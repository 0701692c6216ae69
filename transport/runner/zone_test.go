//go:build unix

package runner_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

// limited makes a launch a Codex that may try again in the minute before noon, on a day of that month.
func limited(t *testing.T, launch runner.Launch, month string) runner.Launch {
	program := filepath.Join(t.TempDir(), "codex")
	event := `{"type":"turn.failed","error":{"message":"You have hit your usage limit. Try again at ` + month + ` 5th, 2031 11:59 AM."}}`
	// Written by a child, since a descriptor that another test's fork inherits would make the file busy.
	must(t, exec.Command("/bin/sh", "-c", `printf '#!/bin/sh\necho %s; exit 1\n' "$1" >"$0"; chmod +x "$0"`, program, "'"+event+"'").Run())
	launch.Run.Kind, launch.Command.Kind, launch.Command.Program = agent.Codex, agent.Codex, []string{program}
	return launch
}

func expectReset(t *testing.T, seen run.Observation, want string) {
	t.Helper()
	if got := seen.Report.ResetAt.UTC().Format("Jan 15:04"); got != want {
		t.Errorf("got %s from %+v, want %s", got, seen, want)
	}
}

func TestCodexsResetIsReadInTheRunsOwnZone(t *testing.T) {
	l := open(t)
	for i, c := range []struct{ zone, want string }{
		{"JST-9", "Jan 03:00"}, {"America/New_York", "Jan 17:00"}, {":America/New_York", "Jul 16:00"},
		{"CET-1CEST,M3.5.0,M10.5.0/3", "Jul 10:00"}, {"", "Jan 12:00"}, {"No/Where", "Jan 12:00"},
	} {
		launch := limited(t, l.script(l.marked(i+1), ""), c.want[:3])
		launch.Env.Extra["TZ"] = c.zone
		l.start(launch)
		later := l.another(epoch)
		expectReset(t, later.expect(run.Exited)(later.Await(later.ctx, launch.Run)), c.want)
	}
}

func TestReadingTheZoneExecutesNothingOnTheRunsPath(t *testing.T) {
	l, bin := open(t), t.TempDir()
	planted := filepath.Join(bin, "head")
	if err := os.WriteFile(planted, []byte("#!/bin/sh\n: > \"$0.ran\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	launch := limited(t, l.script(l.marked(1), ""), "Jan")
	launch.Env.Extra["TZ"] = "America/New_York"
	launch.Env.Extra["PATH"] = bin + ":" + os.Getenv("PATH")
	l.start(launch)
	ended := l.expect(run.Exited)(l.Await(l.ctx, launch.Run))
	if _, err := os.Stat(planted + ".ran"); err == nil {
		t.Error("a program that the run could have written was executed outside its confinement")
	}
	expectReset(t, ended, "Jan 17:00")
}
