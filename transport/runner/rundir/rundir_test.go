package rundir_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/rundir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDir(t *testing.T) rundir.Dir { return rundir.Dir(filepath.Join(t.TempDir(), "run")) }

func expect(t *testing.T, dir rundir.Dir, state run.State, code int) {
	t.Helper()
	if status, err := dir.Probe(); err != nil || status.State != state || status.Exit.Code != code {
		t.Errorf("got %+v and %v, want %v with code %d", status, err, state, code)
	}
}

func TestOfRacingClaimsAndFencesOneWins(t *testing.T) {
	const racers = 6
	for range 20 {
		dir, won := newDir(t), make(chan *rundir.Claim, racers)
		var all sync.WaitGroup
		for range racers {
			all.Go(func() {
				if claim, err := dir.Claim(); err == nil {
					won <- claim
				} else if !errors.Is(err, rundir.ErrTaken) {
					t.Error(err)
				}
			})
		}
		must(t, dir.Fence())
		all.Wait()
		switch len(won) {
		case 0:
			expect(t, dir, run.Fenced, 0)
		case 1:
			expect(t, dir, run.Alive, 0)
			must(t, (<-won).Finish(run.Exit{Code: 3}))
			expect(t, dir, run.Exited, 3)
		default:
			t.Fatalf("%d claims won", len(won))
		}
	}
}

func TestADirectoryStaysTakenAfterItsRun(t *testing.T) {
	dir := newDir(t)
	claim, err := dir.Claim()
	must(t, err)
	must(t, claim.Finish(run.Exit{Code: 3}))
	if _, err := dir.Claim(); !errors.Is(err, rundir.ErrTaken) {
		t.Errorf("got %v", err)
	}
	must(t, dir.Fence())
	expect(t, dir, run.Exited, 3)
}

func TestAnExitThatCannotBeReadIsNoSuccess(t *testing.T) {
	dir := newDir(t)
	claim, err := dir.Claim()
	must(t, err)
	must(t, claim.Finish(run.Exit{}))
	for _, text := range []string{"", "\x00\x00", "0\n{\"code\":"} {
		must(t, os.WriteFile(dir.Path(rundir.ExitFile), []byte(text), 0o600))
		expect(t, dir, run.Vanished, 0)
	}
}
