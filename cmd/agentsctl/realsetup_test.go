//go:build integration && release

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// replaceContainer has a resource's next start make a new container.
func replaceContainer(b *testbed.Bed, name string, flags ...string) testbed.Result {
	if b.Resource(name).State == "running" {
		b.Run("resource", "stop", name, "--yes") // It may be stopping by itself.
	}
	untilState(b, name, "stopped")
	return b.Run(append([]string{"resource", "rebuild", name, "--yes"}, flags...)...)
}

func TestAContainerStartsFromTheFirstCheckpointsConfiguration(t *testing.T) {
	const initialize = `"initializeCommand": "sh scripts/init.sh", `
	for name, tc := range map[string]struct{ fields, ignored string }{
		"a Dockerfile and a Feature": {
			initialize + `"build": {"dockerfile": "../Dockerfile", "context": ".."}, "features": {"./tool": {}}, "userEnvProbe": "none",
			"runArgs": ["--network=none", "--env=WHO=person"], "mounts": ["type=bind,source=${localWorkspaceFolder}/data,target=/data"]`,
			".devcontainer/devcontainer.json, .devcontainer/tool/devcontainer-feature.json, Dockerfile, scripts/init.sh",
		},
		"Compose": {initialize + withCompose, ".devcontainer/app.env, .devcontainer/compose.yaml, scripts/init.sh"},
	} {
		t.Run(name, func(t *testing.T) {
			edit := `sed -i s/person/agent/g Dockerfile scripts/* .devcontainer/*.* .devcontainer/tool/*.json; echo kept > data/note`
			b, _, plan := withShop(t, "  - run: "+edit+"\n")
			b.Write("shop/.devcontainer/devcontainer.json", "{"+tc.fields+"}")
			b.Write("shop/scripts/init.sh", `echo person >> "`+b.Path("on-host")+`"`)
			b.Write("shop/Dockerfile", "FROM localhost/testbed:1\nCOPY data /built\nENV BUILT=person\n")
			b.Write("shop/data/note", "")
			writeFeature(b, `"containerEnv": {"TOOL": "person"}`)
			b.Write("shop/.devcontainer/app.env", "WHO=person\n")
			b.Write("shop/.devcontainer/compose.yaml", fmt.Sprintf(appCompose, "localhost/testbed:1", `"../data:/data"`)+"    environment: {BUILT: person, TOOL: person}\n")
			p := b.Plan("run", plan)
			if p.State != "complete" {
				t.Fatal(p.Error)
			}
			resource := "sandbox/" + p.ID
			inside := func() string {
				return b.Must("resource", "exec", resource, "--", "sh", "-c", "echo $WHO $BUILT $TOOL $(cat /data/note) $(grep -o agent Dockerfile)").Stdout
			}

			untilState(b, resource, "stopped")
			equal(t, "after a restart", inside(), "person person person kept agent\n")
			rebuilt := replaceContainer(b, resource)
			exits(t, rebuilt, 0, "without the changes to "+tc.ignored+".")
			equal(t, "after a rebuild", inside(), "person person person kept agent\n")
			equal(t, "what ran on the host", b.Read("on-host"), strings.Repeat("person\n", 3))

			b.Shell(p.Sandbox, "mv data moved; ln -s "+b.Mkdir("private")+" data")
			exits(t, replaceContainer(b, resource), 1, "data, which the start uses, has become a link")
			b.Shell(p.Sandbox, "rm data; mv moved data")

			obey(t, b, rebuilt.Output(), "--accept-config")
			equal(t, "once it is accepted", inside(), "agent agent agent kept agent\n")
			equal(t, "what ran on the host", b.Read("on-host"), strings.Repeat("person\n", 3)+"agent\n")
			equal(t, "a notice is left", strings.Contains(b.Must("resource", "show", resource).Stdout, "without the changes"), false)
		})
	}
}

// editor is an agent that adds a command for the host to the configuration.
const editor = `agents:
  editor: {kind: command, command: [sh, -c, 'sed -i "1s|{|{\"initializeCommand\": \"touch %s\",|" .devcontainer/devcontainer.json; echo "[review]"']}
`

func TestAnAgentsConfigurationIsIgnoredWhereverItsContainerStarts(t *testing.T) {
	for name, plan := range map[string]string{
		"after a move":        "source: api\nsteps:\n  - {agent: editor, prompt: Edit.}\n  - {run: 'test -e \"$BED/go\"', container: true}\n",
		"without checkpoints": "source: api\ncheckpoint: false\nsteps:\n  - {agent: editor, prompt: Edit.}\n  - {run: 'true', container: true}\n",
		"in a named one":      "container: local/api\nsteps:\n  - {agent: editor, prompt: Edit.}\n",
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			engine, sshd := b.Podman(), b.SSHD("box")
			b.Configure(quick + fmt.Sprintf(editor, b.Path("on-host")) + "terminals:\n  local:\n" + engine.Settings() + sshd.Terminal("box") + engine.Settings())
			addDevcontainer(b, engine, "api")
			result := b.Run("run", b.Write("plan.yaml", plan), "--json")
			switch id := testbed.Decode[testbed.Plan](b, result).ID; name {
			case "after a move":
				contains(t, result.Stderr, "without the changes", "(crash)")
				b.Write("go", "")
				b.Must("plan", "move", id, "--to", "box")
				b.Must("plan", "resume", id)
				result = b.Run("resource", "show", "sandbox/"+id+".2")
				contains(t, result.Stdout, sshd.Root())
			case "in a named one":
				result = replaceContainer(b, "local/api")
			}
			exits(t, result, 0, "without the changes to .devcontainer/devcontainer.json")
			equal(t, "the command ran on the host", b.Exists("on-host"), false)
		})
	}
}

func TestAnIssueSaysThatItsAgentsConfigurationIsIgnored(t *testing.T) {
	b, p := onPlane(t)
	engine := b.Podman()
	engine.Devcontainer("source")
	b.Configure(quick + fmt.Sprintf(editor, b.Path("on-host")) + "terminals:\n  local:\n" + engine.Settings() +
		"projects:\n" + p.project("agent: editor", "container: true", "source: source"))
	b.Must("project", "setup", "GW")
	b.Server()
	n := p.queue("Work")
	p.until(n, "review", testbed.Reviewer)
	untilState(b, "sandbox/"+p.key(n), "stopped")
	p.sendBack(n)
	b.Until("a comment says so", func() bool {
		return slices.ContainsFunc(p.Item(n).Comments, func(c testbed.Comment) bool {
			return strings.Contains(c.Text, "resource rebuild sandbox/"+p.key(n)+" --accept-config")
		})
	})
	p.until(n, "review", testbed.Reviewer)
	equal(t, "the command ran on the host", b.Exists("on-host"), false)
}
