//go:build integration

package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

func onBox(b *testbed.Bed, name string, steps ...string) string {
	return b.Write(name+".yaml", "terminal: box\nsteps:\n"+strings.Join(steps, ""))
}

// The leader is frozen with an effect in its hand. It wakes cut off from the others, and is slow
// to notice, so nothing but the terminal stands in its way.
func TestAThawedLeaderHasNoEffect(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"after-marker", "before-stop", "before-Restore"} {
		t.Run(point, func(t *testing.T) {
			b := newBed(t)
			c, sshd := b.InitCluster("cluster").Wire(), b.SSHD("box")
			old := c.Nodes[0]
			old.Set("election_timeout: 80s")
			c.Start()
			b.Configure("tick: 1h\nruns: {grace: 200ms}\nterminals:\n" + sshd.Terminal("box"))
			p := b.Plan("run", onBox(b, "plan", logged("a", "echo work > file; "+gate("go"))), "--detach")
			b.PID("go.pid")
			b.Until("it is connected as the leader", func() bool {
				b.Must("cluster", "transfer", old.Name)
				b.Must("checkpoint", "create", p.ID)
				return c.Leader() == old
			})
			rest, held := c.Others(old)[0].Context(), b.PauseAt(point)
			rollback := b.Start("plan", "rollback", p.ID, "c1", "--yes", "--context", rest)
			if point == "after-marker" {
				rollback.Succeed()
				b.Must("plan", "resume", p.ID, "--detach")
			}
			held.Reached()
			b.Shell(".", "rm go.pid")
			old.Signal(syscall.SIGSTOP)
			c.Isolate(old, (*testbed.Link).Hang)

			b.UseContext(rest)
			rollback.Succeed()
			b.Must("plan", "resume", p.ID, "--detach")
			step := b.PID("go.pid")
			before := b.Tree(sshd.Root() + "/workspaces")
			held.Release()
			old.Signal(syscall.SIGCONT)
			old.UntilPrinted("stopping all effects")
			b.Until("it has hung up", func() bool { return len(b.Descendants("runner-serve")) == 1 })
			equal(t, "the new leader's step is alive", b.Alive(step), true)
			sameTree(t, "the sandbox", b.Tree(sshd.Root()+"/workspaces"), before)
			b.Write("go", "")
			finishes(t, b, p.ID)
			equal(t, "starts", starts(b), "a a")
		})
	}
}

func TestARunAndItsLogAreFollowedAcrossAFailover(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
	b.Env = append(b.Env, "SECRET=of-the-client")
	run := b.Start("run", onBox(b, "plan", logged("a", "seq 1 500; "+gate("go")+"; seq 501 1000"), logged("b", `test -z "$SECRET"`)))
	b.PID("go.pid")
	id := testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))[0].ID
	logs := b.Start("logs", id, "-f", "--raw")
	logs.UntilPrinted("500\n")
	c.Leader().Kill()
	b.Write("go", "")
	equal(t, "completions", strings.Count(run.Succeed().Stdout, "done in"), 2)
	equal(t, "the log", logs.Succeed().Stdout, b.Shell(".", "seq 1 1000"))
	equal(t, "starts", starts(b), "a b")
}

