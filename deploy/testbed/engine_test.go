package testbed

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheFakeEngineKeepsTheContract(t *testing.T) {
	engineContract(t, func(b *Bed) (Engine, engineTools) { f := b.FakeEngine(); return f, f.engineTools })
}

// engineTest calls an engine as a terminal does: through the gates, with next to no environment.
type engineTest struct {
	*testing.T
	Engine
	bed   *Bed
	tools engineTools
}

type upResult struct {
	Outcome, Message, Description, ContainerID, RemoteUser, RemoteWorkspaceFolder string
	MergedConfiguration                                                           struct{ RemoteEnv map[string]string }
}

func (e engineTest) start(program string, args ...string) *Process {
	return e.bed.Spawn("env", append([]string{"-i", "BED=" + e.bed.Dir, "CALLERS=a b", program}, args...)...)
}

func (e engineTest) engine(args ...string) Result { return e.start(e.tools.EnginePath, args...).Wait() }

func (e engineTest) startUp(flags ...string) *Process {
	return e.start(e.tools.CLIPath, append([]string{"up", "--docker-path", e.tools.EnginePath, "--workspace-folder", e.bed.Path("ws")}, flags...)...)
}

func (e engineTest) up(flags ...string) upResult {
	e.Helper()
	result := e.startUp(flags...).Wait()
	up := Decode[upResult](e.bed, result)
	e.equal("the exit code of "+result.String(), result.Code, map[string]int{"success": 0, "error": 1}[up.Outcome])
	return up
}

func (e engineTest) equal(what string, got, want any) {
	e.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		e.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (e engineTest) fails(result Result, code int, text string) {
	e.Helper()
	if result.Code != code || !strings.Contains(result.Stderr, text) {
		e.Fatalf("want exit %d and %q from %v", code, text, result)
	}
}

func engineContract(t *testing.T, start func(*Bed) (Engine, engineTools)) {
	t.Parallel()
	for name, scenario := range map[string]func(engineTest){
		"up creates, restarts and recreates":          upCreatesRestartsAndRecreates,
		"up says what is wrong":                       upSaysWhatIsWrong,
		"exec carries streams, codes and environment": execCarriesEverything,
		"commands end with the container, not before": commandsEndWithTheContainer,
		"calls can be held and broken":                callsCanBeHeldAndBroken,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := New(t)
			engine, tools := start(b)
			scenario(engineTest{t, engine, b, tools})
		})
	}
}

func upCreatesRestartsAndRecreates(e engineTest) {
	e.Devcontainer("ws", `"postCreateCommand": "echo create >> hooks"`, `"postStartCommand": ["sh", "-c", "echo start >> $BED/ws/hooks"]`,
		`"containerEnv": {"A": "1"}`, `"remoteEnv": {"B": "${containerEnv:A} ${localEnv:CALLERS}"}`, `"remoteEnv": {"C": "${localEnv:UNSET:3}"}`)
	first := e.up("--include-merged-configuration")
	id := first.ContainerID
	e.equal("the user", first.RemoteUser, "dev")
	e.equal("remoteEnv", first.MergedConfiguration.RemoteEnv, "map[B:1 a b C:3]")
	e.equal("running", e.Running(), []string{id})
	e.engine("exec", "--user", "dev", "--workdir", first.RemoteWorkspaceFolder, id, "sh", "-c", "echo exec >> hooks")

	e.engine("stop", id)
	e.equal("running after a stop", e.Running(), "[]")
	for dir, want := range map[string]string{"ws": id + "\n", "w": ""} {
		found := e.engine("ps", "--all", "--quiet", "--no-trunc", "--filter", "label=devcontainer.local_folder="+e.bed.Path(dir))
		e.equal("the containers of "+dir, found.Stdout, want)
	}
	e.equal("the restarted container", e.up().ContainerID, id)
	second := e.up("--remove-existing-container", "--mount-workspace-git-root=false").ContainerID
	e.equal("the old one is kept", slices.Contains(e.Containers(), id), false)
	e.equal("running after recreation", e.Running(), []string{second})
	e.equal("the hooks", strings.Fields(e.bed.Read("ws/hooks")), "[create start exec start create start]")
	e.equal("ups", e.Ups(), 3)
}

