package runner_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

func TestOfRacingLaunchesAndFencesOneWins(t *testing.T) {
	first := open(t)
	links := []*link{first, first.another(epoch)}
	for round := 1; round <= 6; round++ {
		r, file := first.marked(round), fmt.Sprint("count", round)
		var launched, fenced atomic.Int32
		var all sync.WaitGroup
		for i := range 4 {
			l := links[i%2]
			all.Go(func() {
				seen, err := l.Launch(l.ctx, l.script(r, countIn(file)))
				if err != nil {
					t.Error(err)
				} else if seen.Launched {
					launched.Add(1)
				}
			})
			if round%2 == 0 { // A fence needs no new process and mostly wins, so half of the rounds have none.
				all.Go(func() {
					seen, err := l.Fence(l.ctx, r)
					if err != nil {
						t.Error(err)
					} else if seen.State == run.Fenced {
						fenced.Add(1)
					}
				})
			}
		}
		all.Wait()
		seen, err := first.Await(first.ctx, r)
		must(t, err)
		got := fmt.Sprintf("%v: %d launched, %d fenced, %q", seen.State, launched.Load(), fenced.Load(), first.read(file))
		if got != fmt.Sprintf(`%v: 1 launched, 0 fenced, "ran\n"`, run.Exited) && got != fmt.Sprintf(`%v: 0 launched, 4 fenced, ""`, run.Fenced) {
			t.Errorf("round %d: %s", round, got)
		}
	}
}

func TestALaunchAfterAFenceOrAStopStartsNothing(t *testing.T) {
	l := open(t)
	l.expect(run.Fenced)(l.Fence(l.ctx, l.marked(1)))
	l.expect(run.Fenced)(l.Stop(l.ctx, l.marked(2)))
	for _, r := range []run.Run{l.marked(1), l.marked(2)} {
		l.expect(run.Fenced)(l.Launch(l.ctx, l.script(r, countIn("count"))))
		if files, _ := os.ReadDir(string(l.dir(r))); len(files) != 1 || l.read("count") != "" {
			t.Errorf("%s holds %v, and the command wrote %q", r.Dir(), files, l.read("count"))
		}
	}
}

func TestARunIsAdoptedByTheNextRunner(t *testing.T) {
	l := open(t)
	r := l.marked(1)
	l.start(l.script(r, countIn("count")+untilGo+"exit 3"))
	l.hangUp()
	l = l.another(epoch)
	if l.expect(run.Alive)(l.Launch(l.ctx, l.script(r, countIn("count")))).Launched {
		t.Error("the second launch claims to have started the run")
	}
	l.expect(run.Alive)(l.Fence(l.ctx, r))
	l.write("go", "")
	if seen := l.expect(run.Exited)(l.Await(l.ctx, r)); seen.Exit.Code != 3 || l.read("count") != "ran\n" {
		t.Errorf("got %+v after %q", seen.Exit, l.read("count"))
	}
}

func TestATakenDirectoryIsNeitherReusedNorEmptied(t *testing.T) {
	l := open(t)
	// The pid is above any that a system gives out.
	for i, evidence := range []string{rundir.ClaimFile, rundir.PIDFile} {
		r, files := l.marked(i+1), map[string]string{evidence: "99999999\n", rundir.StdoutFile: "earlier output"}
		must(t, os.Mkdir(string(l.dir(r)), 0o700))
		for name, text := range files {
			must(t, os.WriteFile(l.dir(r).Path(name), []byte(text), 0o600))
		}
		l.expect(run.Vanished)(l.Launch(l.ctx, l.script(r, countIn("count"))))
		l.expect(run.Vanished)(l.Fence(l.ctx, r))
		for name, want := range files {
			if got, _ := os.ReadFile(l.dir(r).Path(name)); string(got) != want || l.read("count") != "" {
				t.Errorf("with %s: %s holds %q, and the command wrote %q", evidence, name, got, l.read("count"))
			}
		}
	}
}

