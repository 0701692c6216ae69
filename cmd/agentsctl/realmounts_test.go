//go:build integration && release

package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

const (
	withoutNetwork = `"runArgs": ["--network=none"], "userEnvProbe": "none"`
	withCompose    = `"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/w", "userEnvProbe": "none"`
	appCompose     = `services:
  app:
    image: %s
    command: sh -c 'trap exit TERM; sleep 86400 & wait'
    network_mode: none
    env_file: app.env
    volumes: ["..:/w", %s]
`
)

// withShop has the real engine and Compose on local, and a plan whose source is shop.
func withShop(t *testing.T, steps string) (b *testbed.Bed, engine *testbed.Podman, plan string) {
	b = newBed(t)
	engine = b.Podman()
	b.Configure(quick + "terminals:\n  local:\n" + engine.Settings() + engine.WithCompose())
	b.Write("shop/.devcontainer/app.env", "A=1\n")
	return b, engine, b.Write("plan.yaml", "source: shop\ncontainer: true\nsteps:\n"+steps)
}

// labelImage makes localhost/labelled, whose metadata has these fields.
func labelImage(b *testbed.Bed, engine *testbed.Podman, fields string) {
	b.Write("image/Dockerfile", "FROM localhost/testbed:1\n")
	engine.RunEngine("build", "--tag", "localhost/labelled", "--label", "devcontainer.metadata=[{"+fields+"}]", b.Path("image")).Succeed()
}

// writeFeature makes the Feature ./tool, which has these fields.
func writeFeature(b *testbed.Bed, fields string) {
	b.Write("shop/.devcontainer/tool/devcontainer-feature.json", `{"id": "tool", "version": "1.0.0", `+fields+"}")
	b.Write("shop/.devcontainer/tool/install.sh", "#!/bin/sh\n")
}

func TestAMountOfTheSourceThatAnImageOrAFeatureBringsStartsNothing(t *testing.T) {
	b, engine, plan := withShop(t, "  - run: touch /code/step\n")
	brought := fmt.Sprintf(`"mounts": [{"type": "bind", "source": %q, "target": "/code"}], `, b.Path("shop")) +
		`"entrypoint": "touch /code/entrypoint", "onCreateCommand": "touch /code/created", "postStartCommand": "touch /code/started"`
	labelImage(b, engine, brought)
	writeFeature(b, brought)
	b.Write("shop/.devcontainer/Dockerfile", "FROM localhost/labelled\n")
	b.Write("shop/.devcontainer/compose.yaml", fmt.Sprintf(appCompose, "localhost/labelled", ""))
	for name, fields := range map[string]string{
		"an image":            `"image": "localhost/labelled", ` + withoutNetwork,
		"a Feature":           `"image": "localhost/testbed:1", "features": {"./tool": {}}, ` + withoutNetwork,
		"a service's image":   withCompose,
		"a Dockerfile's base": `"initializeCommand": "cp .devcontainer/Dockerfile .devcontainer/made", "build": {"dockerfile": "made"}, ` + withoutNetwork,
	} {
		b.Write("shop/.devcontainer/devcontainer.json", "{"+fields+"}")
		checkout := b.Tree("shop")
		p := b.Plan("run", plan)
		equal(t, "the checkout, with "+name, b.Tree("shop"), checkout)
		contains(t, p.Error, "(env)", "mounts "+b.Path("shop")+" at /code", "nothing was started")
	}
	equal(t, "containers", len(engine.Containers()), 0)

	b.Write("shop/.devcontainer/devcontainer.json", `{"image": "localhost/labelled", "mounts": ["type=bind,source=${localWorkspaceFolder},target=/code"], `+withoutNetwork+"}")
	checkout := b.Tree("shop")
	p := b.Plan("run", plan)
	equal(t, "with the mount replaced", p.State+p.Error+" "+b.Shell(p.Sandbox, "echo *"), "complete created entrypoint started step\n")
	equal(t, "the checkout", b.Tree("shop"), checkout)
}

func TestNoHookRunsInAContainerThatFailsItsChecksOnceItIsUp(t *testing.T) {
	b, engine, plan := withShop(t, "  - run: 'true'\n")
	// This engine adds a mount that no configuration shows, as one does that has default mounts.
	adding := b.Write("adding-podman", fmt.Sprintf("#!/bin/sh\n[ $1 = run ] && shift && set -- run -v \"$(cat %q):/code\" \"$@\"\nexec %q \"$@\"\n", b.Path("added"), engine.EnginePath))
	b.Configure(quick + "terminals:\n  local:\n" + strings.Replace(engine.Settings(), engine.EnginePath, adding, 1))
	for _, tc := range []struct{ added, fields, want string }{
		{"shop", "", "before any hook or step"},
		{"elsewhere", `"workspaceFolder": "/code", `, "no hook or step was run"},
	} {
		b.Write("added", b.Mkdir(tc.added))
		b.Write("shop/.devcontainer/devcontainer.json", `{"image": "localhost/testbed:1", "onCreateCommand": "touch /code/created", `+tc.fields+withoutNetwork+"}")
		p := b.Plan("run", plan)
		equal(t, "a hook wrote in "+tc.added, b.Exists(tc.added+"/created"), false)
		contains(t, p.Error, "(env)", tc.want)
		equal(t, "running containers", len(engine.Running()), 0)
	}
}

