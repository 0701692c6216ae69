package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

func TestATerminalNeverPassesItsConcurrency(t *testing.T) {
	b := newBed(t)
	b.Configure("terminals: {local: {concurrency: 2}}")
	step := `  - run: echo + >> "$BED/slots"; ` + gate("go") + `; echo - >> "$BED/slots"` + "\n"
	file := planFile(b, step, step, step)
	var ids []string
	for range 5 {
		ids = append(ids, b.Plan("run", file, "--detach").ID)
	}
	b.Until("both slots are taken", func() bool { return len(b.Status().Inflight) == 2 })
	untilWaiting(b, ids[4], "no free slot")
	b.Write("go", "")
	for _, id := range ids {
		finishes(t, b, id)
	}
	running, most := 0, 0
	for _, mark := range strings.Fields(b.Read("slots")) {
		running += map[string]int{"+": 1, "-": -1}[mark]
		most = max(most, running)
	}
	equal(t, "the most at once", most, 2)
}

func TestNothingStartsOnATerminalThatTakesNoWork(t *testing.T) {
	for setting, reason := range map[string]string{"concurrency: 0": "concurrency 0", "min_free_disk: 9EB": "min_free_disk"} {
		t.Run(setting, func(t *testing.T) {
			b := newBed(t)
			b.Configure(quick + "terminals: {local: {" + setting + "}}")
			p := b.Plan("run", planFile(b, logged("a", "true")), "--detach")
			untilWaiting(b, p.ID, reason)
			equal(t, "starts", starts(b), "")
			equal(t, "it was contacted", b.Exists(b.Home+"/local"), reason != "concurrency 0")
			b.Configure(quick)
			finishes(t, b, p.ID)
		})
	}
}

func TestNothingNewStartsWhileAPersonUsesTheMachine(t *testing.T) {
	b := newBed(t)
	name := fmt.Sprint("game", os.Getpid())
	b.Configure(quick + "terminals: {local: {busy_processes: [" + name + "]}}")
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	game := b.Spawn(b.Write(name, "#!/bin/sh\n"+gate("quit")))
	b.PID("quit.pid")
	b.Write("go", "")
	untilWaiting(b, p.ID, name+" is running")
	equal(t, "starts", starts(b), "a")
	b.Write("quit", "")
	game.Succeed()
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
}

func TestATerminalThatIsDownHoldsUpOnlyItsOwnPlans(t *testing.T) {
	b := newBed(t)
	config := quick + fmt.Sprintf("terminals: {box: {ssh: '127.0.0.1:%d', ssh_config: %s}}", b.DeadPort(), os.DevNull)
	b.Configure(config)
	file := planFile(b, logged("a", "true"))
	result := b.Must("run", file, "--terminal", "box", "--detach", "--json")
	contains(t, result.Stderr, "only while it is awake")
	p := testbed.Decode[testbed.Plan](b, result)
	untilWaiting(b, p.ID, "box is down")
	if status := b.Status(); !slices.Equal(status.Down, []string{"box"}) || len(status.Errors) > 0 {
		t.Errorf("got %+v", status)
	}
	b.Must("run", file)

	exits(t, b.Run("config", "apply", "-f", b.Write("without.yaml", quick)), 1, "plan "+p.ID+" is live")
	exits(t, b.Run("terminal", "abandon", "box", "--yes"), 0, p.ID)
	contains(t, b.Show(p.ID).Error, "abandoned", "another --terminal")
	b.Configure(quick)
}

func TestAnAbandonedRunNeverSharesItsSandbox(t *testing.T) {
	b := newBed(t)
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go"))), "--detach")
	first := b.PID("go.pid")

	// Another root knows nothing of the run, which proves nothing about it.
	b.Configure(quick + "terminals: {local: {root: elsewhere}}")
	untilWaiting(b, p.ID, "not the root that the run was launched in")
	exits(t, b.Run("terminal", "abandon", "local", "--yes"), 0, p.ID+"-1")
	equal(t, "in flight", len(b.Status().Inflight), 0)
	exits(t, b.Run("plan", "resume", p.ID), 1, "not the root")

	b.Configure(quick)
	b.Must("plan", "resume", p.ID, "--detach")
	b.Until("the step starts again", func() bool { return starts(b) == "a a" })
	equal(t, "the first run is alive", b.Alive(first), false)
}

func TestARootServesOneController(t *testing.T) {
	b := newBed(t)
	file := planFile(b, logged("a", "true"))
	b.Must("run", file)
	b.Env = append(b.Env, "AGENTSCTL_HOME="+b.Path("second"))
	b.Configure("terminals: {local: {root: state/local}}")
	exits(t, b.Run("run", file), 1, "belongs to another controller")
	equal(t, "starts", starts(b), "a")
}

func TestFrequentChangesOfTheConfigDoNotPutOffTheTick(t *testing.T) {
	b := newBed(t)
	config := fmt.Sprintf("tick: 1s\nterminals: {local: {busy_processes: [game%d]}}\n", os.Getpid()+1)
	b.Configure(config)
	game := b.Spawn(b.Write(fmt.Sprint("game", os.Getpid()+1), "#!/bin/sh\n"+gate("quit")))
	b.PID("quit.pid")
	p := b.Plan("run", planFile(b, logged("a", "true")), "--detach")
	untilWaiting(b, p.ID, "is running")
	b.Write("quit", "")
	game.Succeed()
	changes := 0
	b.Until("a tick has seen the game end", func() bool {
		changes++
		b.Configure(config + fmt.Sprintf("runs: {grace: %ds}", changes))
		return starts(b) == "a"
	})
}
