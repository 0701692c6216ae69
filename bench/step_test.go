//go:build integration

// Package bench measures agentsctl beside a baseline taken in the same run.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m, testbed.Release) }

const stepsPerPlan = 200

// BenchmarkStep times whole `agentsctl run` commands of 200 durable, checkpointed
// steps, in turn with 200 `ssh host true` on a kept connection to the same sshd.
// The command's own start, the sandbox and the printing all count against the steps.
func BenchmarkStep(b *testing.B) {
	b.Run("true", func(b *testing.B) { benchmarkStep(b, "true") })
	b.Run("write", func(b *testing.B) { benchmarkStep(b, "echo $AGENTS_RUN_ID > file") })
}

func benchmarkStep(b *testing.B, script string) {
	b.Helper()
	bed := testbed.New(b)
	sshd := bed.SSHD("box")
	bed.Server()
	bed.Configure("terminals:\n" + sshd.TerminalAt("box", sshd.Port))
	plan := bed.Write("plan.yaml", "terminal: box\nsteps:\n"+strings.Repeat("  - run: "+script+"\n", stepsPerPlan))
	ssh := keptConnection(b, bed, sshd)
	bed.Must("run", plan) // Connects, and uploads the runner.

	var steps, baselines []time.Duration
	for b.Loop() {
		steps = append(steps, timed(func() { bed.Must("run", plan) })/stepsPerPlan)
		baselines = append(baselines, timed(func() {
			for range stepsPerPlan {
				ssh()
			}
		})/stepsPerPlan)
	}
	step, baseline := median(steps), median(baselines)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(step.Seconds()*1000, "ms/step")
	b.ReportMetric(baseline.Seconds()*1000, "ms/ssh")
	b.ReportMetric(float64(step)/float64(baseline), "x-ssh")
}

// BenchmarkStepBesideDownTerminals times steps on one terminal while three others each hold a run: in turn
// with all well, and with one refusing, one hanging and one behind a dead jump host. The tick is 20 times the usual rate.
func BenchmarkStepBesideDownTerminals(b *testing.B) {
	bed := testbed.New(b)
	box, refusing, hanging, relay := bed.SSHD("box"), bed.SSHD("refusing"), bed.SSHD("hanging"), bed.SSHD("relay")
	bed.Server()
	bed.Configure("tick: 250ms\nterminals:\n" + box.TerminalAt("box", box.Port) + refusing.Terminal("refusing") + hanging.Terminal("hanging") + "    link_timeout: 2s\n" +
		relay.TerminalAt("behind", relay.Port) + fmt.Sprintf("    jump: %s@127.0.0.1:%d\n", relay.User, relay.Link.Port))
	for _, name := range []string{"refusing", "hanging", "behind"} {
		bed.Must("run", bed.Write("wait.yaml", "steps: [{run: sleep 1800}]"), "--terminal", name, "--detach")
	}
	plan := bed.Write("plan.yaml", "terminal: box\nsteps:\n"+strings.Repeat("  - run: true\n", stepsPerPlan))
	bed.Must("run", plan)
	measure := func(down int) time.Duration {
		bed.Until("the others are as they should be", func() bool { return len(bed.Status().Down) == down && len(bed.Status().Inflight) == 3 })
		return timed(func() { bed.Must("run", plan) }) / stepsPerPlan
	}
	var well, beside []time.Duration
	for b.Loop() {
		well = append(well, measure(0))
		refusing.Link.Cut()
		hanging.Link.Hang()
		relay.Link.Cut()
		beside = append(beside, measure(3))
		for _, sshd := range []*testbed.SSHD{refusing, hanging, relay} {
			sshd.Link.Heal()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(beside).Seconds()*1000, "ms/step")
	b.ReportMetric(median(well).Seconds()*1000, "ms/step-all-well")
	b.ReportMetric(float64(median(beside))/float64(median(well)), "x-all-well")
}

func sshArgs(sshd *testbed.SSHD) []string {
	return []string{
		"-F", os.DevNull, "-i", sshd.Dir + "/id", "-p", strconv.Itoa(sshd.Port),
		"-o", "BatchMode=yes", "-o", "UserKnownHostsFile=" + sshd.Dir + "/known_hosts", fmt.Sprintf("%s@127.0.0.1", sshd.User),
	}
}

// keptConnection returns a function that runs `true` through a ControlMaster.
func keptConnection(b *testing.B, bed *testbed.Bed, sshd *testbed.SSHD) func() {
	b.Helper()
	args := append([]string{"-S", bed.Path("master")}, sshArgs(sshd)...)
	bed.Spawn("ssh", append([]string{"-M", "-N"}, args...)...)
	bed.UntilExists("master")
	return func() {
		// With the master gone, ssh would quietly make a slow connection of its own.
		cmd := exec.Command("ssh", slices.Concat([]string{"-o", "ProxyCommand=false"}, args, []string{"true"})...)
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
