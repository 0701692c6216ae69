package runner_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

// Before Hello a runner has no root, so any other call follows a nil pointer.
func TestARealPanicFailsItsCallAndTheRunnerLivesOn(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, runner.ServeArg)
	to, err := cmd.StdinPipe()
	must(t, err)
	from, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	root := t.TempDir()
	defer func() { _, _ = to.Close(), cmd.Wait() }()
	client, err := runner.NewClient(t.Context(), from, to)
	must(t, err)

	got := fault.From(errorOf(client.Survey(t.Context(), runner.Survey{})))
	if got == nil || got.Code != fault.Failed || got.Reason != runner.Crashed ||
		!strings.Contains(got.Message, "nil pointer") || !strings.Contains(got.Message, "(root.go:") {
		t.Fatalf("got %#v", got)
	}
	must(t, errorOf(client.Hello(t.Context(), runner.Hello{Root: root, Cluster: "ours", Epoch: epoch})))
	must(t, errorOf(client.Survey(t.Context(), runner.Survey{})))
}
