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
	// Plans get their slots in the order in which their sandboxes are ready, so the first two must have theirs before the rest start.
	ids := []string{b.Plan("run", file, "--detach").ID, b.Plan("run", file, "--detach").ID}
	b.Until("both slots are taken", func() bool { return len(b.Status().Inflight) == 2 })
	for range 3 {
		ids = append(ids, b.Plan("run", file, "--detach").ID)
	}
	for _, id := range ids[2:] {
		untilWaiting(b, id, "no free slot")
	}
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

func TestADrainedTerminalFinishesItsRunsAndStartsNoMore(t *testing.T) {
	b, p := onPlane(t)
	p.serve(`hooks: {after_run: 'echo closed >> "$BED/starts"'}`)
	plan := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	b.PID("go.pid")
	first := p.queue("First")
	p.started(first, 1)
	exits(t, b.Run("terminal", "drain", "local"), 0, "draining", "2 runs")
	waiting, second := b.Start("terminal", "drain", "local", "--wait"), p.queue("Second")
	late := b.Plan("run", b.Write("late.yaml", "steps: [{run: 'true'}]"), "--detach")
	b.Write("go", "")
	p.answer(first, 1, "[review]")
	contains(t, waiting.Succeed().Stdout, "local is drained")
	equal(t, "starts", starts(b), "a "+p.run(first, 1)+" closed")
	equal(t, "checkpoints", kinds(b.Checkpoints(plan.ID))+" "+kinds(b.Checkpoints(p.key(first))), "pre_execute:-1 step:0 pre_execute:-1 round:0")
	untilWaiting(b, plan.ID, "terminal undrain local")
	untilWaiting(b, late.ID, "local is drained")
	p.untilWaitingFor(second, "terminal_drained")

	b.Must("server", "stop")
	b.Server()
	contains(t, b.Must("terminal", "list").Stdout, "drained")
	b.Must("terminal", "undrain", "local")
	finishes(t, b, plan.ID)
	finishes(t, b, late.ID)
	p.started(second, 1)
	exits(t, b.Run("terminal", "drain", "locl"), 1, `did you mean "local"`)
}

// noRealEngine keeps a check away from whatever engine this machine has.
const noRealEngine = "    container_engine: echo\n"

// check gives the outcome of each subject, and all that was said.
func check(b *testbed.Bed, args ...string) (outcomes, said string) {
	for _, f := range testbed.Decode[[]testbed.Finding](b, b.Run(append([]string{"terminal", "check", "--json"}, args...)...)) {
		outcomes, said = outcomes+f.Subject+": "+f.Outcome+"; ", said+f.Detail+" "+f.Remedy+"\n"
	}
	return outcomes, said
}

func TestACheckSaysWhatToFixAndLiftsAPause(t *testing.T) {
	b := newBed(t)
	const reply = `{"type":"thread.started","thread_id":"t"}\n{"type":"%s","error":{"message":"unexpected status 401 Unauthorized"}}\n`
	b.Write("bin/codex", fmt.Sprintf("#!/bin/sh\ncat >/dev/null\nif [ -e \"$BED/login\" ]; then printf '%s' turn.completed; else printf '%[1]s' turn.failed; exit 1; fi", reply))
	agents := "agents: {codex: {binary: " + b.Path("bin/codex") + ", permissions: full}, claude-code: {binary: no-claude, permissions: full}, " +
		"own: {kind: command, command: [no-agent]}}\n"
	b.Configure(quick + agents + "terminals: {local: {min_free_disk: 9EB, container_engine: no-engine}}")
	outcomes, said := check(b, "local")
	contains(t, outcomes, "link: ok; runner: ok; root: ok; disk: failed; environment: ok; confinement: ",
		"; git: ok; agent claude-code: absent; agent codex: failed; agent own: absent; container engine: failed; ")
	contains(t, said, "min_free_disk", "git version", "status 401", "codex login", "Install Docker")
	exits(t, b.Run("terminal", "check", "local", "--agent", "own"), 1, "Put no-agent there", "not ready (disk, agent own, container engine)")

	b.Configure(quick + agents + "terminals:\n  local:\n" + noRealEngine)
	file := b.Write("plan.yaml", "steps: [{agent: codex, prompt: Work.}]")
	exits(t, b.Run("run", file), 1)
	waiting := b.Plan("run", file, "--detach")
	untilWaiting(b, waiting.ID, "agentsctl terminal check local")
	exits(t, b.Run("terminal", "check", "local", "--agent", "codex"), 1)
	contains(t, strings.Join(b.Status().Errors, ""), "codex is paused")
	b.Write("login", "")
	exits(t, b.Run(append(advice(t, b.Show(waiting.ID).Waiting, "terminal check"), "--agent", "codex")...), 0, "logged in")
	finishes(t, b, waiting.ID)
	equal(t, "what the checks left", b.Shell(b.Home+"/local", "ls -A execs"), "")
}

func TestACheckNamesTheStageAtWhichConnectingFails(t *testing.T) {
	b := newBed(t)
	b.Write("file", "")
	b.Configure(quick + fmt.Sprintf("terminals: {box: {ssh: '127.0.0.1:%d', ssh_config: %s}, local: {root: file/root}}", b.DeadPort(), os.DevNull))
	outcomes, said := check(b, "box")
	equal(t, "outcomes", outcomes, "link: failed; ")
	contains(t, said, "box is down", "whether ssh reaches")
	outcomes, said = check(b, "local")
	equal(t, "outcomes", outcomes, "link: ok; runner: failed; ")
	contains(t, said, "change the terminal's `root`")
}
