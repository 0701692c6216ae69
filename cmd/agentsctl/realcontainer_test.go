//go:build integration

package main

import (
	"fmt"
	"testing"

	"agentsctl/deploy/testbed"
)

// onPodman has the terminal box, behind a real sshd, and there the devcontainer local/api.
func onPodman(b *testbed.Bed, settings string) (*testbed.Podman, *testbed.SSHD) {
	engine, sshd := b.Podman(), b.SSHD("box")
	b.Configure(quick + settings + "terminals:\n" + sshd.Terminal("box") + "    concurrency: 10\n" + engine.Settings())
	addDevcontainer(b, engine, "api", "--terminal", "box")
	return engine, sshd
}

func TestAStepRunsInItsSandboxsDevcontainerAndIsRolledBackOnTheHost(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	engine.Devcontainer("source", `"remoteEnv": {"COLOUR": "ultra marine"}`)
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+"\ncontainer: true\nsteps:\n"+
		logged("a", `echo "$(id -un) $COLOUR $PWD" > who`)+
		logged("b", `cat who > "$BED/seen"; ls >> "$BED/seen"; rm who; touch junk; test -e "$BED/go"`)+"    retries: 1\n"))
	who := "dev ultra marine /workspaces/" + p.ID + "\n"
	equal(t, "the plan", p.State+" "+kinds(b.Checkpoints(p.ID)), "errored pre_execute:-1 step:0 failure:1 failure:1")
	equal(t, "what the retry saw through the mount", b.Read("seen"), who+"who\n")
	name := "sandbox/" + p.ID
	first := untilState(b, name, "stopped").ContainerID

	b.Must("resource", "exec", name, "--", "true")
	b.RollBack(p.ID, "c1")
	equal(t, "inside, after a rollback", b.Must("resource", "exec", name, "--", "ls").Stdout, "")
	b.Write("go", "")
	done := b.Plan("plan", "resume", p.ID)
	equal(t, "the plan", done.State+" "+done.Steps[1].ContainerID+" "+done.Steps[1].Image, "complete "+first+" localhost/testbed:1")
	untilState(b, name, "stopped")
	equal(t, "running containers", len(engine.Running()), 0)
}

func TestTenStepsCauseOneUpOfTheRealCLI(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	tenStepsCauseOneUp(t, b, engine)
}

func TestAContainerOutlivesLeadersThatAreKilledAsItStartsAndStops(t *testing.T) {
	b, c := newCluster(t)
	engine, sshd := onPodman(b, "containers: {health_interval: 300ms, health_failures: 2}\n")
	killLeaderAt := func(point testbed.Failpoint, state string) {
		point.Reached()
		equal(t, "the state", b.Resource("local/api").State, state)
		leader := c.Leader()
		leader.Kill()
		point.Release()
		leader.Start()
		c.UntilWhole()
	}
	up, stop := engine.Hold("up"), engine.Hold("stop")
	p := b.Plan("run", inAPI(b, "plan", logged("a", "true")), "--detach")
	killLeaderAt(up, "starting")
	finishes(t, b, p.ID)
	killLeaderAt(stop, "stopping")
	equal(t, "states", history(untilState(b, "local/api", "stopped")), "starting running stopping stopped")
	equal(t, "ups, containers and running ones", fmt.Sprint(engine.Ups(), len(engine.Containers()), len(engine.Running())), "1 1 0")

	b.Must("resource", "exec", "local/api", "--", "true")
	c.Leader().Kill()
	sshd.Link.Cut()
	b.Until("the terminal is down", func() bool { return len(b.Status().Down) == 1 })
	engine.Remove(b.Resource("local/api").ContainerID)
	equal(t, "the state while nobody can look", b.Resource("local/api").State, "running")
	sshd.Link.Heal()
	contains(t, untilState(b, "local/api", "error").Error, "health check")
}

func TestCancelAndTimeOutEndWhatIsInARealContainer(t *testing.T) {
	b := newBed(t)
	onPodman(b, "")
	cancelAndTimeOutEndWhatIsInside(t, b)
}

func TestARealContainerThatWasRemovedIsRebuilt(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	aRemovedContainerIsRebuilt(t, b, engine)
}

func TestCodexWorksInAContainerWithPathsMappedBothWays(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "agents: {codex: {model: gpt-5.5, permissions: full}}\n")
	model := b.Model(testbed.Reply{Run: "id -un > who"}, testbed.Reply{Say: "Wrote /workspaces/api/who, not /workspaces/api2."}, testbed.Reply{Say: "Yes."})
	engine.Devcontainer("api", engine.WithCodex(model)...)
	p := b.Plan("run", inAPI(b, "plan", "  - {agent: codex, prompt: 'Write "+b.Path("api/who")+".'}\n  - {agent: codex, prompt: 'Done?'}\n"))
	equal(t, "the plan", p.State+p.Error+" "+b.Read("api/who"), "complete dev\n")
	equal(t, "the message", p.Steps[0].Message, "Wrote "+b.Path("api/who")+", not /workspaces/api2.")
	requests := model.Requests()
	contains(t, requests[0].Body, "Write /workspaces/api/who.")
	equal(t, "one thread", requests[0].Thread != "" && requests[2].Thread == requests[0].Thread, true)
}

func TestADevcontainerThatIsBrokenSaysWhy(t *testing.T) {
	b := newBed(t)
	engine, _ := onPodman(b, "")
	file := inAPI(b, "plan", logged("a", "true"))
	b.Write("api/.devcontainer/devcontainer.json", "[")
	exits(t, b.Run("run", file), 1, "devcontainer.json")
	b.Write("api/.devcontainer/Dockerfile", "FROM localhost/testbed:1\nRUN echo out of cheese; false\n")
	b.Write("api/.devcontainer/devcontainer.json", `{"build": {"dockerfile": "Dockerfile", "options": ["--network=none"]}}`)
	exits(t, b.Run("run", file), 1, "build", "out of cheese")

	// The CLI would take the container that this leaves for a sound one.
	engine.Devcontainer("api", `"postCreateCommand": "test -e $BED/fixed && echo made > made"`)
	exits(t, b.Run("run", file), 1, "postCreateCommand")
	equal(t, "running containers and starts", fmt.Sprint(len(engine.Running()), starts(b)), "0")
	b.Write("fixed", "")
	b.Must("run", file)
	equal(t, "the command ran again", b.Read("api/made"), "made\n")
}
