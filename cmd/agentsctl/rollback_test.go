package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// project makes a source with what snapshots through git are known to lose, and returns
// the top of a plan file for it.
func project(b *testbed.Bed) string {
	b.Shell("app", `git init -q; printf 'one\n' > edited; echo gone > gone; echo x > to-dir; echo /build/ > .gitignore
		mkdir -p build empty dir/to-file closed; echo ignored > build/out; echo x > dir/to-file/x; echo x > closed/x; ln -s edited link
		git add -A; git commit -qm first; git init -q nested; echo inner > nested/file; chmod 555 closed`)
	return "source: " + b.Path("app") + "\n"
}

// upheaval makes every sort of change to a project.
const upheaval = `echo two >> edited; chmod +x edited; rm -r gone to-dir dir/to-file link; rmdir empty; mkdir -p to-dir new/deep; ` +
	`echo x > to-dir/x; echo x > dir/to-file; echo x > new/deep/x; ln -s gone link; chmod 755 closed; echo y > closed/x; chmod 555 closed; echo more >> nested/file`

func projectPlan(b *testbed.Bed, steps ...string) string {
	return b.Write("plan.yaml", project(b)+"steps:\n"+strings.Join(steps, ""))
}

func sameTree(t *testing.T, what, got, want string) {
	t.Helper()
	for sign, pair := range map[string][2]string{"unwanted": {got, want}, "missing": {want, got}} {
		other := slices.Sorted(strings.Lines(pair[1]))
		for line := range strings.Lines(pair[0]) {
			if _, found := slices.BinarySearch(other, line); !found {
				t.Fatalf("%s: %s %s", what, sign, line)
			}
		}
	}
}

func position(p testbed.Plan) string {
	return fmt.Sprint(p.State, " paused=", p.Paused, " last=", p.LastCompletedStep)
}

func TestARollbackIsPreviewedConfirmedMadeAndUndone(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", projectPlan(b, logged("a", "true"), logged("b", upheaval+"; rm -rf build nested/.git; git commit -qam second")))
	before, after := b.Tree("app"), b.Tree(p.Sandbox)

	preview := b.RollBack(p.ID, "--before", "b", "--dry-run")
	contains(t, strings.Join(preview.Restored, " "), "build/out", "edited", "empty/", "nested/.git/HEAD")
	contains(t, strings.Join(preview.Removed, " "), "new/deep/x")
	exits(t, b.Run("plan", "rollback", p.ID, "--before", "b"), 2, "(step, after step 1, a; taken ", " ago)", "discards these steps: b", "--yes")
	exits(t, b.Run("plan", "rollback", p.ID, "--yes"), 2, "either a checkpoint or --before")
	sameTree(t, "before it is agreed to", b.Tree(p.Sandbox), after)
	equal(t, "checkpoints", len(b.Checkpoints(p.ID)), 3)

	done := b.RollBack(p.ID, "--before", "b")
	sameTree(t, "after the rollback", b.Tree(p.Sandbox), before)
	equal(t, "it did what the dry run said", fmt.Sprint(done.CheckpointID, done.Restored, done.Removed), fmt.Sprint(preview.CheckpointID, preview.Restored, preview.Removed))
	equal(t, "the plan", position(b.Show(p.ID)), "queued paused=true last=0")
	events := b.Events(p.ID)
	equal(t, "the last event", events[len(events)-1].Type, "plan.rolled_back")

	b.RollBack(p.ID, done.UndoCheckpointID)
	sameTree(t, "after its undo", b.Tree(p.Sandbox), after)
	equal(t, "the plan", position(b.Show(p.ID)), "queued paused=true last=1")

	b.RollBack(p.ID, "c1", "--path", "edited", "--path", "new/")
	equal(t, "the paths", b.Shell(p.Sandbox, "cat edited; ls -d new gone to-dir 2>/dev/null || :"), "one\nto-dir\n")
	equal(t, "the plan", position(b.Show(p.ID)), "queued paused=true last=1")

	b.RollBack(p.ID, "--before", "2")
	b.Must("plan", "resume", p.ID)
	equal(t, "starts", starts(b), "a b b")
}

func TestARollbackStopsARunningStepButAMistypedOneDoesNot(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", "echo a > file"), logged("b", "echo b > file; "+gate("never"))), "--detach")
	step := b.PID("never.pid")
	exits(t, b.Run("plan", "rollback", p.ID, "c1", "--path", "typo", "--yes"), 1, "typo is in neither")
	exits(t, b.Run("plan", "rollback", p.ID, "otherplan123-c1", "--yes"), 1, "another plan")
	equal(t, "the step is alive", b.Alive(step), true)
	done := b.RollBack(p.ID, "--before", "b")
	equal(t, "the step is alive", b.Alive(step), false)
	equal(t, "the file", b.Read(b.Show(p.ID).Sandbox+"/file"), "a\n")
	contains(t, b.Must("checkpoint", "diff", p.ID, done.CheckpointID, done.UndoCheckpointID).Stdout, "-a\n+b\n")
}

func TestNamesOfAnyBytesSurviveTheCommandLineAndJSON(t *testing.T) {
	b := newBed(t)
	needsProc(t) // Other systems' disks take only UTF-8.
	p := b.Plan("run", planFile(b, logged("a", `touch "$(printf 'a\377')" "$(printf 'b\n\033[2J')"`)))
	equal(t, "the list", b.Must("plan", "diff", p.ID, "--name-status").Stdout, "added    \"a\\xff\"\nadded    \"b\\n\\x1b[2J\"\n")
	equal(t, "removed", fmt.Sprint(b.RollBack(p.ID, "c1", "--path", "a\xff").Removed), `["a\xff"]`)
	equal(t, "removed", fmt.Sprint(b.RollBack(p.ID, "c1").Removed), "[b\n\x1b[2J]")
}

