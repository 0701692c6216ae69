package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func kept(b *testbed.Bed) []testbed.Kept {
	return testbed.Decode[[]testbed.Kept](b, b.Must("terminal", "kept", "--json"))
}

// sizes gives the bytes in a root's files, and in a backup of the store.
func sizes(t *testing.T, b *testbed.Bed, name string) (root, store int) {
	t.Helper()
	b.Must("cluster", "backup", name)
	backup, err := os.Stat(b.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range strings.Fields(b.Shell(b.Home+"/local", "find . -type f -exec wc -c {} + | awk '$2 != \"total\" {print $1}'")) {
		bytes, _ := strconv.Atoi(size)
		root += bytes
	}
	return root, int(backup.Size())
}

func TestFinishedWorkGoesAfterTheRetentionPeriodAndUnappliedWorkStays(t *testing.T) {
	const plans, items, noise = 40, 10, "head -c 100000 /dev/urandom"
	b, p := onPlane(t)
	config := quick + "agents: {script: {kind: command, command: 'prompt=$(cat); " + noise + ` >&2; case $prompt in *Write*) echo > note ;; esac'}}` +
		"\nterminals: {local: {concurrency: 2}}\nprojects:\n" + p.project("agent: script", "source: "+b.Mkdir("source"), "hooks: {after_create: "+noise+" > made}")
	b.Configure(config)
	b.Must("project", "setup", p.name)
	b.Server()
	run := func(script string, flags ...string) testbed.Plan {
		return b.Plan(append([]string{"run", b.Write("plan.yaml", "source: source\nsteps: [{run: '"+script+"'}]")}, flags...)...)
	}
	work := func(title string) int {
		n := p.queue(title)
		p.until(n, "review", testbed.Reviewer)
		return n
	}
	unapplied, errored, edited, open, unpushed := run("echo > new"), run("false"), run("true"), work("Look"), work("Write")
	b.Write(edited.Sandbox+"/by-hand", "")
	p.Move(unpushed, "done")
	rootBefore, storeBefore := sizes(t, b, "before")

	var last testbed.Plan
	for n := range plans / 2 {
		last = run(noise+" > data; cat data; echo "+fmt.Sprint(n), "--apply", "--yes")
		b.Shell("source", "rm data")
		run(noise)
	}
	for range items {
		n := work("Look")
		p.Move(n, "done")
		b.Until("it is seen to be done", func() bool { return b.Issue(p.key(n)).State == "done" })
	}
	rootFull, storeFull := sizes(t, b, "full")
	b.Configure("retention: 100ms\n" + config)
	b.Until("only what is unfinished or kept is left", func() bool {
		return len(kept(b)) == 3 && len(testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))) == 3 &&
			len(testbed.Decode[[]testbed.Issue](b, b.Must("issue", "list", "--all", "--json"))) == 2
	})
	rootAfter, storeAfter := sizes(t, b, "after")
	t.Logf("bytes before, at the most and after: root %d, %d, %d; store %d, %d, %d", rootBefore, rootFull, rootAfter, storeBefore, storeFull, storeAfter)
	equal(t, "the root has lost 99% of its growth", (rootAfter-rootBefore)*100 < rootFull-rootBefore, true)
	equal(t, "the store is within 200 bytes an owner of where it began", storeAfter-storeBefore < 200*(plans+items), true)

	for owner, reason := range map[string]string{unapplied.ID: "never applied, as to new", edited.ID: "by-hand", p.key(unpushed): "never pushed"} {
		f := kept(b)[slices.IndexFunc(kept(b), func(f testbed.Kept) bool { return f.Owner == owner })]
		contains(t, f.Reason, reason)
		equal(t, "its workspace exists", b.Exists(f.Workspace), true)
	}
	status := b.Must("status").Stdout
	contains(t, status, "kept: 3 workspaces")
	listed := obey(t, b, status, "terminal kept")
	contains(t, listed, unapplied.ID, edited.ID, p.key(unpushed))
	equal(t, "what is not finished", b.Show(errored.ID).State+" "+b.Issue(p.key(open)).State, "errored review")
	equal(t, "a claim stays", b.Exists(b.Home+"/local/runs/"+last.ID+"-1/launch.pid"), true)
	contains(t, b.Must("events").Stdout, "older than `retention`")

	obey(t, b, listed, "issue forget", "KEY", p.key(unpushed))
	b.Must("plan", "apply", unapplied.ID, "--yes")
	b.Until("it goes once it is applied", func() bool { return !b.Exists(unapplied.Sandbox) && len(kept(b)) == 1 })
	reopened := unpushed + 1
	p.sendBack(reopened)
	p.until(reopened, "review", testbed.Reviewer)
	equal(t, "the id of a removed issue's next round", b.Issue(p.key(reopened)).History[0].Run, p.run(reopened, 4))
}

// Each plan stores the same content, which only the one before it still holds while that is being removed.
func TestCleanUpBesideACheckpointNeverTakesWhatThatNeeds(t *testing.T) {
	const rounds = 15
	b := newBed(t)
	b.Configure("tick: 10ms\nretention: 10ms\n")
	b.Server()
	b.Shell("shared", "for n in $(seq 30); do head -c 70000 /dev/urandom > $n; done")
	short, long := b.Write("short.yaml", "source: shared\nsteps: [{run: 'true'}]"), b.Write("long.yaml", "source: shared\nsteps: [{run: 'rm *; echo > mine'}]")
	for range rounds {
		passing := b.Plan("run", short, "--detach")
		staying := b.Plan("run", long)
		b.Until("the other is removed", func() bool { return b.Run("plan", "show", passing.ID).Code != 0 })
		b.Must("plan", "rollback", staying.ID, "c1", "--yes")
		b.Shell(staying.Sandbox, "diff -r . "+b.Path("shared"))
		b.Must("plan", "delete", staying.ID, "--yes")
	}
}

func TestOnlyTheNewestRunnersAreKept(t *testing.T) {
	b := newBed(t)
	b.Shell(b.Home+"/local/bin", "for n in 1 2 3 4; do touch -t 2020010${n}0000 agents-runner-old$n; done; touch -t 201901010000 mine")
	b.Must("run", planFile(b, logged("a", "true")))
	equal(t, "what is left", b.Shell(b.Home+"/local/bin", "ls | grep -e old -e mine"), "agents-runner-old3\nagents-runner-old4\nmine\n")
}
