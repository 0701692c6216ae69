package main

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// trial is one go at a command that writes, and what must hold of dir around it.
type trial struct {
	args          []string
	plan, dir     string
	before, after string
	// check looks further, once the command has succeeded.
	check func()
}

// writers gives, for each command, a function that sets up its next trial.
var writers = map[string]func(*testing.T, *testbed.Bed) func() trial{
	"checkpoint": func(t *testing.T, b *testbed.Bed) func() trial {
		p := b.Plan("run", projectPlan(b, logged("a", "true")))
		return func() trial {
			b.Shell(p.Sandbox, "head -c 900000 /dev/urandom > large")
			tree, taken := b.Tree(p.Sandbox), len(b.Checkpoints(p.ID))
			return trial{[]string{"checkpoint", "create", p.ID}, p.ID, p.Sandbox, tree, tree, func() {
				list := b.Checkpoints(p.ID)
				equal(t, "new checkpoints", len(list)-taken, 1)
				b.RollBack(p.ID, "c1")
				sameTree(t, "an earlier checkpoint", b.Tree(p.Sandbox), b.Tree("app"))
				b.RollBack(p.ID, list[len(list)-1].ID)
				sameTree(t, "the new one", b.Tree(p.Sandbox), tree)
			}}
		}
	},
	"rollback": func(t *testing.T, b *testbed.Bed) func() trial {
		p := b.Plan("run", projectPlan(b, logged("a", upheaval)))
		return func() trial {
			b.Shell(p.Sandbox, "head -c 100 /dev/urandom > by-hand")
			tree, taken := b.Tree(p.Sandbox), len(b.Checkpoints(p.ID))
			return trial{[]string{"plan", "rollback", p.ID, "c1", "--yes"}, p.ID, p.Sandbox, tree, b.Tree("app"), func() {
				b.RollBack(p.ID, b.Checkpoints(p.ID)[taken].ID)
				sameTree(t, "after the undo", b.Tree(p.Sandbox), tree)
				equal(t, "the position", b.Show(p.ID).LastCompletedStep, 0)
			}}
		}
	},
	"apply": func(t *testing.T, b *testbed.Bed) func() trial {
		file := projectPlan(b, logged("a", upheaval+"; echo $AGENTS_PLAN_ID > fresh"))
		b.Shell(".", "mv app original")
		return func() trial {
			b.Shell(".", "chmod -Rf u+w app || :; rm -rf app; cp -Rp original app")
			p := b.Plan("run", file)
			return trial{[]string{"plan", "apply", p.ID, "--yes", "--include-ignored"}, p.ID, "app", b.Tree("app"), b.Tree(p.Sandbox), func() {
				equal(t, "the plan", b.Show(p.ID).State, "applied")
			}}
		}
	},
}

const mostWrites = 100

// A rollback and an apply each make dozens of writes, most of them alike. `make release-check` strikes every one.
var writeStride = flag.Int("writes.stride", 3, "strike every so many of a command's writes, after the first few")

func nextWrite(write int) int {
	if write < 6 {
		return write + 1
	}
	return write + *writeStride
}

// expectNoDebris ends by deleting every plan, which must leave the store empty.
func expectNoDebris(t *testing.T, b *testbed.Bed, root string) {
	t.Helper()
	equal(t, "temporary files", b.Shell(root, "find . -name '*.tmp' -o -name '.agentsctl-*'"), "")
	for _, p := range testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json")) {
		b.Must("plan", "delete", p.ID, "--yes")
	}
	equal(t, "bytes left in the store", b.Size(root+"/checkpoints/packs")+b.Size(root+"/checkpoints/workspaces"), 0)
}

// atEachWrite has a fault strike the first write of a command, then the second, and so on,
// until the command makes too few for it. strike reports whether the fault was reached.
func atEachWrite(t *testing.T, fault string, strike func(*testing.T, *testbed.Bed, trial) bool) {
	t.Helper()
	t.Parallel()
	for name, open := range writers {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.Configure("tick: 10ms")
			next, writes := open(t, b), 0
			for struck := true; struck; writes = nextWrite(writes) {
				if writes >= mostWrites {
					t.Fatal("the writes do not end")
				}
				try := next()
				b.Write("failpoints/"+fault, strconv.Itoa(writes))
				struck = strike(t, b, try)
				_ = os.Remove(b.Path("failpoints/" + fault))
				sameTree(t, fmt.Sprint("with the fault at write ", writes), b.Tree(try.dir), try.after)
				try.check()
			}
			if writes < 5 {
				t.Error("the fault was hardly reached")
			}
			expectNoDebris(t, b, b.Home+"/local")
		})
	}
}

func TestKillingTheRunnerAtAnyWriteLosesNothing(t *testing.T) {
	atEachWrite(t, "write.kill", func(_ *testing.T, b *testbed.Bed, try trial) bool {
		b.Must(try.args...)
		return !b.Exists("failpoints/write.kill")
	})
}