func TestAFlippedByteIsReportedBeforeTheSandboxIsTouched(t *testing.T) {
	b := newBed(t)
	b.Write("app/file", "the only copy")
	p := b.Plan("run", b.Write("plan.yaml", "source: ./app\nsteps: [{run: 'echo new > file; touch added'}]"))
	packs, _ := filepath.Glob(b.Home + "/local/checkpoints/packs/*")
	for _, pack := range packs {
		b.Write(pack, strings.Replace(b.Read(pack), "the only", "thE only", 1))
	}
	stamps := func() string { return b.Shell(p.Sandbox, "ls -lai --full-time . 2>/dev/null || ls -laiT .") }
	before := stamps()
	exits(t, b.Run("plan", "rollback", p.ID, "c1", "--yes"), 1, "damaged", "does not match its hash", "file needs it", "not touched")
	equal(t, "the sandbox", stamps(), before)
	equal(t, "the plan", position(b.Show(p.ID)), "complete paused=false last=0")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0")
}

func TestCheckpointsAreTakenComparedAndDeleted(t *testing.T) {
	b := newBed(t)
	p := b.Plan("run", planFile(b, logged("a", "echo a > file")))
	packs := b.Home + "/local/checkpoints/packs"
	before := b.Size(packs)
	b.Shell(p.Sandbox, "echo b >> file; head -c 300000 /dev/urandom > large")
	taken := b.Checkpoint(p.ID)
	equal(t, "the checkpoint", fmt.Sprint(taken.Kind, " ", taken.Step, taken.Files, taken.Bytes), "manual 0 2 300004")
	contains(t, b.Must("checkpoint", "diff", p.ID, "c2", taken.ID).Stdout, " a\n+b\n", "Binary files /dev/null and b/large differ")
	if err := os.Remove(p.Sandbox + "/large"); err != nil {
		t.Fatal(err)
	}
	equal(t, "from it to the sandbox", b.Must("checkpoint", "diff", p.ID, taken.ID, "--name-status").Stdout, "removed  large\n")

	exits(t, b.Run("checkpoint", "delete", p.ID, "c1", "--yes"), 1, "cannot be deleted")
	exits(t, b.Run("checkpoint", "delete", p.ID, p.LastCheckpointID, "--yes"), 1, "cannot be deleted")
	exits(t, b.Run("checkpoint", "delete", p.ID, taken.ID), 2, "manual", "--yes")
	b.Must("checkpoint", "delete", p.ID, taken.ID, "--yes")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0")
	equal(t, "the store's size", b.Size(packs), before)
	b.RollBack(p.ID, "c2")
	equal(t, "the file", b.Read(p.Sandbox+"/file"), "a\n")
}

func TestDeletingAPlanLeavesOnlyItsClaimsAndSparesOtherPlans(t *testing.T) {
	b := newBed(t)
	file := projectPlan(b, logged("a", "echo secret; "+upheaval))
	first, second := b.Plan("run", file), b.Plan("run", file)
	exits(t, b.Run("plan", "delete", first.ID), 2, "has not been applied", "--yes")
	b.Must("plan", "delete", first.ID, "--yes")
	exits(t, b.Run("plan", "show", first.ID), 1, "not found")
	b.RollBack(second.ID, "c1")
	sameTree(t, "the other plan", b.Tree(second.Sandbox), b.Tree("app"))

	b.Must("plan", "delete", second.ID, "--yes")
	equal(t, "what is left", b.Shell(b.Home+"/local", "find checkpoints/packs checkpoints/workspaces workspaces -mindepth 1; ls runs/"+first.ID+"-1"), "exit.txt\nlaunch.pid\npid.txt\n")
	equal(t, "the history", fmt.Sprint(len(b.Events()), " ", b.Events()[0].Type), "2 plan.deleted")
}

func TestAPlanOnATerminalThatIsGoneCanBeForgotten(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + fmt.Sprintf("terminals: {box: {ssh: '127.0.0.1:%d', ssh_config: %s}}", b.DeadPort(), os.DevNull))
	p := b.Plan("run", planFile(b, logged("a", "true")), "--terminal", "box", "--detach")
	exits(t, b.Run("plan", "delete", p.ID, "--yes"), 1, "plan cancel")
	b.Must("plan", "cancel", p.ID)
	exits(t, b.Run("plan", "delete", p.ID, "--yes"), 1, "box is down", "--records-only")
	b.Must("plan", "delete", p.ID, "--records-only", "--yes")
	equal(t, "plans", b.Must("plan", "list", "--json").Stdout, "[]\n")
}

func TestEventsAreListedInOrderAndFollowedAcrossARestart(t *testing.T) {
	b := newBed(t)
	server := b.Server()
	other := b.Plan("run", planFile(b, logged("other", "true")))
	p := b.Plan("run", planFile(b, logged("a", gate("go"))), "--detach")
	follower := b.Start("events", p.ID, "-f", "--json")
	follower.UntilPrinted("run.started")
	server.Kill()
	b.Server()
	b.Write("go", "")
	followed := testbed.Decode[[]testbed.Event](b, follower.Succeed())
	equal(t, "what was followed", fmt.Sprint(followed), fmt.Sprint(b.Events(p.ID)))
	equal(t, "all", fmt.Sprint(b.Events()), fmt.Sprint(append(b.Events(other.ID), followed...)))
	equal(t, "the last", followed[len(followed)-1].Type, "plan.completed")
}
