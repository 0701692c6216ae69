//go:build integration

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// BenchmarkFailover times from a signal to the leader until the next step has started, with
// default settings. The baseline is `ssh host true` on a new connection, which a new leader needs too.
func BenchmarkFailover(b *testing.B) {
	b.Run("SIGKILL", func(b *testing.B) {
		benchmarkFailover(b, syscall.SIGKILL, row{measure: "From the leader's SIGKILL to the next step", limit: 2000})
	})
	b.Run("SIGTERM", func(b *testing.B) {
		benchmarkFailover(b, syscall.SIGTERM, row{measure: "From its SIGTERM, which hands over", limit: 300})
	})
}

func benchmarkFailover(b *testing.B, signal syscall.Signal, result row) {
	b.Helper()
	r := newRig(b)
	// The first step ends only once the leader is gone, so that the second is its successor's.
	plan := r.Write("plan.yaml", `terminal: box
steps:
  - run: echo $$ > "$BED/first"; read line < "$BED/gate"
  - run: date +%s%N > "$BED/second"`)
	var failovers, baselines []time.Duration
	for b.Loop() {
		r.Shell(".", "rm -f first second gate; mkfifo gate")
		p := r.Plan("run", plan, "--detach")
		r.PID("first")
		leader, began := r.cluster.Leader(), time.Now()
		leader.Signal(signal)
		r.Until("it no longer leads", func() bool { return leader.Metric("agentsctl_is_leader") != "1" })
		if err := os.WriteFile(r.Path("gate"), []byte("\n"), 0o600); err != nil {
			b.Fatal(err)
		}
		failovers = append(failovers, r.since(began, "second"))
		r.Must("plan", "wait", p.ID)
		leader.Wait()
		leader.Start()
		r.cluster.UntilWhole()
		baselines = append(baselines, timed(func() {
			if err := exec.Command("ssh", append(sshArgs(r.sshd), "true")...).Run(); err != nil {
				b.Fatal(err)
			}
		}))
	}
	result.ours, result.baseline, result.against = millis(failovers), millis(baselines), "new `ssh`"
	report(b, result)
}

// BenchmarkBusyMachine counts elections while plans run beside eight busy loops and a writer
// that keeps syncing.
func BenchmarkBusyMachine(b *testing.B) {
	r := newRig(b)
	plan := r.Write("plan.yaml", "terminal: box\nsteps:\n"+steps("echo $AGENTS_RUN_ID > file", 50))
	for range 8 {
		r.Spawn("sh", "-c", "while :; do :; done")
	}
	r.Spawn("sh", "-c", "while :; do dd if=/dev/zero of=ballast bs=1M count=50 conv=fsync status=none; done")
	term := func() int { return int(r.metric(r.cluster.Leader(), "agentsctl_raft_term")) }
	first := term()
	for b.Loop() {
		r.Must("run", plan)
	}
	report(b, row{measure: fmt.Sprintf("Elections in %.0f s on a busy machine", b.Elapsed().Seconds()), ours: count(term() - first)})
}
