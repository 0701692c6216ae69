package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

const watchful = "containers: {health_interval: 50ms, health_failures: 2}\n"

// withFakeEngine has the devcontainer local/api, in the directory api.
func withFakeEngine(t *testing.T, settings string) (*testbed.Bed, *testbed.FakeEngine) {
	needsProc(t)
	b := newBed(t)
	engine := b.FakeEngine()
	b.Configure(quick + settings + "terminals:\n  local:\n    concurrency: 10\n" + engine.Settings())
	addDevcontainer(b, engine, "api")
	return b, engine
}

func addDevcontainer(b *testbed.Bed, engine testbed.Engine, dir string, flags ...string) {
	engine.Devcontainer(dir)
	b.Must(append([]string{"resource", "add", "devcontainer-instance", "local/" + dir, "--location", b.Path(dir)}, flags...)...)
}

func inAPI(b *testbed.Bed, name string, steps ...string) string {
	return b.Write(name+".yaml", "container: local/api\nsteps:\n"+strings.Join(steps, ""))
}

func untilState(b *testbed.Bed, name, state string) (r testbed.Resource) {
	b.Until(name+" is "+state, func() bool {
		r = b.Resource(name)
		return r.State == state
	})
	return r
}

func history(r testbed.Resource) string {
	var states []string
	for _, transition := range r.Transitions {
		states = append(states, transition.To)
	}
	return strings.Join(states, " ")
}

func tenStepsCauseOneUp(t *testing.T, b *testbed.Bed, engine testbed.Engine) {
	up, plans := engine.Hold("up"), []string{}
	for n := range 10 {
		plans = append(plans, b.Plan("run", inAPI(b, "plan", logged("a", fmt.Sprint("touch made-", n))), "--detach").ID)
	}
	for _, id := range plans {
		untilWaiting(b, id, "its container, local/api, is starting")
	}
	up.Reached()
	up.Release()
	for _, id := range plans {
		finishes(t, b, id)
	}
	equal(t, "states", history(untilState(b, "local/api", "stopped")), "starting running stopping stopped")
	equal(t, "ups, containers, running ones and files", fmt.Sprint(engine.Ups(), len(engine.Containers()), len(engine.Running()), len(strings.Fields(b.Shell("api", "ls")))), "1 1 0 10")
}

func TestTenStepsThatAskAtOnceCauseOneUp(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	tenStepsCauseOneUp(t, b, engine)
}

func TestANamedDevcontainerIsItsOwnSandbox(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	p := b.Plan("run", inAPI(b, "plan", logged("a", "echo inside > file"), "  - {run: 'echo outside >> file', container: false}\n"))
	equal(t, "the sandbox", p.Sandbox+" "+b.Read("api/file"), b.Path("api")+" inside\noutside\n")
	equal(t, "the steps' containers", p.Steps[0].ContainerID+" "+p.Steps[0].Image+" "+p.Steps[1].ContainerID, b.Resource("local/api").ContainerID+" localhost/testbed:1 ")
	equal(t, "checkpoints and diff", kinds(b.Checkpoints(p.ID))+b.Must("plan", "diff", p.ID).Stdout, "")
	contains(t, b.Must("plan", "apply", p.ID, "--yes").Stdout, "nothing to change")
	b.Must("plan", "delete", p.ID, "--yes")
	equal(t, "the file after all that", b.Read("api/file"), "inside\noutside\n")

	undone := b.Plan("run", b.Write("plan.yaml", "container: local/api\ncheckpoint: true\nsteps: [{run: 'rm file; false'}]"))
	equal(t, "with checkpoints", undone.State+" "+b.Read("api/file"), "errored inside\noutside\n")
	untilState(b, "local/api", "stopped")
	exits(t, b.Run("run", b.Write("plan.yaml", "container: local/api\nsource: .\nsteps: [{run: x}]")), 2, "its own sandbox")
	exits(t, b.Run("run", b.Write("plan.yaml", "steps: [{run: x, container: local/apo}]")), 2, "Resource not found: local/apo")
}

