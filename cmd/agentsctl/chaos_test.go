//go:build integration

package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

var (
	chaosFaults = flag.Int("chaos.faults", len(faults), "how many faults the chaos test injects; each kind comes once in each round")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of the faults' order, targets and lengths")
)

// chaos is three nodes and two terminals under load.
type chaos struct {
	*load
	t    *testing.T
	dice *rand.Rand
}

// faults each do harm, wait until the cluster has had to live with it, and undo it.
var faults = map[string]func(*chaos){
	"leader killed": func(c *chaos) {
		leader := c.Leader()
		leader.Kill()
		c.untilWorkGoesOn()
		leader.Start()
	},
	"leader stopped": func(c *chaos) {
		leader := c.Leader()
		leader.Stop()
		leader.Start()
	},
	"follower killed": func(c *chaos) {
		follower := c.follower()
		follower.Kill()
		c.untilWorkGoesOn()
		follower.Start()
	},
	"all killed": func(c *chaos) {
		for _, n := range c.Nodes {
			n.Signal(syscall.SIGKILL)
		}
		for _, i := range c.dice.Perm(len(c.Nodes)) {
			c.Nodes[i].Kill()
			c.Nodes[i].Start()
		}
	},
	"leader frozen": func(c *chaos) {
		leader := c.Leader()
		leader.Signal(syscall.SIGSTOP)
		c.untilSucceeded(leader)
		leader.Signal(syscall.SIGCONT)
	},
	"follower wiped": func(c *chaos) {
		// By then the leader's log no longer starts at the start, so only a snapshot will do.
		c.bed.Until("the leader has two snapshots", func() bool {
			return strings.Count(c.bed.Shell(c.Dir, "ls "+c.Leader().Name+"/data/store/snapshots | grep -v tmp || :"), "\n") >= 2
		})
		follower := c.follower()
		follower.Wipe()
		follower.Start()
	},
	"leader partitioned": func(c *chaos) {
		leader := c.Leader()
		c.Isolate(leader, pick(c, (*testbed.Link).Hang, (*testbed.Link).Cut))
		c.untilSucceeded(leader)
		c.Isolate(leader, (*testbed.Link).Heal)
	},
	"leader partitioned one way": func(c *chaos) {
		leader, harm := c.Leader(), pick(c, (*testbed.Link).Mute, (*testbed.Link).Hang)
		for _, link := range leader.Links {
			harm(link)
		}
		c.untilSucceeded(leader)
		c.Isolate(leader, (*testbed.Link).Heal)
	},
	"follower partitioned one way": func(c *chaos) {
		follower := c.follower()
		for _, other := range c.Others(follower) {
			other.Links[follower.Name].Hang()
		}
		c.bed.Until("it misses its leader", func() bool { return follower.Metric("agentsctl_has_leader") == "0" })
		c.untilWorkGoesOn()
		c.Isolate(follower, (*testbed.Link).Heal)
	},
	"SSH link cut": func(c *chaos) {
		link := pick(c, c.terminals...).Link
		dials := link.Dials()
		link.Cut()
		c.bed.Until("it is dialled again", func() bool { return link.Dials() > dials })
		link.Heal()
	},
	"launch delayed in the SSH link": func(c *chaos) {
		point := c.bed.PauseAt("after-marker")
		point.Reached()
		for _, terminal := range c.terminals {
			terminal.Link.Delay()
		}
		point.Release()
		c.untilEachTerminalIsReached()
		for _, terminal := range c.terminals {
			terminal.Link.Heal()
		}
	},
	"launch delayed past its leader": func(c *chaos) {
		point := c.bed.PauseAt("before-claim")
		point.Reached()
		leader := c.Leader()
		leader.Kill()
		c.untilEachTerminalIsReached()
		point.Release()
		leader.Start()
	},
	"a file damaged": func(c *chaos) {
		node := pick(c, c.Nodes...)
		pattern, harm := pick(c, "store/raft.db", pick(c, dataFiles...)), pick(c, "a flipped bit", "a truncation", "removal")
		node.Stop()
		v := newVictim(c.t, node.Data())
		v.dice = rand.New(rand.NewPCG(c.dice.Uint64(), 0))
		c.restartDamaged(node, v.harm(pattern, harm))
	},
	"an older log put back": func(c *chaos) {
		node := pick(c, c.Nodes...)
		node.Stop()
		c.bed.Shell(node.Data(), "cp store/raft.db older.db")
		c.restartDamaged(node, "nothing")
		c.untilWorkGoesOn()
		node.Kill()
		c.bed.Shell(node.Data(), "mv older.db store/raft.db")
		c.restartDamaged(node, "an older log")
	},
	"state damaged under a node": func(c *chaos) {
		node := pick(c, c.Nodes...)
		node.Stop() // It starts with nothing in its cache.
		c.restartDamaged(node, "nothing")
		c.bed.Shell(node.Data()+"/store/state", damageTables+" || :") // A table may have gone meanwhile.
		c.bed.Run("plan", "list", "--stale", "--context", node.Context())
		c.untilWorkGoesOn()
		// It is not to be found long afterwards, in the middle of another fault.
		node.Kill()
		c.restartDamaged(node, "a damaged state")
	},
	"disk full under a node": func(c *chaos) {
		node := pick(c, c.Leader(), c.follower())
		node.Disk.Fill()
		untilReadiness(c.bed, node, http.StatusServiceUnavailable)
		node.Disk.Fill() // It may have given up its reserve.
		c.untilWorkGoesOn()
		node.Disk.Free()
		untilReadiness(c.bed, node, http.StatusOK)
	},
	"disk full under a step": func(c *chaos) {
		keepsItsResultOnAFullDisk(c.t, c.bed, c.cramped, "cramped", fillers[pick(c, "blocks", "inodes")])
	},
	"shim killed": func(c *chaos) {
		c.bed.Must("plan", "delete", endsWhatEscapedBeforeTheRetry(c.t, c.bed, "cramped"), "--yes")
	},
	"SSH link slow": func(c *chaos) {
		link := pick(c, c.terminals...).Link
		link.Slow(testbed.Speed{BitsPerSecond: 400e3, RoundTrip: 150 * time.Millisecond})
		c.untilWorkGoesOn()
		link.Heal()
	},
	"links of a node slow": func(c *chaos) {
		node := pick(c, c.Nodes...)
		c.Isolate(node, func(link *testbed.Link) {
			link.Slow(testbed.Speed{BitsPerSecond: 10e6, RoundTrip: 40 * time.Millisecond})
		})
		c.untilWorkGoesOn()
		c.Isolate(node, (*testbed.Link).Heal)
	},
}

