package main

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

// These tests need no sshd: their plans are created, and not started.

func newCluster(t *testing.T) (*testbed.Bed, *testbed.Cluster) {
	t.Helper()
	b := newBed(t)
	return b, b.InitCluster("cluster").Start()
}

const someTerminal = "terminals: {box: {ssh: 'nobody@127.0.0.1:1', concurrency: 0}}\n"

// note commits a write that notes lists.
func note(b *testbed.Bed, name string, flags ...string) testbed.Result {
	return b.Run(append([]string{"plan", "create", b.Write(name+".yaml", "terminal: box\nsteps: [{run: 'true'}]")}, flags...)...)
}

func notes(b *testbed.Bed, flags ...string) string {
	var names []string
	for _, p := range testbed.Decode[[]testbed.Plan](b, b.Must(append([]string{"plan", "list", "--json"}, flags...)...)) {
		names = append(names, p.Name)
	}
	return strings.Join(names, " ")
}

func roles(status testbed.ClusterStatus) string {
	var list []string
	for _, n := range status.Nodes {
		list = append(list, fmt.Sprintf("%s:%s:%t", n.Name, strings.Replace(n.Role, "leader", "follower", 1), n.Reachable))
	}
	return strings.ReplaceAll(strings.Join(list, " "), ":follower:true", "")
}

func TestThreeServersInAnyOrderMakeAClusterThatAnyNodeServes(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster")
	exits(t, b.Run("cluster", "init", "--out", c.Dir, "a=127.0.0.1:1"), 1, "nothing was written")
	exits(t, b.Run("cluster", "init", "--out", "other", "a=no-port"), 2, "NAME=HOST:PORT")
	exits(t, b.Run("server", "--config", c.Context), 2, "a client's context")
	last := c.Nodes[2]
	last.Start()
	last.UntilPrinted("waits for every founder")
	ready, _ := last.Get("/readyz")
	alive, _ := last.Get("/healthz")
	equal(t, "alone", fmt.Sprint(alive, ready), "200 503")
	exits(t, b.Run("server", "--config", last.File()), 1, "a node is running")
	c.Nodes[0].Start()
	c.Nodes[1].Start()
	b.UseContext(c.Context)
	c.UntilWhole()

	b.Configure(someTerminal)
	want := ""
	for i, n := range c.Nodes {
		exits(t, note(b, n.Name, "--context", n.Context()), 0)
		want = strings.TrimSpace(want + " " + n.Name)
		equal(t, "read through the next", notes(b, "--context", c.Nodes[(i+1)%3].Context()), want)
		b.Until("it is ready", func() bool { status, _ := n.Get("/readyz"); return status == http.StatusOK })
	}
	equal(t, "the leader's metric", c.Leader().Metric("agentsctl_is_leader"), "1")
	exits(t, b.Run("run", planFile(b, logged("a", "true"))), 2, "a cluster has no `local`")
	exits(t, b.Run("config", "apply", "-f", b.Write("local.yaml", "terminals: {local: {concurrency: 3}}")), 2, "a cluster lacks")
	contains(t, b.Must("events").Stdout, "(by admin) created with 1 step")

	// A leader that is stopped interrupts its plans unless it hands over. On a loaded machine, that may take too long once.
	waiting := b.Plan("run", b.Path(last.Name+".yaml"), "--detach").ID
	for range 3 {
		before, leader := len(b.Events(waiting)), c.Leader()
		leader.Stop()
		if len(b.Events(waiting)) == before {
			return
		}
		leader.Start()
		c.UntilWhole()
	}
	t.Errorf("no leader handed over: %v", b.Events(waiting))
}

func TestAMinorityRefusesAllButStaleReads(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster").Wire().Start()
	b.Configure(someTerminal)
	exits(t, note(b, "before"), 0)
	cutOff := c.Leader()
	alone := cutOff.Context()
	c.Isolate(cutOff, (*testbed.Link).Hang)
	// Before it can have noticed, so it still takes itself for the leader.
	read, status := b.Start("plan", "list", "--context", alone), b.Start("cluster", "status", "--context", alone)
	write := b.Start("plan", "create", b.Path("before.yaml"), "--context", alone)
	exits(t, note(b, "after"), 0)
	exits(t, read.Wait(), 3, "no leader")
	exits(t, write.Wait(), 3)
	exits(t, status.Wait(), 3, "unreachable")
	equal(t, "a stale read", notes(b, "--stale", "--context", alone), "before")
	c.Isolate(cutOff, (*testbed.Link).Heal)
	equal(t, "once it is back", notes(b, "--context", alone), "before after")
	contains(t, b.Run(advice(t, read.Wait().Stderr, "cluster status")...).Stdout, cutOff.Address)
}