func TestAContainerThatCannotStartFailsThePlanAndRunsNothingOnTheHost(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	file := b.Write("plan.yaml", "source: "+b.Mkdir("bare")+"\ncontainer: true\nsteps:\n"+logged("a", "true"))
	p := b.Plan("run", file)
	contains(t, p.Error, "(env)", "devcontainer.json")
	equal(t, "its container", history(b.Resource("sandbox/"+p.ID)), "starting error")
	engine.Devcontainer(p.Sandbox)
	b.Must("plan", "resume", p.ID)

	for setting, cause := range map[string]string{"devcontainer": "@devcontainers/cli", "container_engine": "container_engine"} {
		b.Configure("terminals:\n  local:\n" + regexp.MustCompile(setting+": .*").ReplaceAllString(engine.Settings(), setting+": no-such-program"))
		exits(t, b.Run("run", inAPI(b, "plan", logged("b", "true"))), 1, "no-such-program", cause)
	}
	equal(t, "starts", starts(b), "a")
}

func cancelAndTimeOutEndWhatIsInside(t *testing.T, b *testbed.Bed) {
	const stubborn = `setsid sleep 4321 & trap "" TERM; touch "$BED/began"; sleep 4321`
	left := func() int { return len(b.Descendants("sleep 4321")) }
	// It keeps the container running, so that only the stop of a run can end that run.
	b.Must("run", inAPI(b, "keeper", logged("keep", gate("never"))), "--detach")
	p := b.Plan("run", inAPI(b, "plan", logged("a", stubborn)), "--detach")
	b.UntilExists("began")
	b.Must("plan", "cancel", p.ID)
	equal(t, "processes after a cancel", left(), 0)

	b.Shell(".", "rm began")
	step := b.Plan("run", inAPI(b, "plan", logged("b", stubborn)+"    timeout: 3s\n")).Steps[0]
	equal(t, "the step began, timed out, and left", fmt.Sprint(b.Exists("began"), step.TimedOut, left()), "true true 0")
	exits(t, b.Run("resource", "exec", "local/api", "--timeout", "1s", "--", "sh", "-c", stubborn), 1, "timed out after 1s")
	equal(t, "processes after an exec", left(), 0)
	equal(t, "the container", history(b.Resource("local/api")), "starting running")
}

func TestCancelAndTimeOutEndWhatIsInAContainer(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	cancelAndTimeOutEndWhatIsInside(t, b)
}

func TestAStopThatFailsKeepsItsSlotAndIsTriedAgain(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	p := b.Plan("run", inAPI(b, "plan", logged("a", gate("never"))), "--detach")
	step := b.PID("never.pid")
	b.Until("the run is in flight", func() bool { return len(b.Status().Inflight) == 1 })
	fix := engine.Break("exec")
	b.Start("plan", "cancel", p.ID)
	b.Until("the stop has failed", func() bool { return strings.Contains(strings.Join(b.Status().Errors, ""), "engine trouble") })
	equal(t, "runs in flight, and the step is alive", fmt.Sprint(len(b.Status().Inflight), b.Alive(step)), "1 true")
	fix()
	b.Until("the slot is free", func() bool { return len(b.Status().Inflight) == 0 })
	equal(t, "the step is alive", b.Alive(step), false)
}

func TestExecGivesOutputAndExitCodes(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	const text = "a b;$(touch pwned) 'c' 中"
	equal(t, "stdout", b.Must("resource", "exec", "local/api", "--", "printf", "%s", text).Stdout, text)
	equal(t, "a megabyte", len(b.Must("resource", "exec", "local/api", "--", "head", "-c", "1000000", "/dev/zero").Stdout), 1_000_000)
	failed := b.Run("resource", "exec", "local/api", "--json", "--", "sh", "-c", "echo why >&2; exit 7")
	exits(t, failed, 1, `"exit_code": 7`, `"stderr": "why\n"`, `"timed_out": false`, b.Resource("local/api").ContainerID, "exit code 7")

	running := b.Start("resource", "exec", "local/api", "--", "sh", "-c", gate("never"))
	pid := b.PID("never.pid")
	running.Signal(os.Interrupt)
	equal(t, "after Ctrl-C", fmt.Sprint(running.Wait().Code, b.Alive(pid)), "130 false")

	engine.Existing("db")
	b.Must("resource", "add", "container-instance", "local/db", "--location", "db")
	b.Must("run", b.Write("plan.yaml", "container: local/db\nsteps:\n"+logged("a", "true")))
	exits(t, b.Run("resource", "stop", "local/db", "--yes"), 1, "not a stoppable container type")
	b.Must("resource", "remove", "local/db", "--yes")
	equal(t, "ups and running containers", fmt.Sprint(engine.Ups(), len(engine.Running())), "1 2")
}

