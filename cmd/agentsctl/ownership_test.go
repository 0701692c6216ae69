package main

import (
	"fmt"
	"net/url"
	"path/filepath"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

// personsUp starts a directory's devcontainer as a person would, and as releases without labels did.
func personsUp(b *testbed.Bed, engine *testbed.FakeEngine, dir string) (id string) {
	return testbed.Decode[struct{ ContainerID string }](b, engine.RunCLI("up", dir).Succeed()).ContainerID
}

func TestAPersonsOwnDevcontainerOfTheSameDirectoryIsNeverTouched(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	theirs := personsUp(b, engine, "api")
	p := b.Plan("run", inAPI(b, "plan", logged("a", "true")))
	equal(t, "the plan, and whether it ran in theirs", fmt.Sprint(p.State, p.Steps[0].ContainerID == theirs), "completefalse")
	untilState(b, "local/api", "stopped")
	b.Must("resource", "rebuild", "local/api", "--yes")
	b.Must("resource", "remove", "local/api", "--yes")
	equal(t, "containers, and running ones", fmt.Sprint(engine.Containers(), engine.Running()), fmt.Sprintf("[%s] [%[1]s]", theirs))
}

func TestAnIssueLeavesAPersonsDevcontainerAlone(t *testing.T) {
	needsProc(t)
	b, p := onPlane(t)
	engine := b.FakeEngine()
	addDevcontainer(b, engine, "checkout")
	theirs := personsUp(b, engine, "checkout")
	b.Configure(quick + scriptedAgent + "terminals:\n  local:\n" + engine.Settings() + "projects:\n" + p.project("agent: script", "container: local/checkout"))
	b.Must("project", "setup", "GW")
	b.Server()
	n := p.queue("Work")
	p.answer(n, 1, "[review]")
	p.until(n, "review", testbed.Reviewer)
	untilState(b, "local/checkout", "stopped")
	equal(t, "running containers", fmt.Sprint(engine.Running()), "["+theirs+"]")
}

func TestAContainerWhoseFolderIsNotTheSandboxRunsNothing(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	for name, field := range map[string]string{
		"seen before the start": `"workspaceMount": "type=bind,source=` + b.Path("shop") + `,target=` + b.Path("shop") + `", "postCreateCommand": "touch $BED/hook"`,
		"seen after it":         `"userEnvProbe": "none"`,
	} {
		engine.Devcontainer("shop", `"workspaceFolder": "`+b.Path("shop")+`"`, field)
		p := b.Plan("run", b.Write("plan.yaml", "source: shop\ncontainer: true\nsteps:\n"+logged("a", "true")))
		contains(t, p.Error, "(env)", "and not "+p.Sandbox, "${localWorkspaceFolder}")
		equal(t, name+": starts, hooks and running containers", fmt.Sprintf("%q %t %v", starts(b), b.Exists("hook"), engine.Running()), `"" false []`)
		equal(t, name+": the sandbox", b.Shell(p.Sandbox, "ls -A"), ".devcontainer\n")
	}
}

// asEarlierRelease rewrites a terminal's record of a stopped resource as a release without labels left it.
func asEarlierRelease(t *testing.T, b *testbed.Bed, root, resource, id string) {
	file := filepath.Join(root, "containers", url.PathEscape(resource)+".json")
	var record struct {
		Generation uint64         `json:"generation"`
		Intent     uint64         `json:"intent"`
		Stopped    bool           `json:"stopped"`
		Folder     string         `json:"folder"`
		Container  map[string]any `json:"container"`
	}
	if err := json.Unmarshal([]byte(b.Read(file)), &record); err != nil {
		t.Fatal(err)
	}
	record.Container["container_id"] = id
	text, _ := json.Marshal(record)
	b.Write(file, string(text))
}

func TestAnEarlierReleasesContainerIsUsedAndRemovedOnlyIfItMadeIt(t *testing.T) {
	b, engine := withFakeEngine(t, "")
	theirs := personsUp(b, engine, "api")
	addDevcontainer(b, engine, "web")
	p := b.Plan("run", b.Write("plan.yaml", "source: web\ncontainer: true\nsteps: [{run: 'true'}]"))
	root, sandbox := filepath.Dir(filepath.Dir(p.Sandbox)), "sandbox/"+p.ID
	for _, name := range []string{"local/api", "local/web"} {
		b.Must("resource", "exec", name, "--", "true")
		b.Must("resource", "stop", name, "--yes")
	}
	for name, dir := range map[string]string{"local/api": "api", "local/web": "web", sandbox: p.Sandbox} {
		engine.Remove(untilState(b, name, "stopped").ContainerID)
		earlier := personsUp(b, engine, dir)
		asEarlierRelease(t, b, root, name, earlier)
		b.Must("resource", "exec", name, "--", "true")
		equal(t, name+" has the earlier container", b.Resource(name).ContainerID == earlier, earlier != theirs)
		b.Must("resource", "stop", name, "--yes")
		equal(t, "running after a stop of "+name, fmt.Sprint(engine.Running()), "["+theirs+"]")
		b.Must("resource", "remove", name, "--yes")
	}
	equal(t, "containers", fmt.Sprint(engine.Containers()), "["+theirs+"]")
}

func TestAScriptInAContainerStopsAtItsFirstFailure(t *testing.T) {
	b, _ := withFakeEngine(t, "")
	for _, step := range []string{
		`run: "false\ntouch reached"`, `run: "false | cat\ntouch reached"`, `{run: "true", verify: "false\ntouch reached"}`,
	} {
		equal(t, step, fmt.Sprint(b.Plan("run", inAPI(b, "plan", "  - "+step+"\n")).State, b.Exists("api/reached")), "erroredfalse")
	}
	b.Must("run", inAPI(b, "plan", `  - {shell: sh, run: "false\ncat\ntouch reached"}`+"\n"))
	equal(t, "a shell of the step's choice went on", b.Exists("api/reached"), true)
	b.Must("run", inAPI(b, "plan", "  - {shell: test -f, run: Some programs can read only a real file.}\n"))
}
