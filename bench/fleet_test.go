//go:build integration

package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// BenchmarkFleet keeps 1,000 runs alive on 100 terminals, each with a root and a connection of its own to one sshd.
func BenchmarkFleet(b *testing.B) {
	const terminals, each, tick, ticks = 100, 10, 5 * time.Second, 4
	r := newRig(b)
	config := "terminals:\n"
	for n := range terminals {
		config += r.sshd.Terminal(fmt.Sprint("t", n)) + fmt.Sprintf("    root: ~/t%d\n    concurrency: %d\n", n, each)
	}
	r.Configure(config)
	plan := r.Write("plan.yaml", "steps: [{run: exec sleep 3600}]")
	for n := range terminals * each {
		r.Must("run", plan, "--detach", "--terminal", fmt.Sprint("t", n/each))
	}
	adopted := func() {
		r.Until("every terminal is up, with its runs", func() bool {
			time.Sleep(200 * time.Millisecond) // A status of this size takes the leader's time.
			status := r.Status()
			return len(status.Inflight) == terminals*each && !slices.ContainsFunc(status.Terminals, func(t testbed.Terminal) bool { return t.State != "up" })
		})
	}
	adopted()

	leader := r.cluster.Leader()
	cpu, packets := r.metric(leader, "process_cpu_seconds_total"), r.sshd.Link.Packets()
	idle := timed(func() { time.Sleep(ticks * tick) })
	cpu, packets = r.metric(leader, "process_cpu_seconds_total")-cpu, r.sshd.Link.Packets()-packets
	var shim int64
	shims := r.Descendants("runner-shim")
	if len(shims) != terminals*each {
		b.Fatalf("there are %d shims", len(shims))
	}
	for _, pid := range shims {
		shim = max(shim, r.PrivateMemory(pid))
	}
	report(b,
		row{measure: "100 terminals, 1,000 runs: the idle leader's CPU", ours: figure{100 * cpu / idle.Seconds(), "%"}, limit: 5},
		row{measure: "Its memory", ours: megabytes(int64(r.metric(leader, "process_resident_memory_bytes"))), limit: 250},
		row{measure: "Its packets to a terminal, each tick", ours: figure{float64(packets) / terminals / ticks, " sent"}, limit: 1},
		row{measure: "The largest shim's private memory", ours: megabytes(shim), limit: 5})

	var failovers []time.Duration
	for b.Loop() {
		leader = r.cluster.Leader()
		failovers = append(failovers, timed(func() {
			leader.Kill()
			adopted()
		}))
		leader.Start()
		r.cluster.UntilWhole()
	}
	if alive := len(r.Descendants("sleep 3600")); alive != terminals*each {
		b.Fatalf("%d runs are alive", alive)
	}
	report(b, row{measure: "From its SIGKILL until all are adopted", ours: millis(failovers), limit: 10_000})
}

// BenchmarkSoak runs 20,000 steps, and compares the most that was held in the second half with the first.
func BenchmarkSoak(b *testing.B) { once(b, soak) }

func soak(b *testing.B) {
	b.Helper()
	const plans, length = 20, 1000
	r := newRig(b)
	plan := r.Write("plan.yaml", "terminal: box\nsteps:\n"+steps("true", length))
	leader := r.cluster.Leader()
	gauges := []struct {
		name string
		read func() figure
	}{
		{"the leader's goroutines", func() figure { return count(int(r.metric(leader, "go_goroutines"))) }},
		{"its file descriptors", func() figure { return count(r.Descriptors(leader.ID())) }},
		{"its memory", func() figure { return megabytes(r.PeakMemory(leader.ID())) }},
		{"its raft log", func() figure { return megabytes(int64(len(r.Read(leader.Data() + "/store/raft.db")))) }},
		{"the runner's file descriptors", func() figure { return count(r.Descriptors(r.runner())) }},
		{"its memory", func() figure { return megabytes(r.PeakMemory(r.runner())) }},
	}
	most := make([][2]figure, len(gauges))
	for n := range plans {
		r.Must("run", plan)
		for g, gauge := range gauges {
			if now, half := gauge.read(), &most[g][2*n/plans]; now.value > half.value {
				*half = now
			}
		}
	}
	for g, gauge := range gauges {
		report(b, row{measure: "After 20,000 steps, " + gauge.name, ours: most[g][1], against: "after 10,000", baseline: most[g][0], ratio: 1.2})
	}
}

// BenchmarkFlood follows a run that prints 2 GB, while another plan's steps run on the same terminal.
func BenchmarkFlood(b *testing.B) { once(b, flood) }

func flood(b *testing.B) {
	b.Helper()
	const small, large = 200_000_000, 2_000_000_000
	r := newRig(b, "    concurrency: 2")
	other := r.Write("other.yaml", "terminal: box\nsteps:\n"+steps("true", 20))
	step := func() time.Duration { return timed(func() { r.Must("run", other) }) / 20 }
	// Steps alone raise the leader's memory, until its log and its caches are full.
	r.complete(r.Write("long.yaml", "terminal: box\nsteps:\n"+steps("true", 8000)))
	var quiet, beside []time.Duration
	for range 9 {
		quiet = append(quiet, step())
	}
	follow := func(size int) (leader, runner figure) {
		id := r.Plan("run", r.Write("flood.yaml", "terminal: box\nsteps:\n"+steps(fmt.Sprintf("{ yes %s || true; } | head -c %d", strings.Repeat("y", 99), size), 1)), "--detach").ID
		var printed counter
		logs := exec.CommandContext(b.Context(), r.Program, "logs", id, "-f")
		logs.Env, logs.Stdout = r.Env, &printed
		done := make(chan error, 1)
		go func() { done <- logs.Run() }()
		for beside = nil; len(done) == 0; {
			beside = append(beside, step())
		}
		if err := <-done; err != nil || int(printed) < size {
			b.Fatalf("logs printed %d bytes: %v", printed, err)
		}
		return megabytes(r.PeakMemory(r.cluster.Leader().ID())), megabytes(r.PeakMemory(r.runner()))
	}
	leaderBefore, runnerBefore := follow(small)
	leader, runner := follow(large)
	report(b,
		row{measure: "`logs -f` of 2 GB: the leader's peak memory", ours: leader, against: "of 200 MB", baseline: leaderBefore, ratio: 1.2},
		row{measure: "The runner's", ours: runner, against: "of 200 MB", baseline: runnerBefore, ratio: 1.2},
		row{measure: "A step on that terminal meanwhile", ours: millis(beside), against: "before", baseline: millis(quiet)},
		row{measure: "The slowest of 20 such in a row", ours: millis([]time.Duration{slices.Max(beside)}), against: "before", baseline: millis(quiet)})
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}
