//go:build integration

package main

import (
	"fmt"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
)

// shopCompose names outright all that Compose lets a file name, and mounts the directory around the checkout.
const shopCompose = `name: shop
services:
  app:
    image: localhost/shop-app
    build: {context: ., tags: [localhost/shop-app:dev]}
    command: sh -c 'trap exit TERM; sleep 86400 & wait'
    network_mode: none
    volumes: ["../..:/workspaces", "data:/data", "/anonymous", "../../../..:/far:ro"]
  db:
    image: localhost/testbed:1
    container_name: shop-db
    env_file: made.env
    command: sh -c 'trap exit TERM; sleep 86400 & wait'
    volumes: ["cache:/cache"]
volumes:
  data: {name: shop-data}
  cache:
networks:
  default: {name: shop-net}
`

func untilHoldings(t *testing.T, b *testbed.Bed, engine *testbed.Podman, want string) {
	t.Helper()
	got := ""
	defer func() { equal(t, "what the engine holds", got, want) }()
	b.Until("the engine holds what it did", func() bool {
		got = engine.Holdings()
		return got == want
	})
}

func TestASandboxHasItsOwnComposeProjectAndLeavesAPersonsAlone(t *testing.T) {
	b := newBed(t)
	engine := b.Podman()
	b.Configure(quick + "terminals:\n  local:\n" + engine.Settings() + engine.WithCompose())
	b.Write("src/shop/.devcontainer/compose.yaml", shopCompose)
	b.Write("src/shop/.devcontainer/Dockerfile", "FROM localhost/testbed:1\nCOPY Dockerfile /\n")
	b.Write("src/shop/.devcontainer/devcontainer.json", `{
	// As the templates have it.
	"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/workspaces/shop", "userEnvProbe": "none",
	"initializeCommand": "echo A=1 >> ${localWorkspaceFolder}/.devcontainer/made.env",
}`)
	theirs := testbed.Decode[struct{ ContainerID string }](b, engine.RunCLI("up", "src/shop").Succeed()).ContainerID
	engine.RunEngine("exec", theirs, "touch", "/data/theirs").Succeed()
	b.Shell("src/shop", "rm .devcontainer/made.env")
	tagged := func() string {
		return engine.RunEngine("image", "inspect", "--format", "{{.Id}}", "localhost/shop-app:dev").Succeed().Stdout
	}
	theirImage := tagged()
	b.Write("src/shop/.devcontainer/Dockerfile", "FROM localhost/testbed:1\nCOPY Dockerfile /changed\n")
	before, checkout := engine.Holdings(), b.Tree("src/shop")
	b.Must("run", planFile(b, logged("another-sandbox", "true")))

	p := b.Plan("run", b.Write("plan.yaml", "source: src/shop\ncontainer: true\nsteps: [{run: 'touch /data/ours; echo $PWD $(ls /workspaces /data) > seen; echo /far/*/*/* > far'}]"))
	equal(t, "the plan", p.State+p.Error, "complete")
	equal(t, "what the step saw", b.Read(p.Sandbox+"/seen"), "/workspaces/shop /data: ours /workspaces: shop\n")
	equal(t, "the image that has the person's tag", tagged(), theirImage)
	equal(t, "the files in a mount from further up", b.Read(p.Sandbox+"/far"), "/far/local/workspaces/"+p.ID+"\n")
	equal(t, "the initializeCommand's file", b.Read(p.Sandbox+"/.devcontainer/made.env"), "A=1\n")
	equal(t, "the person's checkout", b.Tree("src/shop"), checkout)
	untilState(b, "sandbox/"+p.ID, "stopped")
	equal(t, "containers, and running ones", fmt.Sprint(len(engine.Containers()), len(engine.Running())), "4 2")

	b.Must("plan", "delete", p.ID, "--yes")
	untilHoldings(t, b, engine, before)
	equal(t, "the person's volume", engine.RunEngine("exec", theirs, "ls", "/data").Succeed().Stdout, "theirs\n")

	b.Write("src/shop/.devcontainer/compose.yaml", strings.Replace(shopCompose, "../..", b.Path("src"), 1))
	contains(t, b.Plan("run", b.Path("plan.yaml")).Error, "(env)", "is "+b.Path("src/shop"), "by a relative path")

	engine.RunEngine("volume", "create", "--opt", "type=none", "--opt", "o=bind", "--opt", "device="+b.Path("src/shop"), "code").Succeed()
	b.Write("src/shop/.devcontainer/.env", "PROJECT_DIR="+b.Path("src/shop")+"\n")
	for mount, volume := range map[string]string{
		"${PROJECT_DIR}:/code": "cache:",
		"cache:/code":          "cache: {driver_opts: {type: none, o: bind, device: '${PROJECT_DIR}'}}",
		"code:/code":           "code: {external: true}",
	} {
		b.Write("src/shop/.devcontainer/compose.yaml", strings.NewReplacer("cache:/cache", mount, "cache:\n", volume+"\n").Replace(shopCompose))
		contains(t, b.Plan("run", b.Path("plan.yaml")).Error, "(env)", "the service db mounts "+b.Path("src/shop")+" at /code", "nothing was started")
	}
	equal(t, "ups", engine.Ups(), 1)
}

