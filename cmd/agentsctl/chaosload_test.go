//go:build integration

package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

const (
	concurrency  = 2
	stepsPerPlan = 12
	// drivers outnumber the slots, so that there is always a queue.
	drivers = 6
)

// load keeps a cluster busy with mirrored plans, with issues, with rollbacks and applies, and with reads and writes of one setting.
type load struct {
	*testbed.Cluster
	bed       *testbed.Bed
	terminals []*testbed.SSHD
	config    string
	// cramped is the root of a third terminal, for the faults that would make the load's own steps fail.
	cramped *testbed.Disk
	board   board
	issues  []int

	mu sync.Mutex
	// acknowledged are the plans that the cluster said it had started.
	acknowledged []string
	history      []porcupine.Operation
	// applied counts the plans that were rolled back and applied, and misapplied says what went wrong with any.
	applied    int
	misapplied []string
}

func newLoad(b *testbed.Bed) *load {
	l := &load{Cluster: b.InitCluster("cluster").Wire(), bed: b, config: "tick: 200ms\nterminals:\n"}
	for _, n := range l.Nodes {
		n.Set("snapshot_every: 100")
		n.OnDisk("size=384m")
	}
	for _, name := range []string{"box0", "box1"} {
		sshd := b.SSHD(name)
		l.terminals, l.config = append(l.terminals, sshd), l.config+sshd.Terminal(name)+fmt.Sprintf("    concurrency: %d\n    link_timeout: 2s\n", concurrency)
	}
	l.cramped = b.Disk("cramped", "size=48m,nr_inodes=2000")
	l.config += l.cramped.SSHD("box2").Terminal("cramped") + "    min_free_disk: 1MB\n    root: " + l.cramped.Dir + "/root\n"
	l.board = newBoard(b, "GW", b.Plane())
	l.config += issueAgent + "projects:\n" + strings.Replace(l.board.project("agent: script, terminal: box1"), "poll: 50ms", "poll: 1s", 1)
	l.Start()
	b.Configure(l.configWith(1))
	b.Must("project", "setup", l.board.name)
	const step = `  - run: echo start $AGENTS_PLAN_ID $AGENTS_STEP >> ~/log; echo $AGENTS_STEP >> file; sleep 0.1; echo end $AGENTS_PLAN_ID $AGENTS_STEP >> ~/log` + "\n"
	b.Write("load.yaml", "steps:\n"+strings.Repeat(step, stepsPerPlan))
	b.Write("mirrored.yaml", "mirror: [box0, box1]\n"+b.Read("load.yaml"))
	return l
}

func (l *load) configWith(value int) string {
	return fmt.Sprintf("%sruns: {usage_limit_wait: %dns, retry_after: [10ms]}\n", l.config, value)
}

// command is for the load's own goroutines, to which a failure is no surprise.
func (l *load) command(env []string, args ...string) ([]byte, error) {
	limit, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(limit, l.bed.Program, append(args, "--json")...)
	cmd.Dir, cmd.Env = l.bed.Dir, env
	return cmd.Output()
}

// start returns a function that waits for the load to end, which it does with ctx.
func (l *load) start(ctx context.Context) (wait func()) {
	var all sync.WaitGroup
	env := slices.Clone(l.bed.Env)
	files := [drivers / 2]string{"mirrored.yaml", "load.yaml", "load.yaml"}
	for i := range drivers {
		all.Go(func() { l.drivePlans(ctx, env, files[i/2], fmt.Sprint("box", i%2)) })
	}
	all.Go(func() { l.rollBackAndApply(ctx, env) })
	for i, n := range l.Nodes {
		only := append(slices.Clone(env), "AGENTSCTL_CONTEXT="+n.Context())
		all.Go(func() { l.readAndWrite(ctx, only, i) })
	}
	return all.Wait
}

func (l *load) drivePlans(ctx context.Context, env []string, file, terminal string) {
	for ctx.Err() == nil {
		var p testbed.Plan
		if out, err := l.command(env, "run", file, "--terminal", terminal, "--detach"); err == nil && json.Unmarshal(out, &p) == nil {
			l.mu.Lock()
			l.acknowledged = append(l.acknowledged, p.ID)
			l.mu.Unlock()
			_, _ = l.command(env, "plan", "wait", p.ID)
		}
	}
}

// access is a write of a value or, with 0, a read.
type access int

