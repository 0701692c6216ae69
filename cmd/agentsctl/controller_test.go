package main

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

func TestLookingAtACrashedPlanSpendsNothing(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	b.Kill(b.Status().Controller.PID)
	b.Write("go", "")
	b.UntilExists(b.Home + "/local/runs/" + p.ID + "-1/exit.txt")

	equal(t, "interrupted", b.Show(p.ID).Interrupted, true)
	exits(t, b.Run("plan", "wait", p.ID), 1, "interrupted", "plan resume")
	// The controller is at work, for another plan, and has freed the first one's slot.
	b.Must("run", b.Write("other.yaml", "steps: [{run: true}]"))
	b.Until("the ended run is collected", func() bool { return len(b.Status().Inflight) == 0 })
	equal(t, "starts", starts(b), "a")

	equal(t, "interrupted after a resume", b.Plan("plan", "resume", p.ID).Interrupted, false)
	equal(t, "starts", starts(b), "a b")
}

func TestAFollowedPlanOutlivesItsController(t *testing.T) {
	b := newBed(t)
	run := b.Start("run", planFile(b, logged("a", gate("go")), logged("b", "true")))
	b.PID("go.pid")
	b.Kill(b.Status().Controller.PID)
	b.Write("go", "")
	exits(t, run.Wait(), 0, "ended without warning")
	equal(t, "starts", starts(b), "a b")
}

func TestAStoppedServerLeavesItsRunsToTheNext(t *testing.T) {
	b := newBed(t)
	server := b.Server()
	run := b.Start("run", "--json", planFile(b, logged("a", gate("go")), logged("b", "true")))
	step := b.PID("go.pid")
	server.Signal(syscall.SIGTERM)
	server.Succeed()
	p := testbed.Decode[testbed.Plan](b, run.Wait())
	equal(t, "interrupted, with its step alive", p.Interrupted && b.Alive(step), true)

	b.Server()
	b.Write("go", "")
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
}

func TestAServerTakesOverWithTheCommandsEnvironment(t *testing.T) {
	b := newBed(t)
	plain := b.Env
	b.Env = append(b.Env, "MINE=yes")
	run := b.Start("run", planFile(b, logged("a", gate("go")), logged("b", `test "$MINE" = yes`)))
	b.PID("go.pid")
	b.Env = plain
	b.Server()
	equal(t, "on demand", b.Status().Controller.OnDemand, false)
	exits(t, b.Run("server"), 1, "already running")
	b.Write("go", "")
	run.Succeed()
	equal(t, "starts", starts(b), "a b")
}

func TestAControllerOnDemandEndsOnlyWhenIdle(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "AGENTSCTL_IDLE_EXIT=50ms")
	b.Must("run", planFile(b, logged("a", "sleep 0.5"), logged("b", "true")), "--detach")
	controller := b.Status().Controller.PID
	b.Until("the controller has ended", func() bool { return !b.Alive(controller) })
	equal(t, "starts", starts(b), "a b")
}

func TestCommandsThatStartAtOnceShareOneController(t *testing.T) {
	b := newBed(t)
	// Too long for a socket's path.
	b.Env = append(b.Env, "AGENTSCTL_HOME="+b.Path(strings.Repeat("long 'name' ", 10)))
	var commands []*testbed.Process
	for range 6 {
		commands = append(commands, b.Start("status", "--json"))
	}
	pids := map[int]bool{}
	for _, command := range commands {
		pids[testbed.Decode[testbed.Status](b, command.Succeed()).Controller.PID] = true
	}
	equal(t, "controllers", len(pids), 1)
	b.Must("run", planFile(b, logged("a", "true")))
	b.Must("server", "stop")
}

func TestAControllerKeepsNoPipeOfTheCommandThatStartedIt(t *testing.T) {
	b := newBed(t)
	b.Env = append(b.Env, "AGENTSCTL_IDLE_EXIT=1h")
	b.Spawn("sh", "-c", `"$0" status 9>&1 | cat`, b.Program).Succeed()
}

func TestTheHeartbeatIsTheStatus(t *testing.T) {
	b := newBed(t)
	contains(t, b.Must("status", "--json").Stdout, `"inflight": []`, `"launching": []`, `"down": []`, `"errors": []`)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("never"))), "--detach")
	b.Until("the heartbeat shows the run", func() bool {
		var beat testbed.Status
		return json.Unmarshal([]byte(b.Read(b.Home+"/heartbeat.json")), &beat) == nil &&
			len(beat.Inflight) == 1 && beat.Inflight[0] == testbed.Flight{Run: p.ID + "-1", Terminal: "local"}
	})
}

func TestAPanicInOnePlansActorDisturbsNothing(t *testing.T) {
	for _, mode := range []string{"panic-once", "panic"} {
		t.Run(mode, func(t *testing.T) {
			b := newBed(t)
			b.Configure("terminals: {local: {concurrency: 2}}")
			victim := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
			step := b.PID("go.pid")
			other := b.Plan("run", planFile(b, logged("x", gate("other")), logged("y", "true")), "--detach")
			b.PID("other.pid")
			controller := b.Status().Controller.PID

			injected := b.Write("failpoints/owner-"+victim.ID+"."+mode, "")
			b.Must("plan", "resume", victim.ID, "--detach") // Any change wakes the actor.
			b.Until("the panic is logged", func() bool { return strings.Contains(b.Read(b.Home+"/controller.log"), "an actor panicked") })
			if mode == "panic" {
				contains(t, b.Plan("plan", "wait", victim.ID).Error, "parked", "failpoint", "plan resume")
			}
			b.Write("other", "")
			finishes(t, b, other.ID)
			equal(t, "the victim's step is alive", b.Alive(step), true)

			if os.Remove(injected) == nil {
				b.Must("plan", "resume", victim.ID, "--detach")
			}
			b.Write("go", "")
			finishes(t, b, victim.ID)
			equal(t, "starts", starts(b), "a x y b")
			equal(t, "controller", b.Status().Controller.PID, controller)
		})
	}
}

func TestAnOldCopyOfTheStoreStopsActing(t *testing.T) {
	b := newBed(t)
	file := planFile(b, logged("a", "true"))
	b.Must("run", file)
	b.Must("server", "stop")
	b.Spawn("cp", "-R", b.Home+"/store", "old").Succeed()
	for range 2 {
		b.Must("run", file)
		b.Must("server", "stop")
	}
	b.Spawn("sh", "-c", "rm -r state/store && mv old state/store").Succeed()

	p := b.Plan("run", file, "--detach")
	untilWaiting(b, p.ID, "this store is an old copy")
	contains(t, strings.Join(b.Status().Errors, "\n"), "stopped acting")
	equal(t, "starts", starts(b), "a a a")
}

// Every command and every shim pays for what a package does as it is loaded.
func TestNoPackageOfOursDoesMuchAtStart(t *testing.T) {
	const most = 500_000
	b := newBed(t)
	b.Env = append(b.Env, "GODEBUG=inittrace=1")
	inits := regexp.MustCompile(`init (agentsctl/\S+) .* (\d+) bytes`).FindAllStringSubmatch(b.Must("version").Stderr, -1)
	equal(t, "any were traced", len(inits) > 0, true)
	for _, found := range inits {
		if bytes, _ := strconv.Atoi(found[2]); bytes > most {
			t.Errorf("%s allocates %d bytes", found[1], bytes)
		}
	}
}
