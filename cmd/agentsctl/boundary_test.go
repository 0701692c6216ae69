package main

import (
	"path/filepath"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// site is a terminal, and how to break the link to it.
type site struct {
	name, root string
	cut, heal  func()
}

func localSite(t *testing.T, b *testbed.Bed) site {
	t.Helper()
	needsProc(t)
	b.Configure(quick)
	return site{name: "local", root: b.Home + "/local", cut: func() { b.Kill(b.Descendants("runner-serve")...) }, heal: func() {}}
}

// whileRunning is the boundary before a step's exit. The others are failpoints.
const whileRunning = "before-exit"

var boundaries = []string{
	"before-marker", "after-marker", "before-claim", "after-claim", "after-launch", "after-record",
	whileRunning, "after-exit", "before-Save", "before-pack", "after-Save", "after-commit",
}

func TestEachStepStartsOnceOnTheLocalTerminal(t *testing.T) { atEveryBoundary(t, localSite) }

// atEveryBoundary kills the controller, and separately cuts the link, with the second
// of three steps held at each boundary.
func atEveryBoundary(t *testing.T, open func(*testing.T, *testbed.Bed) site) {
	t.Helper()
	t.Parallel()
	for _, fault := range []string{"controller killed", "link cut"} {
		for _, boundary := range boundaries {
			t.Run(fault+" "+boundary, func(t *testing.T) {
				b := newBed(t)
				server := b.Server()
				s := open(t, b)
				id, release := holdSecondStep(b, s, boundary)
				if fault == "link cut" {
					s.cut()
					release()
					s.heal()
				} else {
					server.Kill()
					b.Server()
					release()
				}

				p := finishes(t, b, id)
				equal(t, "the terminal's log of starts", starts(b), "a b c")
				equal(t, "the sandbox", b.Read(p.Sandbox+"/file"), "a\nb\nc\n")
				equal(t, "checkpoints", kinds(b.Checkpoints(id)), "pre_execute:-1 step:0 step:1 step:2")
				equal(t, "runs that started", len(runFiles(s, "pid.txt")), 3)
			})
		}
	}
}

func holdSecondStep(b *testbed.Bed, s site, boundary string) (id string, release func()) {
	file := planFile(b, logged("a", "echo a >> file; "+gate("first")), logged("b", "echo b >> file; "+gate("second")), logged("c", "echo c >> file"))
	id = b.Plan("run", file, "--terminal", s.name, "--detach").ID
	// Pausing between the steps keeps the first from meeting the failpoint.
	b.PID("first.pid")
	b.Must("plan", "pause", id)
	b.Write("first", "")
	b.Run("plan", "wait", id)
	if boundary == whileRunning {
		b.Must("plan", "resume", id, "--detach")
		b.PID("second.pid")
		return id, func() { b.Write("second", "") }
	}
	b.Write("second", "")
	point := b.PauseAt(boundary)
	resume := b.Start("plan", "resume", id, "--detach") // Its own commit has the marker.
	point.Reached()
	if boundary != "before-marker" {
		resume.Succeed()
		return id, point.Release
	}
	return id, func() { point.Release(); resume.Succeed() }
}

func runFiles(s site, name string) []string {
	files, _ := filepath.Glob(filepath.Join(s.root, "runs", "*", name))
	return files
}

func TestALaunchDelayedPastItsFenceStartsNothing(t *testing.T) {
	b := newBed(t)
	delayLaunchPastFence(t, b, localSite(t, b))
}

func delayLaunchPastFence(t *testing.T, b *testbed.Bed, s site) {
	t.Helper()
	point := b.PauseAt("before-claim")
	run := b.Start("run", planFile(b, logged("a", "true")), "--terminal", s.name, "--json")
	point.Reached()
	late := b.Descendants("runner-shim")[0]
	s.cut()
	s.heal()
	result := run.Succeed()
	id := testbed.Decode[testbed.Plan](b, result).ID
	contains(t, result.Stderr, "(in "+id+"-1-r2)")

	equal(t, "the late shim is still waiting", b.Alive(late), true)
	point.Release()
	b.Until("the late shim has ended", func() bool { return !b.Alive(late) })
	equal(t, "starts", starts(b), "a")
	equal(t, "the tombstone", strings.HasPrefix(b.Read(s.root+"/runs/"+id+"-1/launch.pid"), "fenced"), true)
}

func TestAnUnconfirmedLaunchIsAdoptedAndSaysSo(t *testing.T) {
	b := newBed(t)
	point := b.PauseAt("after-launch")
	run := b.Start("run", planFile(b, logged("a", gate("go"))))
	point.Reached()
	b.Kill(b.Status().Controller.PID)
	run.UntilPrinted("[1/1] a (adopted")
	b.Write("go", "")
	run.Succeed()
	equal(t, "starts", starts(b), "a")
}

func TestACancelledMarkerIsFenced(t *testing.T) {
	b := newBed(t)
	point := b.PauseAt("before-claim")
	p := b.Plan("run", planFile(b, logged("a", "true")), "--detach")
	point.Reached()
	equal(t, "markers", len(b.Status().Launching), 1)
	b.Must("plan", "cancel", p.ID)
	equal(t, "markers", len(b.Status().Launching), 0)
	point.Release()
	b.Until("the shim has ended", func() bool { return len(b.Descendants("runner-shim")) == 0 })
	equal(t, "starts", starts(b), "")
}

func TestAnUndoThatIsCutShortIsFinished(t *testing.T) {
	b := newBed(t)
	s := localSite(t, b)
	point := b.PauseAt("rewriting")
	p := b.Plan("run", planFile(b, logged("a", "echo good > f"), logged("b", "echo bad > f; touch junk; false")), "--detach")
	point.Reached()
	s.cut()
	p = b.Plan("plan", "wait", p.ID)
	if p.State != "errored" || b.Read(p.Sandbox+"/f") != "good\n" || b.Exists(p.Sandbox+"/junk") {
		t.Errorf("got %+v", p)
	}
}

func TestARunWhoseShimVanishesIsLost(t *testing.T) {
	b := newBed(t)
	s := localSite(t, b)
	p := b.Plan("run", planFile(b, logged("a", gate("never"))), "--detach")
	step := b.PID("never.pid")
	b.Kill(b.PID(s.root + "/runs/" + p.ID + "-1/launch.pid"))
	equal(t, "failure", b.Plan("plan", "wait", p.ID).Steps[0].Failure, "lost")
	equal(t, "its leftover is alive", b.Alive(step), false)
}
