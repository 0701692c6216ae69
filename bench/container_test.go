//go:build integration

package bench

import (
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

const (
	resource          = "local/api"
	stepsPerContainer = 20
	execsPerBaseline  = 3
)

// containerBed has two directories with one configuration: "api" for agentsctl, and "bare" for the CLI alone.
type containerBed struct {
	*testbed.Bed
	podman *testbed.Podman
}

func newContainerBed(b *testing.B) containerBed {
	b.Helper()
	bed := testbed.New(b)
	c := containerBed{bed, bed.Podman()}
	sshd := bed.SSHD("box")
	bed.Server()
	bed.Configure("terminals:\n" + sshd.TerminalAt("box", sshd.Port) + c.podman.Settings())
	c.podman.Devcontainer("api")
	c.podman.Devcontainer("bare")
	c.add()
	c.use() // Connects, uploads the runner, and fills the caches of the CLI and the engine for both sides.
	return c
}

func (c containerBed) add() {
	c.Must("resource", "add", "devcontainer-instance", resource, "--location", c.Path("api"), "--terminal", "box")
}

func (c containerBed) use() { c.Must("resource", "exec", resource, "--", "true") }

// bareUp returns the container's id.
func (c containerBed) bareUp(flags ...string) string {
	return testbed.Decode[struct{ ContainerID string }](c.Bed, c.podman.RunCLI("up", "bare", flags...).Succeed()).ContainerID
}

// BenchmarkActivation times whole commands that make a new container, in turn with a bare
// `devcontainer up` that does. The first use also runs a command there, which counts against it.
func BenchmarkActivation(b *testing.B) {
	b.Run("first-use", func(b *testing.B) {
		c := newContainerBed(b)
		var ours, baselines []time.Duration
		for b.Loop() {
			c.Must("resource", "remove", resource, "--yes")
			if left := c.podman.Containers(); len(left) > 0 {
				b.Fatalf("the next start would not be a fresh one: %v is still there", left)
			}
			var id string
			baselines = append(baselines, timed(func() { id = c.bareUp() }))
			c.podman.Remove(id)
			c.add()
			ours = append(ours, timed(c.use))
		}
		report(b, row{measure: "A container's first use", ours: millis(ours), against: "`devcontainer up`", baseline: millis(baselines)})
	})
	b.Run("rebuild", func(b *testing.B) {
		c := newContainerBed(b)
		id := c.bareUp()
		var ours, baselines []time.Duration
		for b.Loop() {
			c.Must("resource", "stop", resource, "--yes")
			ours = append(ours, timed(func() { c.Must("resource", "rebuild", resource, "--yes") }))
			c.podman.Kill(id)
			baselines = append(baselines, timed(func() { id = c.bareUp("--remove-existing-container") }))
		}
		report(b, row{measure: "`resource rebuild`", ours: millis(ours), against: "`devcontainer up`", baseline: millis(baselines), ratio: 1.1})
	})
}

// BenchmarkContainerStep times the steps of a plan in a running container, in turn with `devcontainer exec true`.
// The clock runs from the end of a first step to the end of the last, which leaves
// out the container's start and stop but nothing that happens between steps.
func BenchmarkContainerStep(b *testing.B) {
	type plan struct {
		Steps []struct {
			EndedAt time.Time `json:"ended_at"`
		} `json:"steps"`
	}
	c := newContainerBed(b)
	file := c.Write("plan.yaml", "container: "+resource+"\nsteps:\n"+strings.Repeat("  - run: \"true\"\n", 1+stepsPerContainer))
	c.bareUp()
	var ours, baselines []time.Duration
	for b.Loop() {
		before := c.podman.Calls("exec")
		steps := testbed.Decode[plan](c.Bed, c.Must("run", file, "--json")).Steps
		if execs := c.podman.Calls("exec") - before; execs < len(steps) {
			b.Fatalf("%d steps entered the container only %d times", len(steps), execs)
		}
		ours = append(ours, steps[stepsPerContainer].EndedAt.Sub(steps[0].EndedAt)/stepsPerContainer)
		c.Until("only the baseline's container is running", func() bool { return len(c.podman.Running()) == 1 })
		baselines = append(baselines, timed(func() {
			for range execsPerBaseline {
				c.podman.RunCLI("exec", "bare", "true").Succeed()
			}
		})/execsPerBaseline)
	}
	report(b, row{measure: "A step in a container", ours: millis(ours), against: "`devcontainer exec`", baseline: millis(baselines), ratio: 0.5})
}
