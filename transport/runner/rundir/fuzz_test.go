package rundir_test

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

// FuzzProbe is a directory whose shim is gone, with anything at all in its files.
func FuzzProbe(f *testing.F) {
	const claimed = "4321\nformat 1\n"
	for _, seed := range [][2]string{
		{claimed, "3\n{\"code\":3,\"stopped\":\"deadline\",\"limit\":5,\"at\":\"2026-01-02T03:04:05Z\",\"took\":7}\n"},
		{claimed, "0\n"}, {claimed, ""}, {"", "0"}, {"fenced\nformat 1\n", ""}, {"4321\nformat 2\n", "0"},
		{"4321\nformat 2\nmore\n", "0"},
		{claimed, "1\n{\"code\":0}"},
		{claimed, "0\n{\"at\":\"2026-01-02T03:04:05-00:01\"}"},
	} {
		f.Add(seed[0], seed[1])
	}
	later := regexp.MustCompile(`^[^\n]*\nformat ([2-9]|[1-9]\d+)\n`)
	f.Fuzz(func(t *testing.T, claim, exit string) {
		dir := rundir.Dir(t.TempDir())
		must(t, os.WriteFile(dir.Path(rundir.ClaimFile), []byte(claim), 0o600))
		must(t, os.WriteFile(dir.Path(rundir.ExitFile), []byte(exit), 0o600))
		if _, err := dir.Claim(); !errors.Is(err, rundir.ErrTaken) {
			t.Fatalf("a second claim got %v", err)
		}
		status, err := dir.Probe()
		if err != nil && strings.Contains(err.Error(), "upgrade agentsctl") && strings.Contains(claim, "\nformat ") {
			return
		}
		must(t, err)
		firstLine, _, _ := strings.Cut(strings.TrimSpace(exit), "\n")
		code, unreadable := strconv.Atoi(firstLine)
		switch {
		case later.MatchString(claim):
			t.Fatalf("a later format was read as %+v", status)
		case status.State == run.Alive:
			t.Fatal("it is alive, and nothing holds its lock")
		case status.State == run.Fenced && !strings.HasPrefix(claim, "fenced"):
			t.Fatal("it would be started again")
		case status.State == run.Exited && (unreadable != nil || status.Exit.Code != code):
			t.Fatalf("it exited with %d", status.Exit.Code)
		}
		must(t, gob.NewEncoder(io.Discard).Encode(status)) // Or the answer would break the link.
	})
}

// FuzzRecord is what a shim writes, read back.
func FuzzRecord(f *testing.F) {
	f.Add(0, "", "", int64(0), 1)
	f.Add(-1, "deadline", "no such file\n0\n{}", int64(time.Hour), 4321)
	f.Fuzz(func(t *testing.T, code int, cause, startError string, nanoseconds int64, pid int) {
		want := run.Exit{
			Code: code, Stopped: run.Cause(strings.ToValidUTF8(cause, "")), StartError: strings.ToValidUTF8(startError, ""),
			At: time.Unix(0, nanoseconds).UTC(), Took: time.Duration(nanoseconds), Limit: time.Duration(code),
		}
		dir, command := newDir(t), process.Identity{PID: pid, Birth: strconv.FormatInt(nanoseconds, 10)}
		claim, err := dir.Claim()
		must(t, err)
		must(t, errors.Join(claim.Started(command), claim.Finish(want), dir.Empty()))
		status, err := dir.Probe()
		if err != nil || status != (rundir.Status{State: run.Exited, Shim: os.Getpid(), Exit: want}) || dir.Orphans(0).Command != command {
			t.Fatalf("got %+v, %+v and %v", status, dir.Orphans(0), err)
		}
	})
}
