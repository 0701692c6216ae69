package terminal

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner"
)

func TestMain(m *testing.M) { testbed.Main(m, testbed.RunnerWithFailpoints) }

// rig is a connection to the built runner, which has failpoints.
type rig struct {
	*testbed.Bed
	t    *testing.T
	ctx  context.Context
	conn *Conn
}

var testEpoch = run.Epoch{Generation: 1, Term: 1}

func dial(t *testing.T, b *testbed.Bed, target Target) *rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	target.Name, target.Root, target.LoginShell = "box", b.Path("root"), new(false)
	if target.LinkTimeout.Duration == 0 {
		target.LinkTimeout.Duration = time.Minute
	}
	conn, err := Dial(ctx, target, &Runners{dir: filepath.Dir(b.Program), found: map[string]binary{}}, "ours", testEpoch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return &rig{b, t, ctx, conn}
}

func dialLocal(t *testing.T) *rig {
	t.Helper()
	if _, err := os.Stat("/proc/self/environ"); err != nil {
		t.Skip("runners are found through /proc")
	}
	b := testbed.New(t)
	t.Setenv("BED", b.Dir)
	t.Setenv("AGENTSCTL_FAILPOINTS", b.Path("failpoints"))
	return dial(t, b, Target{})
}

func (r *rig) inventory(conn *Conn) error {
	_, err := conn.Inventory(r.ctx, nil)
	return err
}

func (r *rig) survey(conn *Conn) error {
	_, err := conn.Survey(r.ctx, runner.Survey{})
	return err
}

func (r *rig) runners() []int { return r.Descendants(runner.ServeArg) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) expect(err error, code fault.Code, reason string, texts ...string) {
	r.t.Helper()
	got := fault.From(err)
	if got == nil || got.Code != code || got.Reason != reason || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(got.Message, text) }) {
		r.t.Fatalf("got %#v, want %s with the reason %q and %q", got, code, reason, texts)
	}
}

// inFlight holds an Inventory in its runner, and returns a function that waits for call's error.
func (r *rig) inFlight(call func() error) func() error {
	point, done := r.PauseAt("runner-Inventory"), make(chan error, 1)
	go func() { done <- call() }()
	point.Reached()
	return func() error { return <-done }
}

func (r *rig) separateInventory() error { return r.conn.Separately(r.ctx, r.inventory) }

