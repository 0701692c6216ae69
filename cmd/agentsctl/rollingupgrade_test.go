//go:build integration && release

package main

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// previousRelease is the commit of the last release that has format 1.
const previousRelease = "291bd99"

// buildPreviousRelease returns that release's agentsctl, which has its own runner beside it.
func buildPreviousRelease(t *testing.T, b *testbed.Bed) string {
	t.Helper()
	archive := exec.Command("git", "-C", testbed.Repository("."), "archive", "--output", b.Path("previous.tar"), previousRelease)
	if output, err := archive.CombinedOutput(); err != nil {
		t.Fatalf("this test builds commit %s, and git cannot export it; use a clone with the whole history (git fetch --unshallow): %v\n%s",
			previousRelease, err, output)
	}
	b.Shell("previous", "tar -xf ../previous.tar")
	// The bed has no network, and that release needs other versions of some modules.
	if output, err := exec.Command("go", "mod", "download", "-C", b.Path("previous")).CombinedOutput(); err != nil {
		t.Fatalf("downloading the modules of commit %s: %v\n%s", previousRelease, err, output)
	}
	b.ShareGo()
	build := b.Spawn("go", "build", "-C", "previous", "-ldflags=-w", "-o", "bin/", "./cmd/agentsctl", "./cmd/agents-runner")
	build.Patience = 15 * time.Minute
	build.Succeed()
	return b.Path("previous/bin/agentsctl")
}

// rollingUpgrade is a cluster whose nodes are replaced while plans run.
type rollingUpgrade struct {
	t       *testing.T
	bed     *testbed.Bed
	cluster *testbed.Cluster
	plans   []*gatedPlan
}

// gatedPlan has steps that each wait for the test.
type gatedPlan struct {
	id, name string
	// step is the one in flight, from 1, and pid is its process.
	step, steps, pid int
}

func (p *gatedPlan) stepName(step int) string { return fmt.Sprintf("%s-%d", p.name, step) }

// start returns once the first step of a new plan is in flight.
func (u *rollingUpgrade) start(name string, steps int) *gatedPlan {
	p := &gatedPlan{name: name, step: 1, steps: steps}
	var list []string
	for step := 1; step <= steps; step++ {
		list = append(list, logged(p.stepName(step), fmt.Sprintf("echo %d >> file; %s", step, gate(p.stepName(step)))))
	}
	p.id = u.bed.Plan("run", onBox(u.bed, name, list...), "--detach").ID
	p.pid = u.bed.PID(p.stepName(1) + ".pid")
	u.plans = append(u.plans, p)
	return p
}

// advance has the present leader collect the step in flight of each plan, and start the next.
func (u *rollingUpgrade) advance() {
	for _, p := range u.plans {
		if p.step > p.steps {
			continue
		}
		equal(u.t, p.stepName(p.step)+" is alive", u.bed.Alive(p.pid), true)
		u.bed.Write(p.stepName(p.step), "")
		p.step++
		if p.step > p.steps {
			finishes(u.t, u.bed, p.id)
		} else {
			p.pid = u.bed.PID(p.stepName(p.step) + ".pid")
		}
	}
}

// replace restarts a node with a program, which the client uses too from then on.
func (u *rollingUpgrade) replace(n *testbed.Node, program string) {
	n.Stop()
	u.bed.Program = program
	n.Start()
	u.cluster.UntilWhole()
}

func (u *rollingUpgrade) lead(n *testbed.Node) {
	u.bed.Until(n.Name+" leads", func() bool {
		u.bed.Run("cluster", "transfer", n.Name)
		return u.cluster.Leader() == n
	})
}

// formats lists the latest format that each node reads.
func (u *rollingUpgrade) formats() string {
	type status struct {
		Nodes []struct {
			Format int `json:"format"`
		} `json:"nodes"`
	}
	var list []string
	for _, n := range testbed.Decode[status](u.bed, u.bed.Must("cluster", "status", "--json")).Nodes {
		list = append(list, fmt.Sprint(n.Format))
	}
	return strings.Join(list, " ")
}

// untilFormats waits, since a node that is slow to answer one request is listed with none.
func (u *rollingUpgrade) untilFormats(want string) {
	u.bed.Until("the formats are "+want, func() bool { return u.formats() == want })
}

