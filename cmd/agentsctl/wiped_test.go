package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

var adviceCommand = regexp.MustCompile("agentsctl ((?:plan|terminal) [a-z]+ [a-z0-9]+)")

// follow runs the last command that a message advises.
func follow(t *testing.T, b *testbed.Bed, message string, flags ...string) testbed.Result {
	t.Helper()
	advised := adviceCommand.FindAllStringSubmatch(message, -1)
	if advised == nil {
		t.Fatalf("this advises no command: %s", message)
	}
	return b.Run(append(strings.Fields(advised[len(advised)-1][1]), flags...)...)
}

// wipeUnderARun removes a terminal's root while a plan's step waits at the gate "go", and follows the advice that the plan then gives.
func wipeUnderARun(t *testing.T, b *testbed.Bed, root, id string) (step int) {
	t.Helper()
	step = b.PID("go.pid")
	b.Shell(".", "rm go.pid; mv "+root+" wiped; rm -rf wiped")
	untilWaiting(b, id, "not the root that the run was launched in")
	exits(t, follow(t, b, b.Show(id).Waiting, "--yes"), 0, id)
	return step
}

func TestAPlanWhoseRootWasWipedIsResumedFromItsStart(t *testing.T) {
	b := newBed(t)
	needsProc(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go")+"; echo done > result")), "--detach")
	first := wipeUnderARun(t, b, b.Home+"/local", p.ID)
	b.Must("plan", "resume", p.ID, "--detach")
	b.PID("go.pid")
	equal(t, "the first run is alive", b.Alive(first), false)
	b.Write("go", "")
	equal(t, "the result", b.Read(finishes(t, b, p.ID).Sandbox+"/result"), "done\n")
	equal(t, "checkpoints", kinds(b.Checkpoints(p.ID)), "pre_execute:-1 step:0")
}

func TestCompletedStepsOfAWipedRootRunAgainOnlyOnceThatIsSaid(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", "echo a >> file"), logged("b", gate("go")+"; echo b >> file")), "--detach")
	wipeUnderARun(t, b, b.Home+"/local", p.ID)
	told := b.Run("plan", "resume", p.ID)
	exits(t, told, 1, "the 1 step that it had completed will run again")
	equal(t, "starts", starts(b), "a b")
	b.Write("go", "")
	exits(t, follow(t, b, told.Output()), 0)
	equal(t, "the sandbox", b.Read(b.Show(p.ID).Sandbox+"/file"), "a\nb\n")
	b.RollBack(p.ID, "--before", "b")
	equal(t, "after a rollback", b.Read(b.Show(p.ID).Sandbox+"/file"), "a\n")
}

func TestARootThatWasOnlyAwayLosesNothingAndAPausedPlanOutlivesOneThatIsGone(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go")+"; echo a >> file"), logged("b", "echo b >> file")), "--detach")
	b.PID("go.pid")
	b.Must("plan", "pause", p.ID)
	b.Write("go", "")
	b.Run("plan", "wait", p.ID)
	withoutItsRoot := func() testbed.Result {
		b.Must("server", "stop")
		b.Shell(b.Home, "mv local away")
		b.Must("terminal", "abandon", "local", "--yes")
		return b.Run("plan", "resume", p.ID)
	}
	exits(t, withoutItsRoot(), 1, "will run again")
	b.Must("server", "stop")
	b.Shell(b.Home, "rm -r local; mv away local")
	equal(t, "with the root back", b.Read(b.Plan("plan", "resume", p.ID).Sandbox+"/file"), "a\nb\n")
	equal(t, "starts", starts(b), "a b")

	b.RollBack(p.ID, "--before", "b")
	exits(t, follow(t, b, withoutItsRoot().Output()), 0)
	equal(t, "with the root gone", b.Read(b.Show(p.ID).Sandbox+"/file"), "a\nb\n")
	equal(t, "starts", starts(b), "a b a b")
}

func TestAPlanWhoseRootWasWipedIsDeleted(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go"))), "--detach")
	wipeUnderARun(t, b, b.Home+"/local", p.ID)
	b.Must("plan", "delete", p.ID, "--yes")
	equal(t, "the plans", notes(b), "")
}

// escape leaves a process that has no parent, session or variable in common with its run.
const escape = `(env -i setsid sh -c 'echo $$ > "$0"; exec sleep 300' "$BED/escaped-$AGENTS_PLAN_ID.pid" &)`

// endsWhatEscapedBeforeTheRetry kills the shim of a step that has left such a process.
func endsWhatEscapedBeforeTheRetry(t *testing.T, b *testbed.Bed, terminal string) (id string) {
	t.Helper()
	step := `pid="$BED/escaped-$AGENTS_PLAN_ID.pid"; if [ -e "$pid" ]; then ! grep -q '(sleep) [^Z]' "/proc/$(cat "$pid")/stat"; exit; fi; ` +
		escape + `; echo $PPID > "$BED/shim-$AGENTS_PLAN_ID.pid"; sleep 300`
	p := b.Plan("run", planFile(b, logged("escapes", step)+"    retries: 1\n"), "--terminal", terminal, "--detach")
	escaped := b.PID("escaped-" + p.ID + ".pid")
	t.Cleanup(func() { // It has no $BED by which the bed would find it.
		if t.Failed() && strings.Contains(b.Read(fmt.Sprint("/proc/", escaped, "/cmdline")), "sleep\x00300") {
			b.Kill(escaped)
		}
	})
	b.Kill(b.PID("shim-" + p.ID + ".pid"))
	finishes(t, b, p.ID)
	equal(t, "what escaped is alive", b.Alive(escaped), false)
	return p.ID
}

func TestWhatEscapedAKilledShimIsEndedBeforeTheRetry(t *testing.T) {
	b := newBed(t)
	needsProc(t)
	b.Configure(quick)
	endsWhatEscapedBeforeTheRetry(t, b, "local")
}

func TestARestoreUndoesNoPauseAndNoCancellation(t *testing.T) {
	b := newBed(t)
	b.Configure(quick + "terminals: {local: {concurrency: 3}}")
	b.Server()
	ids := map[string]string{}
	for _, name := range []string{"paused", "cancelled", "resumed"} {
		ids[name] = b.Plan("run", planFile(b, "  - run: "+fmt.Sprintf("%q\n", gate(name)), logged(name, "true")), "--detach").ID
		b.PID(name + ".pid")
	}
	b.Must("cluster", "backup", "old.backup")
	b.Must("plan", "pause", ids["resumed"])
	b.Must("plan", "resume", ids["resumed"], "--detach")
	b.UntilExists(b.Home + "/local/runs/" + ids["resumed"] + ".resumed")
	for _, name := range []string{"paused", "cancelled"} {
		b.Must("plan", "pause", ids[name])
		b.Write(name, "")
		b.Run("plan", "wait", ids[name])
	}
	b.Must("plan", "cancel", ids["cancelled"])
	b.UntilExists(b.Home + "/local/runs/" + ids["cancelled"] + ".cancelled")

	b.Must("cluster", "restore", "old.backup", "--yes")
	b.Write("resumed", "")
	finishes(t, b, ids["resumed"])
	equal(t, "the paused plan", position(b.Plan("plan", "wait", ids["paused"])), "queued paused=true last=0")
	equal(t, "the cancelled plan", b.Plan("plan", "wait", ids["cancelled"]).State, "cancelled")
	equal(t, "starts", starts(b), "resumed")
	b.Must("plan", "resume", ids["paused"])
	equal(t, "starts, after a resume", starts(b), "resumed paused")
}