var crashScenarios = map[string]func(*rig){
	"a panic fails its call alone": func(r *rig) {
		other := r.inFlight(func() error { return r.inventory(r.conn) })
		r.Write("failpoints/runner-Survey.panic-once", "")
		r.expect(r.survey(r.conn), fault.Failed, runner.Crashed, "internal error", "failpoint runner-Survey", "failpoint.Reach (on.go:")
		r.must(r.survey(r.conn))
		r.must(os.Remove(r.Path("failpoints/runner-Inventory.paused")))
		r.must(other())
	},
	"a panic frees the workspace's lock": func(r *rig) {
		workspace := work.Workspace{Name: "plan"}
		prepared, err := r.conn.Perform(r.ctx, work.Prepare{Workspace: workspace}, runner.Environment{})
		r.must(err)
		r.Write(prepared.(work.Prepared).Dir+"/file", "new")
		r.Write("failpoints/before-pack.panic-once", "")
		_, err = r.conn.Perform(r.ctx, work.Save{Workspace: workspace}, runner.Environment{})
		r.expect(err, fault.Failed, runner.Crashed, "before-pack")
		_, err = r.conn.Perform(r.ctx, work.Save{Workspace: workspace}, runner.Environment{})
		r.must(err)
	},
	"a run whose output cannot be read fails": func(r *rig) {
		r.Write("failpoints/read-report.panic", "")
		marked := run.Run{Owner: "plan", Number: 1, Kind: run.Shell}.Mark(testEpoch, r.conn.RootID)
		_, err := r.conn.Launch(r.ctx, runner.Launch{Run: marked, Command: run.Command{Kind: run.Shell, Dir: r.Dir, Input: "true", Timeout: time.Minute}})
		r.must(err)
		seen, err := r.conn.Await(r.ctx, marked)
		r.must(err)
		ended, _ := marked.Observe(seen, run.Rules{}, time.Now())
		if ended.Phase != run.Ended || ended.Result.Class != run.Crash || !strings.Contains(ended.Result.Detail, "exit code 0, but its output could not be read: the runner had an internal error") {
			r.t.Errorf("got %s with %+v", ended.Phase, ended.Result)
		}
	},
	"a kill reaches every call in flight": func(r *rig) {
		other := r.inFlight(func() error { return r.inventory(r.conn) })
		r.Write("failpoints/runner-Survey.kill", "")
		for _, err := range []error{r.survey(r.conn), other(), context.Cause(r.conn.Context()), r.inventory(r.conn)} {
			r.expect(err, fault.Unreachable, runner.Crashed, "SIGKILL", "memory")
		}
	},
	"a runner that is told to end says so": func(r *rig) {
		call := r.inFlight(func() error { return r.inventory(r.conn) })
		r.must(syscall.Kill(r.runners()[0], syscall.SIGTERM))
		r.expect(call(), fault.Unreachable, runner.Crashed, "exit code 0")
	},
	"a fatal error is quoted": func(r *rig) {
		// Only Linux lets a test write to the runner's stderr. SIGABRT then has Go print its stacks and exit with 2.
		pid := r.runners()[0]
		r.must(os.WriteFile(fmt.Sprintf("/proc/%d/fd/2", pid), []byte("fatal error: out of memory\n"), 0))
		call := r.inFlight(func() error { return r.inventory(r.conn) })
		r.must(syscall.Kill(pid, syscall.SIGABRT))
		r.expect(call(), fault.Unreachable, runner.Crashed, "exit code 2: fatal error: out of memory")
	},
	"a closed connection is no crash": func(r *rig) {
		call := r.inFlight(func() error { return r.inventory(r.conn) })
		r.conn.Close()
		r.expect(call(), fault.Unreachable, "")
		r.expect(r.separateInventory(), fault.Unreachable, "")
	},
	"another connection's crash is not this one's": func(r *rig) {
		r.conn.Fail(exitStatus{code: 2}.crash(""))
		r.expect(r.inventory(r.conn), fault.Unreachable, "")
	},
	"a separate runner dies alone": func(r *rig) {
		r.Write("failpoints/runner-Inventory.kill", "")
		r.expect(r.separateInventory(), fault.Failed, runner.Crashed, "SIGKILL")
		r.must(r.survey(r.conn))
	},
	"the first runner's death is not a separate one's crash": func(r *rig) {
		first := r.runners()
		call := r.inFlight(r.separateInventory)
		r.Kill(first...)
		r.expect(call(), fault.Unreachable, "")
	},
	"a separate runner is told of the tools": func(r *rig) {
		r.must(r.survey(r.conn))
		r.Write("failpoints/runner-Survey.panic", "")
		r.expect(r.separateInventory(), fault.Failed, runner.Crashed, "runner-Survey")
	},
	"many separate runners take turns, and end": func(r *rig) {
		var all sync.WaitGroup
		for range 15 {
			all.Go(func() {
				if err := r.separateInventory(); err != nil {
					r.t.Error(err)
				}
			})
		}
		all.Wait()
		r.Until("only the first runner is left", func() bool { return len(r.runners()) == 1 })
	},
}

func TestCrashesOnTheLocalTerminal(t *testing.T) {
	for name, scenario := range crashScenarios {
		t.Run(name, func(t *testing.T) { scenario(dialLocal(t)) })
	}
}

func TestACrashQuotesTheStartOfGosMessage(t *testing.T) {
	for _, line := range []string{"panic: index out of range", "fatal error: out of memory"} {
		var fatal fatalLine
		for _, c := range []byte("welcome\n" + line + "\n\n" + strings.Repeat("goroutine 1 [running]:\npanic({0x1})\n", 100)) {
			fmt.Fprintf(&fatal, "%c", c)
		}
		if got := (exitStatus{code: 2}).crash(fatal.String()).Message; got != "the runner died with exit code 2: "+line {
			t.Errorf("got %q", got)
		}
	}
}