func TestHooksRunInOrderAndWhenTheyAreDue(t *testing.T) {
	for name, fields := range map[string]string{
		"an image": `"image": "localhost/labelled", "runArgs": ["--network=none"], "workspaceFolder": "/workspaces/shop"`,
		"Compose":  `"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/w"`,
	} {
		t.Run(name, func(t *testing.T) {
			b, engine, plan := withShop(t, "  - run: echo step $TOOL >> hooks\n")
			labelImage(b, engine, `"onCreateCommand": "echo image >> hooks"`)
			writeFeature(b, `"onCreateCommand": "echo feature >> hooks"`)
			b.Write("shop/.devcontainer/compose.yaml", fmt.Sprintf(appCompose, "localhost/labelled", ""))
			b.Write("shop/.devcontainer/devcontainer.json", `{`+fields+`, "features": {"./tool": {}},
	"remoteEnv": {"WORD": "content"}, "waitFor": "onCreateCommand", "initializeCommand": "echo initialize >> hooks",
	"updateContentCommand": "echo \"$WORD\" >> hooks", "postCreateCommand": "echo create >> hooks; echo export TOOL=set >> ~/.profile",
	"postStartCommand": "echo start >> hooks", "postAttachCommand": "echo attach >> hooks"}`)
			p := b.Plan("run", plan)
			equal(t, "the plan", p.State+p.Error, "complete")
			untilState(b, "sandbox/"+p.ID, "stopped")
			b.Must("resource", "exec", "sandbox/"+p.ID, "--", "true")
			equal(t, "what ran in two starts", strings.Join(strings.Fields(b.Read(p.Sandbox+"/hooks")), " "),
				"initialize image feature content create start attach step set initialize start attach")
		})
	}
}

func TestAMountFromAboveTheSandboxShowsNoOtherWhoeverAsksForIt(t *testing.T) {
	b, engine, plan := withShop(t, "  - run: echo /projects/* /far/*/*/* > seen; ls /named > named\n")
	// Compose has had these flags for only a part of its releases.
	b.Shell("podman/bin", `sed -i '1a case $* in *--no-*-resolution*) echo unknown flag >&2; exit 1 ;; esac' docker-compose`)
	b.Must("run", b.Write("another-sandbox.yaml", "steps: [{run: 'true'}]"))
	labelImage(b, engine, `"mounts": ["type=bind,source=${localWorkspaceFolder}/..,target=/projects"]`)
	b.Write("shop/.devcontainer/compose.yaml", fmt.Sprintf(appCompose, "localhost/labelled", `"../../../..:/far:ro", "`+b.Dir+`:/named:ro"`))
	b.Write("shop/.devcontainer/devcontainer.json", "{"+withCompose+"}")
	p := b.Plan("run", plan)
	equal(t, "what the service saw", p.Error+b.Read(p.Sandbox+"/seen"), "/projects/"+p.ID+" /far/local/workspaces/"+p.ID+"\n")
	contains(t, b.Read(p.Sandbox+"/named"), "shop")

	b.Write("shop/.devcontainer/devcontainer.json", `{"image": "localhost/labelled", `+withoutNetwork+"}")
	p = b.Plan("run", b.Write(plan, "source: shop\ncontainer: true\nsteps: [{run: 'echo /projects/* > seen'}]"))
	equal(t, "what the container saw", p.Error+b.Read(p.Sandbox+"/seen"), "/projects/"+p.ID+"\n")
}

func TestAStartThatEndsBeforeItsHooksIsNotTakenForAFinishedOne(t *testing.T) {
	b, engine, plan := withShop(t, "  - run: echo step >> hooks\n")
	b.Write("shop/.devcontainer/devcontainer.json", `{"image": "localhost/testbed:1", "postCreateCommand": "echo create >> hooks", `+withoutNetwork+"}")
	fix := engine.Break("run-user-commands")
	p := b.Plan("run", plan)
	contains(t, p.Error, "(env)", "engine trouble")
	equal(t, "running containers", len(engine.Running()), 0)
	fix()
	p = b.Plan("plan", "resume", p.ID)
	equal(t, "what ran", p.State+" "+b.Read(p.Sandbox+"/hooks"), "complete create\nstep\n")
}