func TestASandboxIsMountedUnderItsRepositorysNameAndTakesItsImagesAndVolumesAlong(t *testing.T) {
	b := newBed(t)
	engine := b.Podman()
	b.Configure(quick + "terminals:\n  local:\n" + engine.Settings())
	b.Write("shop/web/page", "")
	b.Write("shop/.devcontainer/Dockerfile", "FROM localhost/testbed:1\nCOPY Dockerfile /\n")
	b.Write("shop/.devcontainer/devcontainer.json", `{
	"build": {"dockerfile": "Dockerfile"}, "runArgs": ["--network=none", "--name", "shop"],
	"workspaceFolder": "/workspaces/shop/web", "userEnvProbe": "none",
	"mounts": [
		"source=${localWorkspaceFolderBasename}-modules,target=/modules,type=volume",
		{"source": "state-${devcontainerId}", "target": "/state", "type": "volume"},
		"type=bind,source=${localWorkspaceFolder}/..,target=/projects",
		"source=logins,target=/logins,type=volume"
	]
}`)
	engine.Existing("shop")
	b.Must("run", planFile(b, logged("another-sandbox", "true")))
	engine.RunEngine("volume", "create", "logins").Succeed()
	before := engine.Holdings()

	p := b.Plan("run", b.Write("plan.yaml", `source: shop
container: true
steps:
  - run: echo $PWD $(ls) > ../seen; ls /projects > ../projects
  - shell: awk -f
    run: BEGIN { print "from awk" > "../awk" }
  - run: |
      (env -i setsid sh -c 'echo $$ > /state/orphan; exec sleep 4322' &)
      until test -s /state/orphan; do sleep 0.01; done
  - run: |
      if command -v bash || grep -q 4322 "/proc/$(cat /state/orphan)/cmdline"; then exit 9; fi
      sh -c 'exit 3' | cat
      echo checked
`))
	equal(t, "what the steps wrote", b.Read(p.Sandbox+"/seen")+b.Read(p.Sandbox+"/awk"), "/workspaces/shop/web page\nfrom awk\n")
	equal(t, "the directory around the project", b.Read(p.Sandbox+"/projects"), p.ID+"\n")
	contains(t, p.State+" "+p.Error, "errored", "code 3")
	name := "sandbox/" + p.ID
	untilState(b, name, "stopped")

	b.Write(p.Sandbox+"/.devcontainer/Dockerfile", "FROM localhost/testbed:1\nCOPY Dockerfile /again\n")
	b.Must("resource", "rebuild", name, "--yes") // This builds from a copy of the first configuration, under another name.
	b.Must("resource", "stop", name, "--yes")
	b.Must("resource", "rebuild", name, "--yes", "--accept-config")
	equal(t, "a host's path in an argument", b.Must("resource", "exec", name, "--", "cat", p.Sandbox+"/awk").Stdout, "from awk\n")
	b.Must("plan", "delete", p.ID, "--yes")
	untilHoldings(t, b, engine, before)
}

