//go:build integration

package runner_test

import (
	"slices"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/transport/runner"
)

func podmanDock(t *testing.T, fields ...string) (*dock, *testbed.Podman) {
	t.Parallel()
	b := testbed.New(t)
	podman := b.Podman()
	podman.Devcontainer("app", fields...)
	return newDock(t, b, podman, podman.EnginePath, podman.CLIPath), podman
}

func TestRunsInARealContainer(t *testing.T) {
	d, _ := podmanDock(t)
	d.up()
	checkRuns(d)
	checkEndings(d)
	checkExisting(d)
}

func TestACommandGetsWhatDevcontainerExecGives(t *testing.T) {
	d, podman := podmanDock(t,
		`"containerEnv": {"OF_THE_CONTAINER": "a b"}`,
		`"remoteEnv": {"PATH": "${containerEnv:PATH}:/more", "LOCAL": "${localEnv:BED}", "HERE": "${containerWorkspaceFolder}"}`,
		`"postCreateCommand": "echo 'echo hello; export OF_THE_PROFILE=yes' >~/.profile"`)
	d.up()
	argv := []string{"sh", "-c", "id; pwd; env | grep -v -e ^AGENTS_RUN_MARK= -e ^SHLVL= | sort"}
	ours, theirs := string(d.exec(runner.Exec{Request: "env", Argv: argv, Timeout: patience}).Stdout), podman.RunCLI("exec", "app", argv...).Succeed().Stdout
	if ours != theirs || !strings.Contains(ours, "OF_THE_PROFILE=yes") {
		t.Errorf("got\n%s\nwant\n%s", ours, theirs)
	}

	execs, inspects := podman.Calls("exec"), podman.Calls("inspect")
	d.finish(d.step("true"))
	execs, inspects = podman.Calls("exec")-execs, podman.Calls("inspect")-inspects
	if execs != 1 || inspects != 1 {
		t.Errorf("a step took %d execs and %d inspects", execs, inspects)
	}
}

func TestARealHookThatFailsIsExplainedAndRunAgain(t *testing.T) {
	d, podman := podmanDock(t, `"remoteEnv": {"A": "remote-secret"}`, `"containerEnv": {"B": "container-secret"}`,
		`"postCreateCommand": "echo trying $A $B; test -e fixed && touch created"`)
	d.bed.Spawn("git", "init", "-q", d.bed.Dir).Succeed()
	d.named.Sandbox = true
	_, err := d.StartContainer(d.ctx, starting(d.next()))
	if err == nil || len(podman.Running()) > 0 {
		t.Fatalf("got %v, with %v running", err, podman.Running())
	}
	says := func(text string) bool { return strings.Contains(err.Error(), text) }
	if !says("postCreateCommand") || !says("trying *** ***") || slices.ContainsFunc([]string{"-secret", ".js:"}, says) {
		t.Errorf("got %v", err)
	}
	t.Log(err)
	d.bed.Write("app/fixed", "")
	if started := d.up(); !d.bed.Exists("app/created") || started.Folder != "/workspaces/app" {
		t.Errorf("got %+v, want a new container that has only the sandbox", started)
	}
}