func TestStopAndRebuild(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	do := func(verb, name string) testbed.Result { return b.Run("resource", verb, name, "--yes") }
	b.Must("resource", "add", "devcontainer-instance", "local/nowhere")
	b.Must("resource", "add", "git-checkout", "local/repo", "--location", "api")
	exits(t, b.Run("resource", "add", "devcontainer-instance", "local/twin", "--location", "./api/"), 1, "local/api is already")
	exits(t, b.Run("resource", "add", "devcontainer", "local/x"), 2, "devcontainer-instance")
	exits(t, do("stop", "local/none"), 1, "Resource not found")
	exits(t, do("rebuild", "local/none"), 1, "Resource not found")
	exits(t, do("stop", "local/repo"), 1, "not a stoppable container type")
	exits(t, do("stop", "local/api"), 1, "Cannot stop", "inactive")
	exits(t, do("rebuild", "local/repo"), 1, "rebuild requires devcontainer")
	exits(t, do("rebuild", "local/nowhere"), 1, "no location")

	b.Must("resource", "exec", "local/api", "--", "true")
	first := b.Resource("local/api").ContainerID
	exits(t, do("rebuild", "local/api"), 1, "Cannot rebuild", "running")
	exits(t, b.Run("resource", "stop", "local/api"), 2, "--yes")
	fix := engine.Break("stop")
	exits(t, do("stop", "local/api"), 1, "Stop failed", "engine trouble")
	fix()
	fix = engine.Break("up")
	exits(t, do("rebuild", "local/api"), 1, "Rebuild failed", "engine trouble")
	fix()
	exits(t, b.Run("resource", "rebuild", "local/api"), 2, "--yes")
	exits(t, do("rebuild", "local/api"), 0, "Rebuilt")
	exits(t, do("stop", "local/api"), 0, "Stopped")
	r := b.Resource("local/api")
	equal(t, "states", history(r), "starting running stopping error starting error starting running stopping stopped")
	equal(t, "the one container is another", slices.Equal(engine.Containers(), []string{r.ContainerID}) && r.ContainerID != first, true)
	exits(t, do("remove", "local/api"), 0, "Removed")
	equal(t, "containers, and the directory", fmt.Sprint(engine.Containers(), b.Exists("api/.devcontainer")), "[] true")
}

func aRemovedContainerIsRebuilt(t *testing.T, b *testbed.Bed, engine testbed.Engine) {
	b.Must("resource", "exec", "local/api", "--", "true")
	engine.Remove(b.Resource("local/api").ContainerID)
	b.Must("run", inAPI(b, "plan", logged("a", "true")))
	equal(t, "states", history(untilState(b, "local/api", "stopped")), "starting running error starting running stopping stopped")
	equal(t, "starts", starts(b), "a")
}

func TestAUseThatComesBeforeTheHealthCheckRebuildsARemovedContainer(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	aRemovedContainerIsRebuilt(t, b, engine)
}

func TestAnEngineThatFailsForAMomentCostsNoContainer(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	b.Must("resource", "exec", "local/api", "--", "true")
	fix := engine.Break("inspect")
	exits(t, b.Run("resource", "exec", "local/api", "--", "true"), 1, "engine trouble")
	fix()
	b.Configure(quick + "terminals:\n  local:\n    concurrency: 0\n" + engine.Settings())
	b.Must("resource", "stop", "local/api", "--yes")
	b.Must("resource", "exec", "local/api", "--", "true") // On a terminal that is drained, too.
	equal(t, "states", history(b.Resource("local/api")), "starting running stopping stopped starting running")
}

func TestHealthChecksFindADeadContainerAndEndWithIt(t *testing.T) {
	b, engine := withFakeEngine(t, watchful)
	for _, lose := range []func(id string){engine.Kill, engine.Remove} {
		b.Must("resource", "exec", "local/api", "--", "true")
		lose(b.Resource("local/api").ContainerID)
		contains(t, untilState(b, "local/api", "error").Error, "health check")
	}
	b.Must("resource", "rebuild", "local/api", "--yes")
	b.Must("resource", "stop", "local/api", "--yes")
	fix := engine.Break("inspect")
	checks := engine.Calls("inspect")
	b.Must("run", planFile(b, logged("a", "sleep 0.3")))
	fix()
	equal(t, "more than a last check of a stopped container", engine.Calls("inspect") > checks+1, false)
}