func TestFilesOfAContainersRootBlockNeitherARollbackNorADelete(t *testing.T) {
	b := newBed(t)
	engine, sshd := b.Podman(), b.SSHDFor("box", "sh")
	b.Configure(quick + "terminals:\n" + sshd.Terminal("box") + engine.SettingsForUser())
	b.Write("source/.devcontainer.json", `{"image": "localhost/testbed:1", "runArgs": ["--network=none"], "userEnvProbe": "none"}`)
	b.Shell("source", "chmod -R a+rX .")
	p := b.Plan("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+`
container: true
steps:
  - run: umask 077; mkdir -p out/deep; echo private > out/deep/file
  - run: rm out/deep/file; mkdir -p data/deep; touch data/deep/junk; chown -R dev data; chmod 700 data; false
`))
	equal(t, "the plan", p.State+" "+kinds(b.Checkpoints(p.ID)), "errored pre_execute:-1 step:0 failure:1")
	equal(t, "the sandbox after the undo", fmt.Sprint(b.Read(p.Sandbox+"/out/deep/file"), b.Exists(p.Sandbox+"/data")), "private\nfalse")

	// What a hook or a service writes is seen by no checkpoint, and its container may be gone by the time that it is in the way.
	engine.Remove(untilState(b, "sandbox/"+p.ID, "stopped").ContainerID)
	litter := func() { b.Shell(p.Sandbox, "mkdir -p -m 700 late late/deep; touch late/deep/file") }
	litter()
	b.RollBack(p.ID, "c1")
	equal(t, "the sandbox after a rollback", b.Shell(p.Sandbox, "ls -A"), ".devcontainer.json\n")
	litter()
	b.Must("plan", "delete", p.ID, "--yes")
	equal(t, "the sandbox exists", b.Exists(p.Sandbox), false)

	b.Must("run", b.Write("plan.yaml", "terminal: box\nsource: "+b.Path("source")+
		"\ncheckpoint: false\nsteps: [{run: mkdir out, container: true}, {run: touch out/of-the-host}]"))
}

func TestAContainerThatMountsTheSourceIsNeverStarted(t *testing.T) {
	needsProc(t)
	b, p := onPlane(t)
	engine, sshd := b.FakeEngine(), b.SSHD("other")
	engine.Devcontainer("shop", `"runArgs": ["-v", "`+b.Path("shop/src")+`:/app"]`, `"postCreateCommand": "touch $BED/hook"`)
	terminals := "terminals:\n  local:\n" + engine.Settings() + sshd.Terminal("other") + engine.Settings()
	b.Configure(quick + scriptedAgent + terminals + "projects:\n" + p.project("agent: script", "container: true", "source: "+b.Path("shop")))
	b.Must("project", "setup", "GW")
	b.Server()
	refusal := "the container mounts " + b.Path("shop/src") + " at /app"
	for _, terminal := range []string{"local", "other"} { // To the other, the source is uploaded.
		file := b.Write("plan.yaml", "terminal: "+terminal+"\nsource: shop\ncontainer: true\nsteps: [{run: 'true'}]")
		contains(t, b.Plan("run", file).Error, "(env)", refusal, "${localWorkspaceFolder}")
	}
	p.untilNotices(p.queue("Work"), "where it could change the source", 1)
	equal(t, "hooks and containers", fmt.Sprint(b.Exists("hook"), engine.Containers()), "false []")
}
