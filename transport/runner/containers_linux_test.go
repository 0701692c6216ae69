package runner_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

func TestAStartOutlivesItsRunnerAndIsNotRepeated(t *testing.T) {
	d := fakeDock(t)
	held, start := d.engine.Hold("up"), starting(d.next())
	d.abandon(start)
	held.Reached()
	d.hangUp()

	later := d.another(run.Epoch{Generation: epoch.Generation, Term: epoch.Term + 1})
	held.Release()
	started, err := later.StartContainer(later.ctx, start)
	if running := d.engine.Running(); err != nil || d.engine.Ups() != 1 || len(running) != 1 || running[0] != started.ID {
		t.Errorf("got %+v and %v after %d ups, with %v running", started, err, d.engine.Ups(), running)
	}
}

func TestDelayedAndDeposedChangesDoNothing(t *testing.T) {
	d := fakeDock(t, `"remoteEnv": {"TOKEN": "a-secret"}`)
	stop := runner.StopContainer{Container: d.next()}
	d.up()
	start := starting(d.named)
	if err := d.StopContainer(d.ctx, stop); err == nil || len(d.engine.Running()) != 1 {
		t.Errorf("a delayed stop gave %v", err)
	}
	must(t, d.StopContainer(d.ctx, runner.StopContainer{Container: d.next()}))
	if record := d.bed.Read("root/containers/local%2Fapp.json"); record == "" || strings.Contains(record, "a-secret") {
		t.Errorf("after a stop, the record is %q", record)
	}
	if _, err := d.StartContainer(d.ctx, start); err == nil || len(d.engine.Running()) != 0 {
		t.Errorf("a delayed start gave %v", err)
	}

	restored := d.another(run.Epoch{Generation: epoch.Generation + 1})
	if _, err := d.StartContainer(d.ctx, starting(d.next())); !fault.Is(err, fault.Superseded) {
		t.Errorf("a deposed leader's start gave %v", err)
	}
	must(t, errorOf(restored.StartContainer(restored.ctx, start))) // Its intents are lower, and count all the same.
}

func TestTheStartAfterAFailedOneRecreates(t *testing.T) {
	d := fakeDock(t)
	first := d.up()
	if again := d.up(); again != first {
		t.Fatalf("got %+v, then %+v", first, again)
	}
	d.engine.Hold("up")
	start := starting(d.next())
	start.Timeout = 200 * time.Millisecond
	if _, err := d.StartContainer(d.ctx, start); err == nil || !strings.Contains(err.Error(), "timed out") || len(d.engine.Running()) > 0 {
		t.Fatalf("got %v, with %v running", err, d.engine.Running())
	}
	_ = os.Remove(d.bed.Path("fake-engine/gates/up.pause")) // On a busy machine, the time ran out first.
	if next := d.up(); next.ID == first.ID || len(d.engine.Containers()) != 1 {
		t.Errorf("got %+v among %v, want a new container", next, d.engine.Containers())
	}
}

func TestAStopFindsAContainerThatItHasNoRecordOf(t *testing.T) {
	d := fakeDock(t)
	check := runner.CheckContainer{Container: d.named, ID: d.up().ID}
	must(t, os.Symlink(d.named.Location, d.bed.Path("link")))
	d.named.Resource, d.named.Location = "local/other", d.bed.Path("link")
	for _, remove := range []bool{false, true} {
		must(t, d.StopContainer(d.ctx, runner.StopContainer{Container: d.next(), Remove: remove}))
		if health, err := d.CheckContainer(d.ctx, check); err != nil || health.Trouble == "" || health.Missing != remove {
			t.Errorf("with remove %t, got %+v and %v", remove, health, err)
		}
	}
}

func TestAnExistingContainerIsUsedButNeverStopped(t *testing.T) { checkExisting(fakeDock(t)) }

func checkExisting(d *dock) {
	d.engine.Existing("theirs")
	d.named.Resource, d.named.Location, d.named.Existing = "local/theirs", "theirs", true
	id := d.up().ID
	if seen := d.finish(d.step("pwd")); seen.Report.Message != d.bed.Path("app") {
		d.t.Errorf("got %+v", seen)
	}
	must(d.t, d.StopContainer(d.ctx, runner.StopContainer{Container: d.next(), Remove: true}))
	if health, err := d.CheckContainer(d.ctx, runner.CheckContainer{Container: d.named, ID: id}); err != nil || health.Trouble != "" {
		d.t.Errorf("after a stop, got %+v and %v", health, err)
	}
	d.engine.Kill(id)
	if _, err := d.StartContainer(d.ctx, starting(d.next())); err == nil || !strings.Contains(err.Error(), "not ours to start") {
		d.t.Errorf("once it has stopped, got %v", err)
	}
}