func upSaysWhatIsWrong(e engineTest) {
	e.equal("with no configuration", e.up().Message, "Dev container config ("+e.bed.Path("ws/.devcontainer/devcontainer.json")+") not found.")
	e.bed.Write("ws/.devcontainer/devcontainer.json", "{broken")
	e.equal("a broken one lacks an image", strings.Contains(e.up().Message, `is missing one of "image"`), true)
	e.equal("containers", e.Containers(), "[]")

	e.Devcontainer("ws", `"postCreateCommand": "exit 7"`)
	failed := e.up()
	e.equal("the message", failed.Message, "Command failed: /bin/sh -c exit 7")
	e.equal("the description", failed.Description, "postCreateCommand from devcontainer.json failed.")
	e.equal("left running", e.Running(), []string{failed.ContainerID})
	e.equal("the next up", e.up().Outcome, "success")
}

func execCarriesEverything(e engineTest) {
	e.Existing("old")
	const script = `cat; echo "$CALLERS,$GIVEN"; echo complaint >&2; exit 3`
	result := e.start("/bin/sh", "-c", `echo input | "$@"`, "sh",
		e.tools.EnginePath, "exec", "--interactive", "--env", "CALLERS", "--env", "GIVEN=c", "old", "sh", "-c", script).Wait()
	e.fails(result, 3, "complaint")
	e.equal("stdout", result.Stdout, "input\na b,c\n")
	e.equal("what was not passed on", e.engine("exec", "old", "sh", "-c", `echo "$CALLERS,$PWD"`).Stdout, ",/\n")
	e.fails(e.engine("exec", "old", "no-such-program"), 127, "executable file not found")

	inspect := []string{"inspect", "--type", "container", "--", "old"}
	inspected := func() any {
		return Decode[[]struct {
			ID     string
			State  struct{ Status string }
			Config struct{ Image, User, WorkingDir string }
			Mounts []struct{ Type, Source, Destination string }
		}](e.bed, e.engine(inspect...))[0]
	}
	rest := fmt.Sprintf("{%s  /} [{bind %s %[2]s}]}", image, e.bed.Dir)
	id := e.Containers()[0]
	e.equal("inspected", inspected(), "{"+id+" {running} "+rest)
	e.fails(e.engine("rm", "old"), 2, "it is running")
	e.Kill(id)
	e.equal("inspected once stopped", inspected(), "{"+id+" {exited} "+rest)
	e.fails(e.engine("exec", "old", "true"), 255, "running containers")
	e.Remove(id)
	e.fails(e.engine(inspect...), 125, "no such container")
	e.fails(e.engine("stop", id), 125, "no such container")
	e.equal("a forced rm of nothing", e.engine("rm", "-f", "-v", id).Code, 0)
}

func commandsEndWithTheContainer(e engineTest) {
	sleepers := func(container string) []int { return e.bed.Descendants("sleep 600 " + container + " ") }
	sleep := func(container string) *Process {
		e.Existing("c" + container)
		client := e.start(e.tools.EnginePath, "exec", "c"+container, "sh", "-c", `setsid sleep 600 "$0" & sleep 600 "$0"; exit`, container)
		e.bed.Until("both sleep", func() bool { return len(sleepers(container)) == 2 })
		return client
	}
	attached, abandoned := sleep("1"), sleep("2")
	abandoned.Kill()
	e.bed.Until("no part of the client is left", func() bool { return len(e.bed.Descendants("exec c2")) == 0 })

	e.Kill("c1")
	e.equal("the exit code", attached.Wait().Code, 137)
	e.equal("left in the stopped one", len(sleepers("1")), 0)
	e.equal("left in the other, with no client", len(sleepers("2")), 2)
	e.Remove("c2")
	e.equal("left in the removed one", len(sleepers("2")), 0)
}

func callsCanBeHeldAndBroken(e engineTest) {
	e.Devcontainer("ws")
	fix := e.Break("ps")
	e.equal("up with a broken engine", e.up().Outcome, "error")
	fix()

	hold := e.Hold("up")
	up := e.startUp()
	hold.Reached()
	e.equal("containers while up is held", e.Containers(), "[]")
	hold.Release()
	id := Decode[upResult](e.bed, up.Succeed()).ContainerID

	fix = e.Break("stop")
	e.fails(e.engine("stop", id), 125, "engine trouble")
	e.equal("running after a broken stop", e.Running(), []string{id})
	fix()
	e.engine("stop", id)
	e.equal("running after a fixed stop", e.Running(), "[]")
}