func TestADiskThatFillsAtAnyWriteLosesNothing(t *testing.T) {
	atEachWrite(t, "write.full", func(t *testing.T, b *testbed.Bed, try trial) bool {
		result := b.Run(try.args...)
		if result.Code == 0 {
			return false
		}
		exits(t, result, 1, "no space left on device", "free some space")
		sameTree(t, "while the disk is full", b.Tree(try.dir), try.before)
		b.Write("failpoints/write.full", "")
		b.Must(try.args...)
		return true
	})
}

func TestKillingTheRunnerAtAnyWriteOfASweepLosesNothing(t *testing.T) {
	b := newBed(t)
	b.Configure("tick: 10ms")
	p := b.Plan("run", planFile(b, logged("a", "true")))
	for writes := 0; !b.Exists("failpoints/write.kill"); writes++ {
		b.Shell(p.Sandbox, "head -c 400000 /dev/urandom > stays; head -c 400000 /dev/urandom > goes")
		doomed := b.Checkpoint(p.ID)
		b.Shell(p.Sandbox, "rm goes")
		kept, tree := b.Checkpoint(p.ID), b.Tree(p.Sandbox)
		b.Write("failpoints/write.kill", strconv.Itoa(writes))
		b.Must("checkpoint", "delete", p.ID, doomed.ID, "--yes")
		struck := os.Remove(b.Path("failpoints/write.kill")) != nil
		b.RollBack(p.ID, "c1")
		b.RollBack(p.ID, kept.ID)
		sameTree(t, "what is kept", b.Tree(p.Sandbox), tree)
		if size := b.Size(b.Home + "/local/checkpoints/packs"); size > int64(writes+1)*420_000 || writes == mostWrites {
			t.Fatalf("after %d deletions the store holds %d bytes", writes+1, size)
		}
		if !struck {
			equal(t, "the fault was reached", writes > 2, true)
			break
		}
	}
	expectNoDebris(t, b, b.Home+"/local")
}

func TestARollbackAndAnApplyOutliveEveryBoundary(t *testing.T) { requestsAtEveryBoundary(t, localSite) }

// requestsAtEveryBoundary kills the controller, and separately cuts the link, at each point of
// a rollback, its undo, an apply and a deletion. The command itself must still succeed.
func requestsAtEveryBoundary(t *testing.T, open func(*testing.T, *testbed.Bed) site) {
	t.Helper()
	t.Parallel()
	for _, fault := range []string{"controller killed", "link cut"} {
		t.Run(fault, func(t *testing.T) {
			b := newBed(t)
			s, file := open(t, b), projectPlan(b, logged("a", upheaval))
			through := func(boundary string, args ...string) testbed.Result {
				point := b.PauseAt(boundary)
				command := b.Start(append(args, "--yes", "--json")...)
				point.Reached()
				if fault == "link cut" {
					s.cut()
					s.heal()
				} else {
					b.Kill(b.Status().Controller.PID)
				}
				point.Release()
				return command.Succeed()
			}
			var plans []testbed.Plan
			for range 4 {
				plans = append(plans, b.Plan("run", file, "--terminal", s.name))
			}
			p, original, changed := plans[0], b.Tree("app"), b.Tree(plans[0].Sandbox)
			for _, boundary := range []string{"after-PrepareRollback", "before-Restore", "rewriting", "after-Restore"} {
				taken := len(b.Checkpoints(p.ID))
				done := testbed.Decode[testbed.RolledBack](b, through(boundary, "plan", "rollback", p.ID, "c1"))
				sameTree(t, boundary, b.Tree(p.Sandbox), original)
				equal(t, "new checkpoints", len(b.Checkpoints(p.ID))-taken, 1)
				b.RollBack(p.ID, done.UndoCheckpointID)
				sameTree(t, "the undo after "+boundary, b.Tree(p.Sandbox), changed)
			}
			b.Shell(".", "cp -Rp app original")
			for i, boundary := range []string{"after-Stage", "before-Apply", "rewriting", "after-Apply"} {
				b.Shell(".", "chmod -R u+w app; rm -r app; cp -Rp original app")
				equal(t, "the plan", testbed.Decode[testbed.Plan](b, through(boundary, "plan", "apply", plans[i].ID)).State, "applied")
				sameTree(t, boundary, b.Tree("app"), changed)
			}
			through("after-Delete", "plan", "delete", p.ID)
			equal(t, "starts", starts(b), "a a a a")
			expectNoDebris(t, b, s.root)
		})
	}
}

func TestARecoveredRollbackLeavesAHandEditAloneAndSaysSo(t *testing.T) {
	b := newBed(t)
	s := localSite(t, b)
	p := b.Plan("run", projectPlan(b, logged("a", upheaval)))
	point := b.PauseAt("rewriting")
	rollback := b.Start("plan", "rollback", p.ID, "c1", "--yes", "--json")
	point.Reached()
	b.Write(p.Sandbox+"/edited", "by hand")
	s.cut()
	done := testbed.Decode[testbed.RolledBack](b, rollback.Succeed())
	equal(t, "kept", strings.Join(done.Kept, " "), "edited")
	equal(t, "the files", b.Read(p.Sandbox+"/edited")+b.Read(p.Sandbox+"/gone"), "by handgone\n")
}
