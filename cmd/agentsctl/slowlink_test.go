//go:build integration && release

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// carriesBulkAndControlCalls uploads a file that takes many time-outs to send, and fetches a changed one, while other plans run there.
func carriesBulkAndControlCalls(t *testing.T, b *testbed.Bed, speed testbed.Speed, size int, settings string) {
	t.Helper()
	sshd, _ := behindSSHD(b, "    concurrency: 2\n"+settings)
	small := onBox(b, "small", logged("small", "echo through"))
	b.Must("run", small) // The runner is uploaded, and the link is up.
	sshd.Link.Slow(speed)
	b.Shell("app", fmt.Sprintf("head -c %d /dev/urandom > large", size))
	beside := func(args ...string) testbed.Result {
		bulk, passed := b.Start(args...), 0
		bulk.Patience = 10 * time.Minute
		for ; !bulk.Ended(); passed++ {
			contains(t, b.Must("run", small).Stdout, "through")
		}
		if passed < 2 {
			t.Errorf("only %d plans ran beside %q", passed, args)
		}
		return bulk.Succeed()
	}
	step := fmt.Sprintf("cksum < large; head -c %d /dev/urandom > made", size/2)
	p := testbed.Decode[testbed.Plan](b, beside("run", b.Write("bulk.yaml", "terminal: box\nsource: app\nsteps:\n"+logged("bulk", step)), "--json"))
	contains(t, b.Must("logs", p.ID).Stdout, b.Shell("app", "cksum < large"))
	beside("plan", "apply", p.ID, "--yes")
	equal(t, "what came back", b.Shell("app", "cksum < made"), b.Shell(p.Sandbox, "cksum < made"))
	equal(t, "connections", sshd.Link.Dials(), 1)
}

func TestBulkDataOnASlowLinkStarvesNoOtherCall(t *testing.T) {
	carriesBulkAndControlCalls(t, newBed(t), testbed.Speed{BitsPerSecond: 4e6, RoundTrip: 20 * time.Millisecond}, 6<<20, "    link_timeout: 3s\n")
}

func TestAnOpenDiffHoldsUpNoApplyAndAWaitSaysWhatFor(t *testing.T) {
	b := newBed(t)
	behindSSHD(b, "")
	b.Write("app/file", "")
	run := func(step string) string {
		return b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: app\nsteps:\n"+logged("a", step))).ID
	}
	long, short, asked := run("seq 100000 > long"), run("echo short > short"), run("echo asked > asked")
	b.Spawn("sh", "-c", `"$0" plan diff "$1" | { head -c 1 > paging; exec sleep 300; }`, b.Program, long)
	b.Until("the pager has its first page", func() bool { return b.Read("paging") != "" })
	b.Must("plan", "apply", short, "--yes")
	b.Must("plan", "apply", long, "--yes")

	point := b.PauseAt("before-answer")
	first := b.Start("plan", "apply", asked, "--yes")
	point.Reached()
	second := b.Start("plan", "apply", asked, "--yes")
	second.UntilPrinted("waiting: another command is applying plan " + asked)
	point.Release()
	first.Succeed()
	second.Wait()
	equal(t, "the source", strings.Join(strings.Fields(b.Shell("app", "ls")), " "), "asked file long short")
}

func TestAnUploadThatWaitsForItsTerminalHoldsUpNoOther(t *testing.T) {
	b := newBed(t)
	down, up := b.SSHD("down"), b.SSHD("up")
	down.Link.Cut()
	b.Configure(quick + "terminals:\n" + down.Terminal("down") + up.Terminal("up"))
	b.Write("app/file", "")
	file := b.Write("plan.yaml", "source: app\nsteps: [{run: 'test -e file'}]")
	waiting := b.Start("run", file, "--terminal", "down")
	waiting.UntilPrinted("down is down")
	b.Must("run", file, "--terminal", "up")
	down.Link.Heal()
	waiting.Succeed()
}

func TestAnUploadedPlanWhoseRootWasWipedIsUploadedAgain(t *testing.T) {
	b := newBed(t)
	_, s := behindSSHD(b, "")
	b.Write("app/file", "")
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: app\nsteps:\n"+logged("a", gate("go")+"; test -e file")), "--detach")
	wipeUnderARun(t, b, s.root, p.ID)
	told := b.Run("plan", "resume", p.ID)
	exits(t, told, 1, "gone from box")
	b.Write("go", "")
	exits(t, follow(t, b, told.Output()), 0)
	finishes(t, b, p.ID)
}