// readAndWrite goes through one node, whatever becomes of that.
func (l *load) readAndWrite(ctx context.Context, env []string, client int) {
	file := l.bed.Path(fmt.Sprint("config", client, ".yaml"))
	for n, pace := 1, time.Tick(100*time.Millisecond); ctx.Err() == nil; n++ {
		write, args := access(0), []string{"config", "show"}
		if n%3 == 0 {
			write, args = access(10*n+client), []string{"config", "apply", "-f", file}
			if os.WriteFile(file, []byte(l.configWith(int(write))), 0o600) != nil {
				return
			}
		}
		<-pace
		op := porcupine.Operation{ClientId: client, Input: write, Call: l.now()}
		out, err := l.command(env, args...)
		var shown struct {
			Runs struct {
				Value string `json:"usage_limit_wait"`
			} `json:"runs"`
		}
		_ = json.Unmarshal(out, &shown) // A read of nothing is one that no write explains.
		value, _ := time.ParseDuration(shown.Runs.Value)
		op.Output, op.Return = access(value), l.now()
		if err != nil {
			op.Return = math.MaxInt64 // It may yet take effect.
		}
		if err == nil || write != 0 {
			l.mu.Lock()
			l.history = append(l.history, op)
			l.mu.Unlock()
		}
	}
}

var epoch = time.Now()

func (*load) now() int64 { return int64(time.Since(epoch)) }

func linearizable(history []porcupine.Operation) bool {
	// A write that failed, and that nobody read, can come last. Leaving those out spares the search.
	history = slices.DeleteFunc(slices.Clone(history), func(op porcupine.Operation) bool {
		return op.Return == math.MaxInt64 && !slices.ContainsFunc(history, func(read porcupine.Operation) bool { return read.Input == access(0) && read.Output == op.Input })
	})
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return access(1) },
		Step: func(state, input, output any) (bool, any) {
			if input == access(0) {
				return output == state, state
			}
			return true, input
		},
	}, history)
}

// withAStaleRead has the last read return the first value.
func withAStaleRead(history []porcupine.Operation) []porcupine.Operation {
	history = slices.Clone(history)
	for i, op := range slices.Backward(history) {
		if op.Input == access(0) {
			history[i].Output = access(1)
			break
		}
	}
	return history
}

// logOf returns the whole lines that a terminal's steps have written.
func (l *load) logOf(terminal *testbed.SSHD) []string {
	lines := strings.Split(l.bed.Read(terminal.Home+"/log"), "\n")
	return lines[:len(lines)-1]
}

// audit goes by the terminals' own logs, and nothing that the cluster says.
func (l *load) audit() (violations []string, starts int) {
	for _, terminal := range l.terminals {
		running, started, ended := 0, map[string]int{}, map[string]int{}
		for _, line := range l.logOf(terminal) {
			words := strings.Fields(line)
			plan := words[1]
			step, _ := strconv.Atoi(strings.TrimPrefix(words[2], "step-"))
			if words[0] == "end" {
				running, ended[plan] = running-1, step
				continue
			}
			if step <= started[plan] {
				violations = append(violations, fmt.Sprintf("step %d of %s started twice", step, plan))
			} else if step != ended[plan]+1 {
				violations = append(violations, fmt.Sprintf("step %d of %s started after step %d had ended", step, plan, ended[plan]))
			}
			running, starts, started[plan] = running+1, starts+1, max(step, started[plan])
			if running > concurrency {
				violations = append(violations, fmt.Sprintf("%d steps ran at once with step %d of %s", running, step, plan))
			}
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return append(violations, l.misapplied...), starts
}

// finish sees every plan to its end, and returns how many there are.
func (l *load) finish() int {
	b := l.bed
	for _, id := range l.acknowledged {
		b.Must("plan", "wait", id)
	}
	plans := testbed.Decode[[]testbed.Plan](b, b.Must("plan", "list", "--json"))
	plans = slices.DeleteFunc(plans, func(p testbed.Plan) bool { return p.Name != "load" && p.Name != "mirrored" })
	for _, p := range plans {
		if p.State != "complete" { // Its command gave up before it had an answer.
			b.Must("plan", "start", p.ID)
			b.Must("plan", "wait", p.ID)
		}
	}
	l.Leader().UntilMetric("agentsctl_checkpoints_unmirrored", "0")
	return len(plans)
}

func (l *load) fenced() (count int) {
	for _, terminal := range l.terminals {
		later, _ := filepath.Glob(terminal.Root() + "/runs/*-r[0-9]*")
		count += len(later)
	}
	return count
}