// restartDamaged starts a node, and does as it says if it refuses.
func (c *chaos) restartDamaged(node *testbed.Node, did string) {
	expectNoPanic(c.t, "what came before "+did, node.Output())
	if !startOrRefuse(c.bed, node) {
		expectNoPanic(c.t, did, node.Output())
		equal(c.t, "it refused, with nothing damaged", did == "nothing", false)
		rejoin(c.t, c.bed, node)
	}
}

func pick[T any](c *chaos, choices ...T) T { return choices[c.dice.IntN(len(choices))] }

func (c *chaos) follower() *testbed.Node { return pick(c, c.Others(c.Leader())...) }

// untilSucceeded waits for another to lead and, at times, to do some work.
func (c *chaos) untilSucceeded(leader *testbed.Node) {
	c.bed.Until("another node leads", func() bool {
		return slices.ContainsFunc(c.Others(leader), func(n *testbed.Node) bool { return n.Metric("agentsctl_is_leader") == "1" })
	})
	if pick(c, true, false) {
		c.untilWorkGoesOn()
	}
}

func (c *chaos) untilWorkGoesOn() {
	for _, terminal := range c.terminals {
		lines := len(c.logOf(terminal)) + 2*concurrency + c.dice.IntN(12)
		c.bed.Until("steps run on each terminal", func() bool { return len(c.logOf(terminal)) > lines })
	}
}

func (c *chaos) untilEachTerminalIsReached() {
	var dials []int
	for _, terminal := range c.terminals {
		dials = append(dials, terminal.Link.Dials())
	}
	for i, terminal := range c.terminals {
		c.bed.Until("a new connection is made", func() bool { return terminal.Link.Dials() > dials[i] })
	}
	c.untilWorkGoesOn()
}

// runChaos returns what went wrong, as soon as something has.
func runChaos(t *testing.T, b *testbed.Bed, kinds []string) (violations []string) {
	t.Helper()
	c, began := &chaos{newLoad(b), t, rand.New(rand.NewPCG(*chaosSeed, 0))}, time.Now()
	ctx, stop := context.WithCancel(t.Context())
	wait := c.start(ctx)
	defer func() { stop(); wait() }()

	var round []string
	for n := range *chaosFaults {
		if len(round) == 0 {
			round = slices.Clone(kinds)
			c.queueIssue()
			c.queueIssue()
			c.dice.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		c.untilWorkGoesOn()
		t.Logf("%s fault %d: %s", time.Since(began).Round(time.Second), n+1, round[0])
		faults[round[0]](c)
		round = round[1:]
		c.UntilWhole()
		violations, _ = c.audit()
		if len(violations) > 0 {
			return violations
		}
	}
	stop()
	wait()
	plans := c.finish()
	violations, starts := c.audit()
	if starts != plans*stepsPerPlan {
		violations = append(violations, fmt.Sprintf("%d plans are complete, with %d starts", plans, starts))
	}
	violations = append(violations, c.auditIssues()...)
	if !linearizable(c.history) {
		violations = append(violations, "the history of the API is not linearizable")
	}
	equal(t, "a plan was applied", c.applied > 0, true)
	equal(t, "a history with one stale read passes", linearizable(withAStaleRead(c.history)), false)
	t.Logf("seed %d: %d faults in %s; %d plans, %d steps, %d fenced launches, %d issues, %d rollbacks and applies, %d reads and writes",
		*chaosSeed, *chaosFaults, time.Since(began).Round(time.Second), plans, starts, c.fenced(), len(c.issues), c.applied, len(c.history))
	return violations
}

func TestChaos(t *testing.T) {
	for _, violation := range runChaos(t, newBed(t), slices.Sorted(maps.Keys(faults))) {
		t.Error(violation)
	}
}

func TestChaosCatchesAMissingFence(t *testing.T) {
	b := newBed(t)
	b.Write("failpoints/fence.off", "")
	contains(t, strings.Join(runChaos(t, b, []string{"launch delayed in the SSH link", "launch delayed past its leader"}), "\n"), "started twice")
}