func TestClosingASessionStopsItsContainersAndThoseOfNone(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	for _, dir := range []string{"mine", "theirs", "loose", "busy"} {
		addDevcontainer(b, engine, dir)
	}
	b.Must("run", inAPI(b, "plan", logged("a", gate("never"))), "--session", "nightly", "--detach")
	b.Must("run", b.Write("busy.yaml", "container: local/busy\nsteps:\n"+logged("b", gate("go"))), "--detach")
	b.Must("resource", "exec", "local/mine", "--session", "nightly", "--", "true")
	b.Must("resource", "exec", "local/theirs", "--session", "weekly", "--", "true")
	b.Must("resource", "exec", "local/loose", "--", "true")
	b.PID("never.pid")
	b.PID("go.pid")
	var listed []string
	for _, r := range testbed.Decode[[]testbed.Resource](b, b.Must("resource", "list", "--session", "nightly", "--json")) {
		listed = append(listed, r.Name)
	}
	equal(t, "listed", strings.Join(listed, " "), "local/api local/loose local/mine")
	contains(t, b.Must("session", "list").Stdout, "nightly  local/api, local/mine", "weekly")
	exits(t, b.Run("session", "close"), 2, "--all")
	exits(t, b.Run("session", "close", "nightly"), 2, "local/loose", "--yes")

	slow := engine.Hold("stop")
	closing := b.Start("session", "close", "nightly", "--yes")
	slow.Reached()
	b.Until("the others have stopped", func() bool { return len(engine.Running()) == 3 })
	fix := engine.Break("stop")
	slow.Release()
	result := closing.Wait()
	exits(t, result, 1, "Stop failed for", "engine trouble", "Spared local/busy")
	equal(t, "stopped", strings.Count(result.Stdout, "Stopped "), 2)
	fix()

	b.Write("go", "")
	untilState(b, "local/busy", "stopped")
	contains(t, b.Must("session", "close", "unheard-of", "--yes").Stdout, "No container")
	equal(t, "all", b.Must("session", "close", "--all", "--yes").Stdout, "Stopped local/theirs\n")
}

func TestOldRecordsOfSandboxesContainersAreDropped(t *testing.T) {
	b, engine := withFakeEngine(t, "containers: {keep: 1}\n")
	b.Must("run", inAPI(b, "plan", logged("a", "true")))
	untilState(b, "local/api", "stopped")
	var last testbed.Plan
	for range 2 {
		last = b.Plan("run", b.Write("plan.yaml", "source: local/api\ncontainer: true\nsteps: [{run: 'true'}]"))
		untilState(b, "sandbox/"+last.ID, "stopped")
	}
	b.Until("the oldest is gone", func() bool { return len(engine.Containers()) == 2 })
	list := testbed.Decode[[]testbed.Resource](b, b.Must("resource", "list", "--json"))
	equal(t, "records", fmt.Sprint(len(list), " ", list[0].Name, " ", list[1].Name), "2 local/api sandbox/"+last.ID)
	b.Must("plan", "delete", last.ID, "--yes")
	b.Until("a deleted plan's container is gone", func() bool { return len(engine.Containers()) == 1 })
}

func TestAnIssuesContainerStopsWhenItIsHandedOver(t *testing.T) {
	needsProc(t)
	b, p := onPlane(t)
	engine := b.FakeEngine()
	engine.Devcontainer("source")
	b.Configure(quick + scriptedAgent + "terminals:\n  local:\n" + engine.Settings() + "projects:\n" + p.project("agent: script", "container: true", "source: source"))
	b.Must("project", "setup", "GW")
	b.Server()
	up := engine.Hold("up")
	n := p.queue("Work")
	p.untilWaitingFor(n, "container")
	up.Reached()
	up.Release()
	p.answer(n, 1, "[progress]")
	p.answer(n, 2, "[review]")
	contains(t, p.until(n, "review", testbed.Reviewer).Comments[0].Text, "It runs in the container")
	equal(t, "states", history(untilState(b, "sandbox/"+p.key(n), "stopped")), "starting running stopping stopped")
	b.Must("issue", "forget", p.key(n), "--yes")
	b.Until("its container is gone", func() bool { return len(engine.Containers()) == 0 })
}