func TestACommandRidesOutALeaderThatIsKilledOrFrozen(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	follower := b.Start("events", "-f", "--json")
	follower.UntilPrinted("config.applied")
	killed := c.Leader()
	killed.Kill()
	exits(t, note(b, "first"), 0)
	killed.Start()
	c.UntilWhole()
	frozen := c.Leader()
	frozen.Signal(syscall.SIGSTOP)
	exits(t, note(b, "second"), 0)
	events := b.Events()
	follower.UntilPrinted(events[len(events)-1].Owner)
	frozen.Signal(syscall.SIGCONT)
	equal(t, "through the thawed one", notes(b, "--context", frozen.Context()), "first second")
	follower.Signal(syscall.SIGINT)
	equal(t, "what was followed", fmt.Sprint(testbed.Decode[[]testbed.Event](b, follower.Wait())), fmt.Sprint(events))
}

func TestARequestWhoseAnswerIsLostIsAppliedOnce(t *testing.T) {
	b, c := newCluster(t)
	point := b.PauseAt("before-answer")
	lost := b.Start("config", "apply", "-f", b.Write("first.yaml", "tick: 1s"))
	point.Reached()
	b.Configure("tick: 2s")
	c.Leader().Kill()
	lost.Succeed()
	contains(t, b.Must("config", "show").Stdout, "tick: 2s")
	equal(t, "events", len(b.Events()), 2)
}

func TestNodesAreAddedRemovedReplacedAndRestarted(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster")
	for _, n := range c.Nodes {
		n.Set("snapshot_every: 10")
	}
	c.Start()
	for i := range 15 {
		b.Configure(someTerminal + fmt.Sprintf("tick: %ds", i+1))
	}
	exits(t, note(b, "kept"), 0)
	first := c.Leader()
	b.Until("the leader has cut its log", func() bool { return b.Shell(c.Dir, "ls "+first.Name+"/data/store/snapshots | grep -v tmp || :") != "" })

	wiped := c.Others(first)[0]
	wiped.Wipe()
	wiped.Start()
	c.UntilWhole()
	equal(t, "the wiped node's own copy", notes(b, "--stale", "--context", wiped.Context()), "kept")

	added := c.Add("d")
	equal(t, "before it runs", roles(c.Status()), "a b c d:joining:false")
	exits(t, b.Run("cluster", "add", "d="+added.Address), 1, "a member already")
	added.Start()
	c.UntilWhole()
	b.Must("cluster", "transfer", "d")
	equal(t, "the leader", c.Leader().Name, "d")
	b.Must("cluster", "transfer")
	equal(t, "d still leads", c.Leader() == added, false)
	b.Must("cluster", "transfer", first.Name)
	b.Must("cluster", "remove", first.Name, "--yes")
	first.Wipe()
	first.Start()
	first.UntilPrinted("was removed from the cluster")
	first.Stop()

	c.Nodes = c.Others(first)
	for _, n := range c.Nodes {
		n.Stop()
		exits(t, note(b, n.Name), 0)
		if n == added {
			exits(t, b.Run("cluster", "remove", c.Nodes[0].Name, "--yes"), 1, "no quorum")
		}
		n.Start()
		c.UntilWhole()
	}
	equal(t, "plans", notes(b), "kept "+roles(c.Status()))
}

func TestANodeThatLostItsDiskHelpsElectNobody(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	leader := c.Leader()
	behind, wiped := c.Others(leader)[0], c.Others(leader)[1]
	behind.Kill()
	exits(t, note(b, "acknowledged"), 0)
	leader.Kill()
	wiped.Wipe()
	behind.Start()
	wiped.Start()
	exits(t, b.Run("plan", "list"), 3)
	leader.Start()
	c.UntilWhole()
	equal(t, "plans", notes(b), "acknowledged")
}

func TestAQuorumIsRecoveredFromOneSurvivor(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	exits(t, note(b, "kept"), 0)
	survivor := c.Leader()
	exits(t, b.Run("cluster", "recover", "--config", survivor.File(), "--yes"), 1, "stop it first")
	for _, n := range c.Nodes {
		n.Kill()
	}
	exits(t, b.Run("cluster", "recover", "--config", survivor.File()), 2, "is lost", "--yes")
	b.Must("cluster", "recover", "--config", survivor.File(), "--yes")
	survivor.Start()
	exits(t, note(b, "later"), 0)

	// One that comes back with its old data must not be taken for a member.
	old := c.Others(survivor)[0]
	old.Start()
	b.UseContext(survivor.Context())
	b.Until("its data is called old", func() bool { return strings.Contains(b.Must("cluster", "status").Stdout, "before the last recovery") })
	for _, n := range c.Others(survivor) {
		n.Wipe()
		n.Start()
	}
	c.UntilWhole()
	survivor.Kill()
	equal(t, "plans", notes(b, "--context", c.Context), "kept later")
}