// checkPlans expects each step to have run once, and to have its checkpoint.
func (u *rollingUpgrade) checkPlans() {
	started := strings.Fields(u.bed.Read("starts"))
	for _, p := range u.plans {
		var ownStarts, wantStarts []string
		for _, name := range started {
			if strings.HasPrefix(name, p.name+"-") {
				ownStarts = append(ownStarts, name)
			}
		}
		wantFile, wantCheckpoints := "", "pre_execute:-1"
		for step := 1; step <= p.steps; step++ {
			wantStarts = append(wantStarts, p.stepName(step))
			wantFile += fmt.Sprintln(step)
			wantCheckpoints += fmt.Sprintf(" step:%d", step-1)
		}
		equal(u.t, "the starts of "+p.name, fmt.Sprint(ownStarts), fmt.Sprint(wantStarts))
		equal(u.t, "the file of "+p.name, u.bed.Read(finishes(u.t, u.bed, p.id).Sandbox+"/file"), wantFile)
		equal(u.t, "the checkpoints of "+p.name, kinds(u.bed.Checkpoints(p.id)), wantCheckpoints)
	}
}

func TestAClusterOfThePreviousReleaseIsUpgradedWhilePlansRun(t *testing.T) {
	b := newBed(t)
	current, previous := b.Program, buildPreviousRelease(t, b)
	b.Program = previous
	c := b.InitCluster("cluster").Start()
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	u := &rollingUpgrade{t: t, bed: b, cluster: c}
	config := quick + "terminals:\n" + b.SSHD("box").Terminal("box") + "    concurrency: 8\n"
	b.Configure(config)
	withShell := b.Write("shell.yaml", "terminal: box\nshell: /bin/sh -x\nsteps:\n"+logged("shell", `case $- in *x*) ;; *) exit 1; esac`))
	refusesWhatIsNew := func() {
		t.Helper()
		key, preset := b.Run("run", withShell), b.Run("config", "apply", "-f", b.Write("preset.yaml", "agents: {gemini: {}}"))
		exits(t, key, 1, "`shell` cannot be used until every node of the cluster is upgraded")
		exits(t, preset, 1, "agent gemini cannot be used until every node")
		exits(t, b.Run("config", "apply", "-f", b.Write("notify.yaml", config+"notify: [{run: cat}]")), 1, "`notify` cannot be used until every node")
		contains(t, obey(t, b, key.Stderr, "cluster status"), "FORMAT", "  2  ")
		contains(t, obey(t, b, preset.Stderr, "cluster status"), `"format": 2`)
	}

	t.Log("the previous release starts plans")
	u.lead(first)
	long := u.start("long", 6)
	u.start("short", 2)
	u.advance()

	t.Log("a new leader has two old followers")
	u.replace(first, current)
	u.lead(first)
	u.untilFormats("2 1 1")
	refusesWhatIsNew()
	u.advance()
	contains(t, b.Spawn(previous, "plan", "show", long.id).Succeed().Stdout, "long-3")
	u.start("mixed", 4)

	t.Log("an old leader follows the new one")
	u.lead(last)
	exits(t, b.Run("run", withShell), 2, `unknown key "shell"`)
	u.advance()
	u.start("late", 3)

	// The previous release opens only a store of format 1.
	t.Log("the upgraded node goes back, and forward again")
	u.replace(first, previous)
	u.untilFormats("1 1 1")
	u.replace(first, current)

	t.Log("one old node is left")
	u.replace(second, current)
	u.lead(second)
	u.untilFormats("2 2 1")
	refusesWhatIsNew()
	u.advance()

	t.Log("the old node is down, and still counts")
	last.Stop()
	u.lead(first)
	refusesWhatIsNew()
	u.advance()

	t.Log("every node is upgraded")
	last.Start()
	c.UntilWhole()
	u.untilFormats("2 2 2")
	b.Until("the plan with a shell is accepted", func() bool { return b.Run("plan", "create", withShell).Code == 0 })
	b.Must("run", withShell)
	u.advance()
	u.checkPlans()
	equal(t, "the starts of the plan with a shell", strings.Count(starts(b), "shell"), 1)

	t.Log("a plan goes back to a checkpoint that the previous release took")
	b.RollBack(long.id, b.Checkpoints(long.id)[1].ID)
	file := b.Show(long.id).Sandbox + "/file"
	equal(t, "the file after the rollback", b.Read(file), "1\n")
	b.Must("plan", "resume", long.id)
	equal(t, "the file after the resume", b.Read(file), "1\n2\n3\n4\n5\n6\n")

	t.Log("the previous release refuses the data, and does it no harm")
	u.lead(last)
	last.Stop()
	exits(t, b.Spawn(previous, "server", "--config", last.File()).Wait(), 1, "has format 2, and this agentsctl reads up to 1; upgrade agentsctl")
	last.Start()
	c.UntilWhole()
	u.lead(last)
	finishes(t, b, long.id)
}
