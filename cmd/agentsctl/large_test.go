//go:build integration && release

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// The first two run alone: every other test's syncs would wait for their writes.

func TestGosOwnSourceGoesThroughAPlansWholeLife(t *testing.T) {
	b := testbed.New(t)
	s := sshSite(t, b)
	header := "terminal: box\nsource: " + b.GoSource("src") + "\nsteps:\n" +
		logged("edit", "echo '// edited' >> fmt/print.go; rm -r container/ring; echo 'package fmt' > fmt/new.go; git -c user.name=a -c user.email=a@example.com commit -qam edit")
	original, repository := b.Tree("src"), b.Tree("src/.git")

	p := b.Plan("run", b.Write("plan.yaml", header+logged("break", "rm -rf net .git; false")))
	equal(t, "after the failure", p.State+" "+b.Shell(p.Sandbox, "git fsck --no-dangling; git status --short"), "errored ?? fmt/new.go\n")
	edited := b.Tree(p.Sandbox)
	b.Must("plan", "resume", p.ID, "--file", b.Write("fixed.yaml", header+logged("fix", "chmod +x io/io.go")+logged("regret", "rm -r os; git gc -q")))
	b.RollBack(p.ID, "--before", "edit")
	sameTree(t, "before the first step", b.Tree(p.Sandbox), original)
	b.RollBack(p.ID, "c4")
	sameTree(t, "before the last", b.Tree(p.Sandbox), strings.Replace(edited, `"/io/io.go" -rw-r--r--`, `"/io/io.go" -rwxr-xr-x`, 1))
	equal(t, "starts", starts(b), "edit break fix regret")

	before := b.Size(s.root + "/checkpoints")
	b.Shell(p.Sandbox, "echo '// more' >> cmd/go/testdata/script/README")
	b.Checkpoint(p.ID)
	if added := b.Size(s.root+"/checkpoints") - before; added >= 100_000 || added <= 0 {
		t.Errorf("a change to one file, in the widest directory, added %d bytes", added)
	} else {
		t.Logf("a change to one file added %d bytes", added)
	}

	b.Write("change.patch", b.Must("plan", "diff", p.ID).Stdout)
	sameTree(t, "the source, before the apply", b.Tree("src"), original)
	b.Must("plan", "apply", p.ID, "--partial", "--yes")
	sameTree(t, "the source's repository", b.Tree("src/.git"), repository)
	equal(t, "git's view of the source", b.Shell("src", "git fsck --strict 2>&1; git status --short"),
		" M cmd/go/testdata/script/README\n D container/ring/example_test.go\n D container/ring/ring.go\n D container/ring/ring_test.go\n"+
			" M fmt/print.go\n M io/io.go\n?? fmt/new.go\n")
	equal(t, "with the diff reversed", b.Shell("src", "git apply -R ../change.patch; git status --short"), "")
}

func TestAHugeFileIsCheckpointedAndRestoredInLittleMemory(t *testing.T) {
	const size, limit = 2 << 30, 150_000_000
	b := testbed.New(t)
	p := b.Plan("run", planFile(b, logged("a", "true")))
	huge, err := os.Create(p.Sandbox + "/huge")
	if err == nil {
		_, err = io.CopyN(huge, rand.NewChaCha8([32]byte{}), size) // It neither compresses nor repeats.
	}
	if err != nil || huge.Close() != nil {
		t.Fatal(err)
	}
	sum, taken := b.Shell(p.Sandbox, "cksum huge"), b.Checkpoint(p.ID)
	equal(t, "bytes", taken.Bytes, size)
	b.Shell(p.Sandbox, "rm huge")
	b.RollBack(p.ID, taken.ID)
	equal(t, "the file", b.Shell(p.Sandbox, "cksum huge"), sum)
	for name, pid := range map[string]int{"runner": b.Descendants("runner-serve")[0], "controller": b.Status().Controller.PID} {
		peak := b.PeakMemory(pid)
		t.Logf("the %s took %d MB", name, peak/1e6)
		if peak > limit {
			t.Errorf("the %s took %d bytes", name, peak)
		}
	}
}

// The controller and its runner get a mount namespace of their own, with one small disk for
// the root and the source. The test reaches it through /proc.
func TestADiskThatIsReallyFullLosesNothing(t *testing.T) {
	b := newBed(t)
	b.Mkdir("small")
	serve := func() *testbed.Process {
		server := b.Spawn("nsenter", "-t", fmt.Sprint(b.PID("holder.pid")), "-U", "-m", "--preserve-credentials", b.Program, "server")
		server.UntilPrinted("msg=serving")
		return server
	}
	b.Spawn("unshare", "-Urm", "sh", "-ec", "mount -t tmpfs -o size=64m small small; echo $$ > holder.pid; exec sleep 600")
	small := fmt.Sprintf("/proc/%d/root%s", b.PID("holder.pid"), b.Path("small"))
	leaveFree := func(kilobytes int) {
		b.Shell(small, fmt.Sprintf("rm -f filler; head -c %dk /dev/zero > spare; cat /dev/zero > filler 2>/dev/null || :; rm spare", kilobytes))
	}
	b.Shell(small+"/app", "for name in a b c; do head -c 300000 /dev/urandom > $name; done")
	server := serve()
	b.Configure(quick + "terminals: {local: {min_free_disk: 0, root: " + b.Path("small/root") + "}}")
	p := b.Plan("run", b.Write("plan.yaml", "source: "+b.Path("small/app")+"\nsteps: [{run: 'for name in a b d; do head -c 300000 /dev/urandom > $name; done; rm c'}]"))
	sandbox := small + "/root/workspaces/" + p.ID
	b.Shell(sandbox, "head -c 300000 /dev/urandom > by-hand")
	original, changed := b.Tree(small+"/app"), b.Tree(sandbox)

	for _, c := range []struct {
		args               []string
		dir, before, after string
	}{
		{[]string{"checkpoint", "create", p.ID}, sandbox, changed, changed},
		{[]string{"plan", "rollback", p.ID, "c1", "--yes"}, sandbox, changed, original},
		{[]string{"plan", "rollback", p.ID, "c3", "--yes"}, sandbox, original, changed},
		{[]string{"plan", "apply", p.ID, "--yes", "--include-ignored"}, small + "/app", original, changed},
	} {
		free := 0
		for ; free < 4000; free += 200 {
			leaveFree(free)
			result := b.Run(c.args...)
			if result.Code == 0 {
				break
			}
			exits(t, result, 1, "no space left on device")
			sameTree(t, fmt.Sprint(c.args, " with ", free, " kB"), b.Tree(c.dir), c.before)
		}
		equal(t, "it met a full disk", free > 0, true)
		sameTree(t, fmt.Sprint(c.args), b.Tree(c.dir), c.after)
	}

	// Making space needs none, even for a new controller.
	leaveFree(0)
	server.Kill()
	serve()
	expectNoDebris(t, b, small+"/root")
}

func TestAFileOfNineMegabytesCrossesALinkOf400Kilobits(t *testing.T) {
	carriesBulkAndControlCalls(t, newBed(t), testbed.Speed{BitsPerSecond: 400e3, RoundTrip: 150 * time.Millisecond}, 9<<20, "")
}
