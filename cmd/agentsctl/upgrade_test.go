package main

import (
	"path/filepath"
	"testing"
)

func TestANewerRunnerAdoptsARunThatAnOlderOneStarted(t *testing.T) {
	b := newBed(t)
	b.Install("bin")
	server := b.Server()
	b.Configure(quick)
	p := b.Plan("run", planFile(b, logged("a", gate("go")), logged("b", "true")), "--detach")
	step := b.PID("go.pid")
	b.Until("the run is in flight", func() bool { return len(b.Status().Inflight) == 1 })
	server.Kill()

	b.Shell("bin", "echo newer >>agents-runner")
	b.Server()
	b.Until("the newer runner is there too", func() bool {
		runners, _ := filepath.Glob(b.Home + "/local/bin/agents-runner-*[0-9a-f]")
		return len(runners) == 2
	})
	equal(t, "the step is alive", b.Alive(step), true)
	b.Write("go", "")
	finishes(t, b, p.ID)
	equal(t, "starts", starts(b), "a b")
}