func TestABackupIsRestoredWholeOrNotAtAll(t *testing.T) {
	b := newBed(t)
	b.Configure(someTerminal)
	exits(t, b.Run("cluster", "backup", "agents.yaml"), 2, "is no backup", "--yes")
	b.Must("cluster", "backup", "old.backup") // The next one replaces it.
	exits(t, note(b, "kept"), 0)
	b.Must("cluster", "backup", "old.backup")
	whole := b.Read("old.backup")
	c := b.InitCluster("cluster").Start()
	b.Must("cluster", "credential", "ci", "--role", "viewer", "--out", "ci.yaml")
	for _, bad := range []string{"", "tick: 1s", whole[:len(whole)-5], whole[:len(whole)/2] + "x" + whole[len(whole)/2:]} {
		exits(t, b.Run("cluster", "restore", b.Write("bad.backup", bad), "--yes"), 2, "nothing was changed")
	}
	exits(t, b.Run("cluster", "restore", "old.backup"), 2, "--yes")
	follower := c.Others(c.Leader())[0]
	b.Must("cluster", "restore", "old.backup", "--yes", "--context", follower.Context())
	exits(t, note(b, "later"), 0)
	b.Must("cluster", "backup", "new.backup", "--context", follower.Context())
	exits(t, note(b, "lost"), 0)
	b.Must("cluster", "restore", "new.backup", "--yes")
	for _, n := range c.Nodes {
		n.Kill()
	}
	c.Start()
	for _, n := range c.Nodes {
		b.Until(n.Name+" has the backup's plans", func() bool { return notes(b, "--stale", "--context", n.Context()) == "kept later" })
	}
	equal(t, "with a credential of the new cluster", notes(b, "--context", "ci.yaml"), "kept later")
}

func TestARestoreIsAppliedOnceByAllOrByNone(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster").Wire().Start()
	b.Configure(someTerminal)
	exits(t, note(b, "old"), 0)
	b.Must("cluster", "backup", "old.backup")
	exits(t, note(b, "newer"), 0)
	everyNodeHas := func(want string) {
		c.UntilWhole()
		for _, n := range c.Nodes {
			b.Until(n.Name+" has "+want, func() bool { return notes(b, "--stale", "--context", n.Context()) == want })
		}
	}

	point, leader := b.PauseAt("before-restore-of-store"), c.Leader()
	givenUp := b.Start("cluster", "restore", "old.backup", "--yes", "--context", leader.Context())
	point.Reached()
	c.Isolate(leader, (*testbed.Link).Cut)
	point.Release()
	exits(t, note(b, "meanwhile"), 0)
	givenUp.Kill()
	c.Isolate(leader, (*testbed.Link).Heal)
	everyNodeHas("old newer meanwhile")

	point = b.PauseAt("before-answer")
	repeated := b.Start("cluster", "restore", "old.backup", "--yes")
	point.Reached()
	exits(t, note(b, "after"), 0)
	leader = c.Leader()
	leader.Kill()
	repeated.Succeed()
	leader.Start()
	everyNodeHas("old after")
}

func TestALoneFounderThatLostItsDiskFoundsNoSecondCluster(t *testing.T) {
	b := newBed(t)
	c := b.InitClusterOf([]string{"a"}, "cluster").Start()
	b.Configure(someTerminal)
	exits(t, note(b, "kept"), 0)
	founder := c.Nodes[0]
	c.Add("b").Start()
	c.Add("c").Start()
	c.UntilWhole()
	founder.Wipe()
	founder.Start()
	founder.UntilPrinted("name the other nodes under `peers`")
	founder.Stop()
	founder.Set("peers: [b=" + c.Nodes[1].Address + "]")
	founder.Start()
	c.UntilWhole()
	equal(t, "its own copy", notes(b, "--stale", "--context", founder.Context()), "kept")
}

func TestARemovedNodeIsNotTakenForItsSuccessor(t *testing.T) {
	b, c := newCluster(t)
	removed := c.Others(c.Leader())[0]
	b.Must("cluster", "remove", removed.Name, "--yes")
	b.Must("cluster", "add", removed.Name+"="+removed.Address, "--out", "fresh")
	contains(t, b.Must("cluster", "status").Stdout, "node "+removed.Name+": the node "+removed.Name+" was removed", "APPLIED  FORMAT", "  2  ")
	removed.Stop()
	b.Start("server", "--config", "fresh/"+removed.Name+"/node.yaml")
	c.UntilWhole()
}

func TestAKeyFileThatANodeCannotReadIsReportedAtOnce(t *testing.T) {
	b := newBed(t)
	c := b.InitCluster("cluster").Start()
	b.Write("home/id", "")
	lacking, shared := c.Others(c.Leader())[0], b.Env
	lacking.Stop()
	b.Env = append(b.Env, "HOME="+b.Mkdir("elsewhere"))
	lacking.Start()
	b.Env = shared
	c.UntilWhole()
	applied := b.Must("config", "apply", "-f", b.Write("agents.yaml", "terminals: {box: {ssh: host, identity_file: ~/id, concurrency: 0}}"))
	equal(t, "warnings", strings.Count(applied.Stderr, "cannot read"), 1)
	contains(t, applied.Stderr, "node "+lacking.Name+" cannot read "+b.Path("elsewhere/id"))
	b.Until("status says so", func() bool { return strings.Contains(strings.Join(b.Status().Errors, ""), "elsewhere/id") })
}