func TestARootRefusesAnotherClusterAndAnEarlierEpoch(t *testing.T) {
	l := open(t)
	for _, c := range []struct {
		cluster string
		epoch   run.Epoch
		want    fault.Code
	}{
		{"theirs", run.Epoch{Generation: 9, Term: 9}, fault.Refused},
		{"ours", run.Epoch{Generation: epoch.Generation, Term: epoch.Term - 1}, fault.Superseded},
		{"ours", run.Epoch{Generation: epoch.Generation - 1, Term: epoch.Term + 1}, fault.Superseded},
	} {
		if _, err := connect(t, runner.Hello{Root: l.root, Cluster: c.cluster, Epoch: c.epoch}); !fault.Is(err, c.want) {
			t.Errorf("%s at %s: got %v, want %s", c.cluster, c.epoch, err, c.want)
		}
	}
	l.expect(run.Fenced)(l.Fence(l.ctx, l.marked(1))) // The refused ones took nothing over.
}

func TestARunnerThatLostItsRootChangesNothing(t *testing.T) {
	replaceOwner := func(cluster string) func(*link) {
		return func(l *link) {
			must(l.t, os.Remove(filepath.Join(l.root, "owner.json")))
			_, err := connect(l.t, runner.Hello{Root: l.root, Cluster: cluster, Epoch: epoch})
			must(l.t, err)
		}
	}
	for name, c := range map[string]struct {
		lose func(*link)
		want fault.Code
	}{
		"later term":       {func(l *link) { l.another(run.Epoch{Generation: epoch.Generation, Term: epoch.Term + 1}) }, fault.Superseded},
		"later generation": {func(l *link) { l.another(run.Epoch{Generation: epoch.Generation + 1, Term: 1}) }, fault.Superseded},
		"another cluster":  {replaceOwner("theirs"), fault.Unreachable},
		"another id":       {replaceOwner("ours"), fault.Unreachable},
	} {
		t.Run(name, func(t *testing.T) {
			l := open(t)
			empty := l.save()
			l.write("work", "kept")
			move := checkpoint.TreeChange{From: l.save(), To: empty}
			l.start(l.script(l.marked(1), idle))
			c.lose(l)
			expectRefusals(l, l.rootID, c.want)
			workspace := work.Workspace{Name: owner, Intent: 1}
			for call, err := range map[string]error{
				"rehearse": errorOf(perform(l, work.PrepareRollback{Workspace: workspace, Rewind: checkpoint.Rewind{Tree: empty}})),
				"restore":  errorOf(perform(l, work.Restore{Workspace: workspace, TreeChange: move})),
				"apply":    errorOf(perform(l, work.Apply{Workspace: workspace, TreeChange: move, Dir: t.TempDir()})),
				"push":     errorOf(perform(l, work.Push{Delivery: work.Delivery{Workspace: workspace}})),
				"prune":    errorOf(perform(l, work.Prune{Workspace: workspace})),
				"delete":   errorOf(perform(l, work.Delete{Workspace: workspace})),
			} {
				if !fault.Is(err, c.want) || l.read("work") != "kept" {
					t.Errorf("%s: got %v, and the file holds %q", call, err, l.read("work"))
				}
			}
		})
	}
}

func TestARunMarkedForAnotherRootIsRefused(t *testing.T) {
	l := open(t)
	l.start(l.script(l.marked(1), idle))
	expectRefusals(l, "another root", fault.Failed)
	_, err := perform(l, work.Restore{Workspace: work.Workspace{Name: "elsewhere", Intent: 1}})
	if err == nil || !strings.Contains(err.Error(), "never made in this root") {
		t.Errorf("restore: got %v", err)
	}
}

// expectRefusals tries to stop run 1, which is alive, and to launch and fence run 2.
func expectRefusals(l *link, rootID string, want fault.Code) {
	l.t.Helper()
	alive, next := l.marked(1).Mark(epoch, rootID), l.marked(2).Mark(epoch, rootID)
	_, stop := l.Stop(l.ctx, alive)
	_, launch := l.Launch(l.ctx, l.script(next, countIn("count")))
	_, fence := l.Fence(l.ctx, next)
	for call, err := range map[string]error{"stop": stop, "launch": launch, "fence": fence} {
		if !fault.Is(err, want) {
			l.t.Errorf("%s: got %v, want %s", call, err, want)
		}
	}
	if status, err := l.dir(alive).Probe(); err != nil || status.State != run.Alive {
		l.t.Errorf("the first run is %v (%v)", status.State, err)
	}
	if _, err := os.Stat(string(l.dir(next))); err == nil {
		l.t.Error("the second run has a directory")
	}
}

