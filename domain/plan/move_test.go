package plan_test

import (
	"slices"
	"strings"
	"testing"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
)

const (
	mirrored = "mirror: [build1, build2]\n" + threeSteps
	uploaded = "terminal: build1\nsource: ./app\n" + twoSteps
)

func (h *harness) moveTo(terminal string) error {
	return h.try(func(m *plan.Machine) error { return m.Move(terminal) })
}

// mirror copies every checkpoint that there is so far.
func (h *harness) mirror() {
	for n, record := range h.checkpoints {
		h.checkpoints[n].Mirror = h.machine().Mirror(record).To
	}
}

func (h *harness) expectLeft(want ...string) {
	h.t.Helper()
	var got []string
	for _, left := range h.leftovers {
		got = append(got, left.Terminal+": "+left.Name())
	}
	if !slices.Equal(got, want) {
		h.t.Fatalf("left behind: %q, want %q", got, want)
	}
}

func TestOnlyARelativeSourceForAnotherMachineIsUploaded(t *testing.T) {
	for text, want := range map[string]config.Source{
		"terminal: build1\nsource: .\n":        {Dir: "/plans", Uploaded: true},
		"terminal: build1\nsource: ../app\n":   {Dir: "/app", Uploaded: true},
		"terminal: build1\nsource: /srv/app\n": {Dir: "/srv/app"},
		"terminal: build1\nsource: ~/app\n":    {Dir: "~/app"},
		"terminal: build1\nsource: C:/app\n":   {Dir: "C:/app"},
		"source: .\n":                          {Dir: "/plans"},
	} {
		spec, err := parse(text + twoSteps)
		if got := spec.Settings.Source; err != nil || got.Dir != want.Dir || got.Uploaded != want.Uploaded {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
}

func startedWithUpload(t *testing.T) *harness {
	h := created(t, uploaded)
	if err := h.try(start); fault.From(err).Reason != plan.NotUploaded {
		t.Fatalf("before the upload: %v", err)
	}
	h.do(func(m *plan.Machine) { m.Uploaded("tree", "times") })
	h.must(start)
	h.settle()
	return h
}

func TestALateUploadChangesNothing(t *testing.T) {
	h := startedWithUpload(t)
	h.do(func(m *plan.Machine) { m.Uploaded("later", "times") })
	if h.plan.Seed != "tree" {
		t.Errorf("the plan is made from %q", h.plan.Seed)
	}
}

func TestAnApplyAtAClientHoldsThePlanUntilItIsSeenToEnd(t *testing.T) {
	h := startedWithUpload(t)
	h.play(success, success)
	staged := plan.Staged{Intent: h.plan.Intent, Dir: "/plans/app", Delivered: checkpoint.Delivered{TreeChange: checkpoint.TreeChange{From: "before", To: "ab"}, Changes: 1}}
	begin := func(m *plan.Machine) error { return m.BeginAtClient(plan.ApplyOptions{}, staged) }
	h.rollBackTo("c2")
	h.rollBackTo(h.plan.Request.UndoID)
	h.expectError(h.try(begin), "has changed", "nothing was applied")

	staged.Intent = h.plan.Intent
	h.must(begin)
	h.do((*plan.Machine).TakeOver)
	if due := h.machine().Due(); due != nil {
		t.Fatalf("the terminal is asked for %s", due)
	}
	for _, err := range []error{h.try(begin), h.resume(nil), h.moveTo("build2"), h.rollback(work.Target{Checkpoint: "c1"}), h.machine().CheckDeletable(false)} {
		h.expectError(err, "agentsctl plan apply p")
	}
	h.do(func(m *plan.Machine) { m.EndAtClient("p-c1", nil) })
	if !h.plan.AwaitsClient() {
		t.Fatalf("the end of another apply ended this one: %s", h)
	}
	h.do(func(m *plan.Machine) { m.EndAtClient(h.plan.Delivered.CheckpointID, nil) })
	if h.plan.State != plan.Applied || h.plan.Error != "" {
		t.Errorf("got %s: %s", h, h.plan.Error)
	}
}

func TestAMoveStopsAndUndoesTheRunningStepFirst(t *testing.T) {
	h := started(t, twoAgents)
	h.play(onThread("t1", ""))
	h.launch()
	h.must(func(m *plan.Machine) error { return m.Move("build1") })
	h.settle()
	if !h.run.Unwanted || h.plan.Terminal != "local" {
		t.Fatalf("the plan is on %s while its run is %+v", h.plan.Terminal, h.run)
	}
	h.exit(stopped)
	h.settle()
	if h.run.Terminal != "build1" || h.command.Thread != "" || h.sandbox != "a" {
		t.Errorf("the run is on %s, on thread %q, in %q", h.run.Terminal, h.command.Thread, h.sandbox)
	}
	h.expectText(h.command.Input, "- a: said on t1", "second")
	h.expectLeft("local: workspace p")
}

func TestAMoveThatFailsLeavesThePlanPausedWhereItWas(t *testing.T) {
	h := started(t, twoSteps)
	h.play(success)
	h.must(func(m *plan.Machine) error { return m.Move("build1") })
	h.act("the disk is full")
	h.expect("queued+paused 1/2 [a] pre_execute() step(a)")
	h.expectText(h.plan.Error, "stays on local", "the disk is full")

	h.must(func(m *plan.Machine) error { return m.Move("build1") })
	h.settle()
	h.expectLeft("build1: workspace p.2", "local: workspace p")
	if name := h.plan.WorkspaceName(); name != "p.3" {
		t.Errorf("the second move went to %s, where the first one's removal may reach it", name)
	}
}

func TestAPlanThatLeftItsSourceSaysHowToApplyIt(t *testing.T) {
	h := started(t, "terminal: build1\n"+withSource)
	h.play(success, success)
	h.must(func(m *plan.Machine) error { return m.Move("build2") })
	h.settle()
	h.expectError(h.machine().OutOfReach(), "plan move p --to build1", "--to DIR")
	h.must(func(m *plan.Machine) error { return m.Move("build1") })
	h.settle()
	if h.machine().OutOfReach() != nil || h.machine().SourceHere() != "/src" {
		t.Errorf("back at its source: %v", h.machine().OutOfReach())
	}
}

func TestARescueGoesOnFromTheLastMirroredCheckpoint(t *testing.T) {
	h := started(t, mirrored)
	if h.rescue() != nil {
		t.Fatal("the plan can be rescued before its mirror has anything")
	}
	h.play(success)
	h.mirror()
	h.play(success)
	h.launch()
	if how := h.rescue(); how.CheckpointID != "p-c2" || strings.Join(how.Again, " ") != "b c" || h.machine().MirrorStatus().Behind != 1 {
		t.Fatalf("got %+v and %+v", how, h.machine().MirrorStatus())
	}
	lost := h.run.Dir()
	h.abandon()
	h.expectText(h.said(event.PlanMoved), "p-c2 on build1", "run again: b, c")
	h.expectLeft("local: run " + lost)
	h.settle()
	h.play(success, success)
	if h.plan.State != plan.Complete || h.sandbox != "abc" || h.machine().MirrorStatus().Terminal != "build2" {
		t.Errorf("got %s, mirrored on %+v", h, h.machine().MirrorStatus())
	}
}

func TestARescueDoesNotBringBackWhatWasRolledBack(t *testing.T) {
	h := started(t, mirrored)
	h.play(success, success, success)
	h.rollBackTo("c2")
	h.mirror()
	h.abandon()
	h.settle()
	if h.sandbox != "a" || !h.plan.Paused || h.run != nil {
		t.Errorf("got %s", h)
	}
}

// lose abandons the plan's terminal while its mirror is up to date.
func (h *harness) lose() {
	h.mirror()
	h.abandon()
}

func TestARescueInTheMiddleOfARollbackStartsNoStep(t *testing.T) {
	h := started(t, mirrored)
	h.play(success, success, success)
	h.must(func(m *plan.Machine) error { return m.RollBack("request", work.Target{Before: "b"}) })
	h.act("")
	h.lose()
	h.settle()
	if h.run != nil || h.sandbox != "a" {
		t.Errorf("got %s, with the run %+v", h, h.run)
	}
}

func TestARescueSaysThatARollbackOfPathsIsLostAndWaits(t *testing.T) {
	h := started(t, mirrored)
	h.play(success, success, crash)
	h.rollBackTo("c1", "b")
	h.goOn()
	h.lose()
	h.expectText(h.said(event.PlanMoved), "a later rollback changed its files")
	h.settle()
	if h.run != nil || h.sandbox != "ab" {
		t.Errorf("got %s, with the run %+v", h, h.run)
	}
}

func TestARescueKeepsAPersonsCheckpoint(t *testing.T) {
	h := started(t, mirrored)
	h.play(success, success, success)
	h.sandbox += "M"
	if err := h.takeCheckpoint(); err != nil {
		t.Fatal(err)
	}
	h.rollBackTo("c5")
	h.lose()
	h.settle()
	if h.sandbox != "abcM" {
		t.Errorf("it went on from %s: %s", h.plan.LastGood.CheckpointID, h)
	}
}

func TestAConstrainedPlanIsRescuedAndStaysConstrained(t *testing.T) {
	h := started(t, "protect: [b]\n"+mirrored)
	h.play(success, success)
	h.lose()
	h.settle()
	if h.plan.Terminal != "build1" || h.plan.State != plan.Constrained {
		t.Errorf("on %s: %s", h.plan.Terminal, h)
	}
}

func TestAPlanThatHasYetToArriveIsNeitherRolledBackNorExpired(t *testing.T) {
	h := started(t, mirrored)
	h.play(success, success)
	h.lose()
	h.expectError(h.rollback(work.Target{Checkpoint: "c2"}), "until it has a sandbox on build1")
	h.act("the disk is full")
	h.must((*plan.Machine).Cancel)
	finished, _ := h.machine().Finished()
	h.expectText(finished.Reason, "mirror")
}
