//go:build integration

package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func untilReadiness(b *testbed.Bed, n *testbed.Node, want int) {
	b.Until(fmt.Sprint(n.Name, " answers /readyz with ", want), func() bool {
		status, _ := n.Get("/readyz")
		return status == want
	})
}

func TestANodeWithAFullDiskIsNotReadyIsNamedAndGoesOnByItself(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster")
	node := c.Nodes[0]
	disk := node.OnDisk("size=48m")
	c.Start()
	b.Configure(someTerminal)
	b.Must("cluster", "transfer", node.Name)
	disk.Fill()
	untilReadiness(b, node, http.StatusServiceUnavailable)
	b.Until("another node leads", func() bool { return c.Leader() != node })
	large := "terminal: box\nsteps:\n" + strings.Repeat("  - run: echo "+strings.Repeat("large ", 100)+"\n", 200)
	for range 4 {
		disk.Fill() // It gives up its reserve.
		b.Must("plan", "create", b.Write("large.yaml", large))
	}
	contains(t, b.Must("cluster", "status").Stdout, "warning: node "+node.Name+": the disk that holds", "is full")
	exits(t, b.Run("cluster", "transfer", node.Name), 1, "its disk is full")

	disk.Free()
	untilReadiness(b, node, http.StatusOK)
	b.Until("it has caught up", func() bool { return notes(b, "--stale", "--context", node.Context()) == "large large large large" })
	expectNoPanic(t, "a full disk", node.Output())
}

func TestAControllerWithAFullDiskReadsRefusesWritesAndGoesOnByItself(t *testing.T) {
	b := newBed(t)
	disk := b.Disk("small", "size=48m")
	disk.Enter()
	b.Env = append(b.Env, "AGENTSCTL_HOME="+disk.Dir+"/state")
	b.Configure(quick + "terminals: {local: {root: " + b.Path("root") + "}}")
	server := b.Server()
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", gate("last"))), "--detach")
	b.PID("go.pid")
	for range 2 { // Its own work may have given up some of its reserve.
		disk.Fill()
		exits(t, b.Run("run", "plan.yaml", "--detach"), 1, "nothing was changed", "is full")
		equal(t, "the plan", b.Show(p.ID).State, "processing")
		contains(t, b.Must("status").Output(), "is full")
	}
	b.Must("cluster", "backup", "elsewhere.backup")
	disk.Fill()
	b.Write("go", "")
	b.UntilExists("root/runs/" + p.ID + "-1/exit.txt")
	disk.Free()
	b.PID("last.pid")
	expectNoPanic(t, "a full disk", server.Output())

	// A controller starts on a full disk too, by giving up what it has set aside.
	b.Must("server", "stop")
	disk.Fill()
	equal(t, "the plans", notes(b), "plan")
	disk.Free()
	b.Write("last", "")
	b.Must("plan", "resume", p.ID)
	equal(t, "starts", starts(b), "a b")
}

// fillers are scripts that use up a disk, and still succeed.
var fillers = map[string]string{
	"blocks": `cat /dev/zero > "$DISK/filler" || :`,
	"inodes": `mkdir "$DISK/filler"; for n in $(seq 2000); do true > "$DISK/filler/$n" || break; done`,
}

// keepsItsResultOnAFullDisk runs a step that fills the disk of its terminal's root as it ends.
func keepsItsResultOnAFullDisk(t *testing.T, b *testbed.Bed, disk *testbed.Disk, terminal, filler string) {
	t.Helper()
	step := fmt.Sprintf(`echo started >> "$BED/fills-$AGENTS_PLAN_ID"; echo work > result; DISK=%q; %s; echo the last words`, disk.Dir, filler)
	p := b.Plan("run", b.Write("fills.yaml", fmt.Sprintf("terminal: %s\nsteps: [{run: %q, retries: 1}]", terminal, step)))
	disk.Free()
	if p.State != "complete" {
		contains(t, p.Error, "the checkpoint after", "free some space")
		b.Must("plan", "resume", p.ID)
	}
	equal(t, "starts", b.Read("fills-"+p.ID), "started\n")
	contains(t, b.Must("logs", p.ID).Stdout, "the last words")
	contains(t, b.Must("checkpoint", "diff", p.ID, "c1").Stdout, "+work")
	b.Must("plan", "delete", p.ID, "--yes")
}

func TestAStepThatEndsOnAFullDiskKeepsItsResult(t *testing.T) {
	t.Parallel()
	for name, filler := range fillers {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			disk := b.Disk("small", "size=32m,nr_inodes=300")
			disk.Enter()
			b.Configure(quick + "terminals: {local: {min_free_disk: 1MB, root: " + disk.Dir + "/root}}")
			keepsItsResultOnAFullDisk(t, b, disk, "local", filler)
		})
	}
}

func TestAStepThatHasUsedUpTheInodesCanBeCancelled(t *testing.T) {
	b := newBed(t)
	disk := b.Disk("small", "size=32m,nr_inodes=300")
	disk.Enter()
	b.Configure(quick + "terminals: {local: {min_free_disk: 1MB, root: " + disk.Dir + "/root}}")
	p := b.Plan("run", planFile(b, logged("a", "DISK="+disk.Dir+"; "+fillers["inodes"]+"; "+gate("never"))), "--detach")
	step := b.PID("never.pid")
	b.Must("plan", "pause", p.ID)
	b.UntilExists(disk.Outside + "/root/runs/" + p.ID + ".paused")
	// Other programs take the rest of the reserve, as they would once it had been given up.
	b.Shell(".", `cd `+disk.Outside+`; mv root/reserve* filler`)
	b.Must("plan", "cancel", p.ID)
	b.Until("the step has ended", func() bool { return !b.Alive(step) })
}

func TestARootThatMayNotRunProgramsIsRefusedWithTheCause(t *testing.T) {
	b := newBed(t)
	disk, sshd := b.Disk("noexec", "size=64m,noexec"), b.SSHD("box")
	b.Configure(quick + "terminals:\n  local: {root: " + disk.Outside + "/local}\n" + sshd.Terminal("box") + "    root: " + disk.Outside + "/box\n")
	for _, name := range []string{"local", "box"} {
		exits(t, b.Run("run", planFile(b, logged("a", "true")), "--terminal", name), 1, "mounted noexec", "`root`")
		outcomes, said := check(b, name, "--agent", "codex")
		equal(t, "the check", outcomes, "link: ok; runner: failed; ")
		equal(t, "it blames ssh", slices.ContainsFunc([]string{"ssh", "is down"}, func(word string) bool { return strings.Contains(said, word) }), false)
	}
}