func TestStopEndsEveryDescendant(t *testing.T) {
	l := open(t)
	l.start(l.script(l.marked(1), plain+deaf+daemon+await))
	all := l.announced("plain", "deaf", "daemon")
	seen := l.expect(run.Exited)(l.Stop(l.ctx, l.marked(1)))
	expectEnded(t, all)
	if seen.Exit.Stopped != run.ByRequest {
		t.Errorf("got %+v", seen.Exit)
	}
}

func TestLeftoversAreStoppedBeforeTheExitIsRecorded(t *testing.T) {
	l := open(t)
	r := l.marked(1)
	l.start(l.script(r, plain+deaf+daemon+untilGo))
	all := l.announced("plain", "deaf", "daemon")
	l.write("go", "")
	eventually(t, "the exit", func() bool { _, err := os.Stat(l.dir(r).Path(rundir.ExitFile)); return err == nil })
	expectEnded(t, all)
	if exit := l.expect(run.Exited)(l.Await(l.ctx, r)).Exit; exit.Code != 0 || exit.Stopped != "" {
		t.Errorf("got %+v, want the command's own success", exit)
	}
}

func TestLimitsHoldWithNoRunner(t *testing.T) {
	const limit = 500 * time.Millisecond
	for cause, c := range map[run.Cause]struct{ timeout, stall time.Duration }{
		run.ByDeadline: {limit, 0},
		run.ByStall:    {patience, limit},
	} {
		t.Run(string(cause), func(t *testing.T) {
			l := open(t)
			launch := l.script(l.marked(1), idle)
			launch.Command.Timeout, launch.Command.Stall = c.timeout, c.stall
			l.start(launch)
			l.hangUp()
			status, err := l.dir(launch.Run).Await()
			if exit := status.Exit; err != nil || exit.Stopped != cause || exit.Limit != limit || exit.Took < limit {
				t.Errorf("got %+v and %v", status, err)
			}
		})
	}
}

func TestAKilledShimsLeftoversAreStopped(t *testing.T) {
	l := open(t)
	// The command drops the marker variable, so only pid.txt leads to it.
	shim := l.start(l.script(l.marked(1), plain+deaf+daemon+unmarked))
	all := l.announced("plain", "deaf", "daemon", "command")
	must(t, signalProcess(shim, os.Kill))
	l.expect(run.Vanished)(l.Await(l.ctx, l.marked(1)))
	expectEnded(t, all)
}

func TestAProcessThatOnlyHasARunsPidIsSpared(t *testing.T) {
	l := open(t)
	stranger := newStranger()
	must(t, stranger.Start())
	defer func() { _, _ = stranger.Process.Kill(), stranger.Wait() }()
	id := process.Identify(stranger.Process.Pid)

	// The true birth shows that it is the birth that spares it.
	for i, birth := range []string{"earlier", id.Birth} {
		r := l.marked(i + 1)
		must(t, os.Mkdir(string(l.dir(r)), 0o700))
		must(t, os.WriteFile(l.dir(r).Path(rundir.ClaimFile), fmt.Appendf(nil, "%d\nformat 1\n", id.PID), 0o600))
		must(t, os.WriteFile(l.dir(r).Path(rundir.PIDFile), fmt.Appendf(nil, "%d\n%s\n", id.PID, birth), 0o600))
		l.expect(run.Vanished)(l.Stop(l.ctx, r))
		if running(id) == (birth == id.Birth) {
			t.Errorf("with birth %q in pid.txt, running is %t", birth, running(id))
		}
	}
}

func TestADelayedCopyOfARestoreDoesNothing(t *testing.T) {
	l := open(t)
	l.write("file", "saved")
	saved := l.save()
	for _, c := range []struct {
		intent uint64
		want   string
	}{{2, "saved"}, {2, "edited"}, {1, "edited"}, {3, "saved"}} {
		l.write("file", "edited")
		l = l.another(epoch) // What was finished must be known to the root, not to one runner.
		restore := work.Restore{Workspace: work.Workspace{Name: owner, Intent: c.intent}, TreeChange: checkpoint.TreeChange{From: l.save(), To: saved}}
		_, err := perform(l, restore)
		if got := l.read("file"); got != c.want || (err != nil) != (c.intent == 1) {
			t.Errorf("intent %d: got %q and %v, want %q", c.intent, got, err, c.want)
		}
	}
}