func TestABackupOfTheLocalControllerGoesOnInACluster(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
	failed := b.Plan("run", onBox(b, "failed", logged("x", "true"), logged("y", `test -e "$BED/go"`)))
	running := b.Plan("run", onBox(b, "running", logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	here := b.Plan("run", planFile(b, "  - run: "+gate("never")+"\n"), "--detach")
	b.Must("server", "stop")
	b.Must("cluster", "backup", "local.backup")

	b.InitCluster("cluster").Start()
	contains(t, b.Must("cluster", "restore", "local.backup", "--yes").Stdout, "restored 3 plans", "`local`", here.ID)
	b.Write("go", "")
	finishes(t, b, running.ID)
	b.Must("plan", "resume", failed.ID)
	equal(t, "starts", starts(b), "x y a b y")
	equal(t, "the plan that was on the laptop", b.Show(here.ID).State, "errored")

	b.UseContext("")
	b.Run("plan", "resume", failed.ID, "--detach")
	b.Until("the old controller is refused", func() bool { return strings.Contains(strings.Join(b.Status().Errors, ""), "a later leader exists") })
	equal(t, "starts, after the old controller has tried", starts(b), "x y a b y")
}

func TestAnOldBackupStartsNothingAgain(t *testing.T) {
	b, first := newCluster(t)
	b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box") + "    concurrency: 2\n")
	writes := func(name, more string) string { return logged(name, "echo "+name+" >> file"+more) }
	create := func(name string, steps ...string) string {
		return b.Plan("plan", "create", onBox(b, name, steps...)).ID
	}
	finished, deleted := create("finished", writes("f", ""), writes("g", "")), create("deleted", writes("x", ""))
	rolledBack, corrected := create("rolled-back", writes("r", "")), create("corrected", writes("m", "; false"), writes("dropped", ""))
	waiting := create("waiting", writes("w", ""))
	long := create("long", writes("a", "; "+gate("first")), writes("b", `; test -e "$BED/tried" || { touch "$BED/tried"; false; }`)+"    retries: 1\n",
		writes("c", "; "+gate("second")), writes("d", ""))
	b.Must("plan", "start", long)
	b.PID("first.pid")
	b.Must("cluster", "backup", "old.backup")

	for _, id := range []string{finished, deleted, rolledBack, corrected} {
		b.Must("plan", "start", id)
		b.Run("plan", "wait", id)
	}
	b.Must("plan", "delete", deleted, "--yes")
	b.RollBack(rolledBack, "c1")
	b.Run("plan", "resume", corrected, "--file", onBox(b, "fixed", writes("n", ""), writes("o", "; false"), writes("p", "")))
	b.Write("first", "")
	b.PID("second.pid")
	stranger := b.Plan("run", onBox(b, "stranger", logged("s", gate("third")), logged("t", "true")), "--detach").ID
	b.PID("third.pid")
	for _, n := range first.Nodes {
		n.Kill()
	}
	const before = "a f g x r m n o b b c s"
	equal(t, "starts", starts(b), before)

	// Twice, since the second restore knows nothing of the first one's generation.
	for _, dir := range []string{"second-cluster", "third-cluster"} {
		b.InitCluster(dir).Start()
		b.Must("cluster", "restore", "old.backup", "--yes")
		finishes(t, b, finished)
	}
	b.Must("plan", "start", waiting)
	untilWaiting(b, waiting, "no free slot")
	exits(t, b.Run("plan", "show", deleted), 1, "not found")
	doubted := b.Run("plan", "wait", rolledBack)
	exits(t, doubted, 1, "rolled back or applied after the backup")
	equal(t, "the diff shows the step that was taken back", strings.Contains(obey(t, b, doubted.Stderr, "plan diff"), "+r"), false)
	contains(t, b.Must("events").Stdout, "plans that are not in the store: "+stranger)
	equal(t, "starts", starts(b), before)

	b.Write("third", "")
	finishes(t, b, waiting)
	b.Write("second", "")
	p := finishes(t, b, long)
	equal(t, "starts", starts(b), before+" w d")
	equal(t, "the sandbox", b.Read(p.Sandbox+"/file"), "a\nb\nc\nd\n")
	b.RollBack(long, "--before", "c")
	equal(t, "at a checkpoint that the backup lacked", b.Read(p.Sandbox+"/file"), "a\nb\n")

	p = b.Plan("plan", "wait", corrected)
	equal(t, "the corrected plan", fmt.Sprint(p.State, " ", p.Steps[0].Name, p.Steps[1].Name, " ", p.Steps[2].Name), "errored no not-in-the-backup")
}

func TestAnOldBackupOverrulesNobodyWhoHasActedSince(t *testing.T) {
	b := newBed(t)
	sshd := b.SSHD("box")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + "    concurrency: 3\n")
	start := func(name string, steps ...string) string {
		id := b.Plan("run", onBox(b, name, steps...), "--detach").ID
		b.PID(name + ".pid")
		return id
	}
	cancelled := start("cancelled", logged("a", "touch kept; "+gate("cancelled"))+"    retries: 2\n")
	fixed := start("mended", logged("b", gate("mended")), logged("c", "test -e fix"))
	paused := start("paused", logged("d", gate("paused")), logged("e", gate("later")), logged("f", "true"))
	b.Must("cluster", "backup", "old.backup")
	b.Must("plan", "cancel", cancelled)
	// Without the terminal's record of the cancellation, only the stopped run shows that a person has acted.
	b.UntilExists(sshd.Root() + "/runs/" + cancelled + ".cancelled")
	b.Shell(sshd.Root(), "rm runs/*.cancelled")
	b.Write("mended", "")
	b.Write(b.Plan("plan", "wait", fixed).Sandbox+"/fix", "by hand")
	b.Write("paused", "")
	b.PID("later.pid")

	sshd.Link.Cut()
	contains(t, b.Must("cluster", "restore", "old.backup", "--yes").Stdout, "were not reached", "box")
	b.Must("plan", "pause", paused)
	b.Must("plan", "resume", fixed, "--detach")
	b.Server()
	b.Write("later", "")
	sshd.Link.Heal()
	equal(t, "the paused plan", position(b.Plan("plan", "wait", paused)), "queued paused=true last=1")
	p := b.Plan("plan", "wait", cancelled)
	equal(t, "the cancelled plan's work", b.Exists(p.Sandbox+"/kept"), true)
	contains(t, p.Error, "stopped after the backup")
	exits(t, b.Run("plan", "wait", fixed), 1, "was undone")
	b.Must("plan", "resume", fixed)
	equal(t, "starts", starts(b), "a b d c e c")
}

func TestARecoveryFromANodeThatWasBehindStartsNothingAgain(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(quick + "terminals:\n" + b.SSHD("box").Terminal("box"))
	id := b.Plan("run", onBox(b, "plan", logged("a", gate("first")), logged("b", "true"), logged("c", gate("second")), logged("d", "true")), "--detach").ID
	b.PID("first.pid")
	survivor := c.Others(c.Leader())[0]
	b.Until("it knows the plan", func() bool { return b.Run("plan", "show", id, "--stale", "--context", survivor.Context()).Code == 0 })
	survivor.Kill()
	b.Write("first", "")
	b.PID("second.pid")
	for _, n := range c.Others(survivor) {
		n.Wipe()
	}
	b.Must("cluster", "recover", "--config", survivor.File(), "--yes")
	survivor.Start()
	b.Write("second", "")
	finishes(t, b, id)
	equal(t, "starts", starts(b), "a b c d")
}
