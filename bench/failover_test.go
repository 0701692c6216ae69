//go:build integration

package bench

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

func clusterWithTerminal(b *testing.B) (*testbed.Bed, *testbed.Cluster, *testbed.SSHD) {
	b.Helper()
	bed := testbed.New(b)
	cluster, sshd := bed.InitCluster("cluster").Start(), bed.SSHD("box")
	bed.Configure("terminals:\n" + sshd.TerminalAt("box", sshd.Port))
	return bed, cluster, sshd
}

// BenchmarkFailover times from a signal to the leader until the next step has started, with
// default settings. The baseline is `ssh host true` on a new connection, which a new leader needs too.
func BenchmarkFailover(b *testing.B) {
	b.Run("SIGKILL", func(b *testing.B) { benchmarkFailover(b, syscall.SIGKILL) })
	b.Run("SIGTERM", func(b *testing.B) { benchmarkFailover(b, syscall.SIGTERM) })
}

func benchmarkFailover(b *testing.B, signal syscall.Signal) {
	b.Helper()
	bed, cluster, sshd := clusterWithTerminal(b)
	// The first step ends only once the leader is gone, so that the second is its successor's.
	plan := bed.Write("plan.yaml", `terminal: box
steps:
  - run: echo $$ > "$BED/first"; read line < "$BED/gate"
  - run: date +%s%N > "$BED/second"`)
	var failovers, baselines []time.Duration
	for b.Loop() {
		bed.Shell(".", "rm -f first second gate; mkfifo gate")
		p := bed.Plan("run", plan, "--detach")
		bed.PID("first")
		leader, began := cluster.Leader(), time.Now()
		leader.Signal(signal)
		bed.Until("it no longer leads", func() bool { return leader.Metric("agentsctl_is_leader") != "1" })
		if err := os.WriteFile(bed.Path("gate"), []byte("\n"), 0o600); err != nil {
			b.Fatal(err)
		}
		failovers = append(failovers, time.Unix(0, int64(bed.PID("second"))).Sub(began))
		bed.Must("plan", "wait", p.ID)
		leader.Wait()
		leader.Start()
		cluster.UntilWhole()
		baselines = append(baselines, timed(func() {
			if err := exec.Command("ssh", append(sshArgs(sshd), "true")...).Run(); err != nil {
				b.Fatal(err)
			}
		}))
	}
	failover, baseline := median(failovers), median(baselines)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(failover.Seconds()*1000, "ms/failover")
	b.ReportMetric(baseline.Seconds()*1000, "ms/ssh")
	b.ReportMetric(float64(failover)/float64(baseline), "x-ssh")
}

// BenchmarkBusyMachine counts elections while plans run beside eight busy loops and a writer
// that keeps syncing.
func BenchmarkBusyMachine(b *testing.B) {
	bed, cluster, _ := clusterWithTerminal(b)
	plan := bed.Write("plan.yaml", "terminal: box\nsteps:\n"+strings.Repeat("  - run: echo $AGENTS_RUN_ID > file\n", 50))
	for range 8 {
		bed.Spawn("sh", "-c", "while :; do :; done")
	}
	bed.Spawn("sh", "-c", "while :; do dd if=/dev/zero of=ballast bs=1M count=50 conv=fsync status=none; done")
	term := func() int {
		n, err := strconv.Atoi(cluster.Leader().Metric("agentsctl_raft_term"))
		if err != nil {
			b.Fatal(err)
		}
		return n
	}
	first := term()
	for b.Loop() {
		bed.Must("run", plan)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds(), "seconds")
	b.ReportMetric(float64(term()-first), "elections")
}