func TestAnUndoThatARollbackHasOvertakenDoesNothing(t *testing.T) {
	l := open(t)
	empty := l.save()
	l.write("file", "kept")
	late := work.Restore{Workspace: work.Workspace{Name: owner, Intent: 4}, TreeChange: checkpoint.TreeChange{From: l.save(), To: empty}}
	must(t, errorOf(perform(l, work.PrepareRollback{Workspace: work.Workspace{Name: owner, Intent: 5}, Rewind: checkpoint.Rewind{Tree: empty}})))
	if _, err := perform(l, late); err == nil || l.read("file") != "kept" {
		t.Errorf("got %v and %q", err, l.read("file"))
	}
}

func TestADamagedRecordOfIntentsSkipsNoRestore(t *testing.T) {
	l := open(t)
	empty, record := l.save(), filepath.Join(l.root, "checkpoints", "workspaces", owner, "intent")
	l.write("file", "undo me")
	line, err := os.ReadFile(record)
	must(t, err)
	line[19]++
	must(t, os.WriteFile(record, line, 0o600))
	must(t, errorOf(perform(l, work.Restore{Workspace: work.Workspace{Name: owner, Intent: 1}, TreeChange: checkpoint.TreeChange{From: l.save(), To: empty}})))
	if l.save() != empty {
		t.Error("nothing was restored")
	}
}

func TestAPrepareThatArrivesAfterTheDeletionMakesNothing(t *testing.T) {
	l, workspace := open(t), work.Workspace{Name: owner}
	must(t, errorOf(perform(l, work.Delete{Workspace: workspace})))
	_, err := perform(l, work.Prepare{Workspace: workspace})
	if left, _ := filepath.Glob(filepath.Join(l.root, "workspaces", "*")); err == nil || len(left) > 0 {
		t.Errorf("got %v, and there is %q", err, left)
	}
}

func TestADelayedCopyOfAnApplyGetsTheFirstAnswerAndDoesNothing(t *testing.T) {
	l, source := open(t), t.TempDir()
	file, baseline := filepath.Join(source, "file"), l.save()
	l.write("file", "new")
	staged, err := perform(l, work.Stage{Delivery: work.Delivery{Workspace: work.Workspace{Name: owner}, Guard: checkpoint.Guard{Baseline: baseline}, Dir: source}})
	must(t, err)
	for _, c := range []struct {
		intent       uint64
		theirs, want string
		undone       bool
	}{{1, "theirs", "theirs", true}, {1, "", "", true}, {2, "", "new", false}, {2, "", "", false}} {
		must(t, os.RemoveAll(file))
		if c.theirs != "" {
			must(t, os.WriteFile(file, []byte(c.theirs), 0o600))
		}
		applied, err := perform(l, work.Apply{Workspace: work.Workspace{Name: owner, Intent: c.intent}, TreeChange: staged.TreeChange, Dir: source})
		if got, _ := os.ReadFile(file); err != nil || string(got) != c.want || (applied.Undone != nil) != c.undone {
			t.Errorf("%+v: got %q, %v and %v", c, got, applied.Undone, err)
		}
	}
}

func TestTheEnvironmentReachesNoFile(t *testing.T) {
	const secret = "hunter2"
	l := open(t)
	launch := l.script(l.marked(1), checkLengths)
	launch.Env = runner.Environment{Base: []string{"BASE=" + secret}, Extra: map[string]string{"EXTRA": secret, "SELF": l.self}}
	l.start(launch)
	if exit := l.expect(run.Exited)(l.Await(l.ctx, launch.Run)).Exit; exit.Code != 0 {
		t.Errorf("the command did not get its environment: %+v", exit)
	}
	must(t, filepath.WalkDir(l.root, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s holds the secret", path)
		}
		return err
	}))
}

func TestANewerRunDirectoryIsRefused(t *testing.T) {
	l := open(t)
	r := l.marked(1)
	must(t, os.Mkdir(string(l.dir(r)), 0o700))
	must(t, os.WriteFile(l.dir(r).Path(rundir.ClaimFile), []byte("fenced\nformat 2\n"), 0o600))
	_, launch := l.Launch(l.ctx, l.script(r, countIn("count")))
	_, fence := l.Fence(l.ctx, r)
	_, stop := l.Stop(l.ctx, r)
	for call, err := range map[string]error{"launch": launch, "fence": fence, "stop": stop} {
		if err == nil || !strings.Contains(err.Error(), "upgrade agentsctl") {
			t.Errorf("%s: got %v", call, err)
		}
	}
}
