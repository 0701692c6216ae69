//go:build integration && release

package main

import (
	"strings"
	"testing"
)

func TestARestoreFollowsAPlanThatMovedAfterTheBackup(t *testing.T) {
	for _, backup := range []string{"before the move", "during the move", "during an earlier step"} {
		t.Run(backup, func(t *testing.T) {
			b, _ := newCluster(t)
			one, _ := twoTerminals(b, "")
			backUp := func(now string) {
				if backup == now {
					b.Must("cluster", "backup", "old.backup")
				}
			}
			// The last step fails on one, and so also runs on two, in one of the cases.
			last := map[bool]string{true: "case $PWD in */two/*) ;; *) false;; esac"}[backup == "during an earlier step"]
			p := b.Plan("run", b.Write("plan.yaml", "terminal: one\nsteps:\n"+logged("a", "echo a >> log; "+gate("on"))+logged("b", "echo b >> log; "+last)), "--detach")
			b.PID("on.pid")
			backUp("during an earlier step")
			b.Write("on", "")
			b.Run("plan", "wait", p.ID)
			backUp("before the move")
			arrival := b.PauseAt("after-arrival")
			b.Must("plan", "move", p.ID, "--to", "two", "--detach")
			arrival.Reached()
			backUp("during the move")
			arrival.Release()
			moved := finishes(t, b, p.ID)
			b.Until("the old sandbox is gone", func() bool { return !b.Exists(one.Root() + "/workspaces/" + p.ID) })

			b.Must("cluster", "restore", "old.backup", "--yes")
			b.Until("the plan is found", func() bool { now := b.Show(p.ID); return now.Terminal == "two" && now.Waiting == "" })
			equal(t, "the sandbox", finishes(t, b, p.ID).Sandbox, moved.Sandbox)
			exits(t, b.Run("plan", "diff", p.ID), 0, "@@ -0,0 +1,2 @@\n+a\n+b\n")
		})
	}
}

func TestAnApplyThatIsCutShortIsNotFinishedElsewhere(t *testing.T) {
	b := newBed(t)
	id := halfApplied(b)
	b.Shell("other", "echo old > a; echo old > b")
	exits(t, b.Run("plan", "apply", id, "--to", "other"), 1, "has to be finished there")
	equal(t, "the other directory", b.Read("other/a")+b.Show(id).State, "old\nerrored")
}

func TestAnApplyThatLostItsJournalDoesNotClaimToHaveChangedNothing(t *testing.T) {
	b := newBed(t)
	id := halfApplied(b)
	b.Shell("app", "echo new > a; echo mine > b") // As if it had got as far as a, and a person had then edited b.
	b.Shell(b.Home, "rm -r changes")
	exits(t, b.Run("plan", "apply", id), 1, "may hold a part of it")
	b.Shell("app", "echo old > b")
	exits(t, b.Run("plan", "apply", id), 0, "applied")
	equal(t, "the source", b.Read("app/a")+b.Read("app/b"), "new\nnew\n")
}

func TestAnAbandonedTerminalHoldsUpNoLaterMirror(t *testing.T) {
	b := newBed(t)
	one, two := twoTerminals(b, "")
	two.Link.Cut()
	b.Must("run", b.Write("old.yaml", "terminal: one\nmirror: two\nsteps: ["+strings.Repeat("{run: 'echo >> log'},", 32)+"]"))
	destroy(b, one)
	b.Must("terminal", "abandon", "one", "--yes")
	one.Link.Heal() // It is rebuilt, under the same name.
	two.Link.Heal()
	p := b.Plan("run", b.Write("new.yaml", "terminal: one\nmirror: two\nsteps: [{run: 'echo x > file'}]"))
	untilMirror(b, "two, up to date", "plan", "show", p.ID)
}

func TestARestoreFromBeforeARescueRunsNoStepOnLaterWork(t *testing.T) {
	b, _ := newCluster(t)
	one, _ := twoTerminals(b, "")
	p := b.Plan("run", b.Write("plan.yaml", "terminal: one\nmirror: two\nsteps:\n"+logged("a", "echo a >> log")+
		logged("b", "echo b >> log; "+gate("on"))+logged("c", "echo c >> log; "+gate("go"))+logged("d", "echo d >> log")), "--detach")
	b.PID("on.pid")
	untilMirror(b, "two, up to date", "plan", "show", p.ID)
	b.Must("cluster", "backup", "old.backup")
	b.Write("on", "")
	running := b.PID("go.pid")
	untilMirror(b, "two, up to date", "plan", "show", p.ID)
	destroy(b, one, running)
	b.Write("go", "")
	b.Must("terminal", "abandon", "one", "--yes")
	finishes(t, b, p.ID)

	b.Must("cluster", "restore", "old.backup", "--yes")
	b.Until("the plan is found", func() bool { return b.Show(p.ID).Terminal == "two" })
	b.Must("terminal", "abandon", "one", "--yes")
	equal(t, "the work", b.Read(finishes(t, b, p.ID).Sandbox+"/log"), "a\nb\nc\nd\n")
}
