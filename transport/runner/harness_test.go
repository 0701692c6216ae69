package runner_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

const (
	owner    = "plan"
	patience = 30 * time.Second
)

var epoch = run.Epoch{Generation: 2, Term: 5}

// TestMain lets the test binary be the runner and its shims.
func TestMain(m *testing.M) {
	if code, handled := runner.Main(os.Args[1:]); handled {
		os.Exit(code)
	}
	playHelper()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(patience)
	for tick := time.Tick(2 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// link is one runner process and the client that calls it.
type link struct {
	*runner.Client
	t            *testing.T
	ctx          context.Context
	self         string
	pid          int
	root, rootID string
	// hangUp returns once the runner has ended.
	hangUp func()
}

func connect(t *testing.T, hello runner.Hello) (*link, error) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, runner.ServeArg)
	// The race detector would hold up each exit by a second.
	cmd.Env, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), os.Stderr
	to, err := cmd.StdinPipe()
	must(t, err)
	from, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	// A link serves a whole test, which with a real container takes much longer than any one wait.
	ctx, cancel := context.WithTimeout(context.Background(), 10*patience)
	l := &link{t: t, ctx: ctx, self: self, pid: cmd.Process.Pid, root: hello.Root, hangUp: func() {
		if cmd.ProcessState == nil {
			cancel()
			must(t, errors.Join(to.Close(), cmd.Wait()))
		}
	}}
	t.Cleanup(l.hangUp)
	l.Client, err = runner.NewClient(ctx, from, to)
	must(t, err)
	l.rootID, err = l.Hello(ctx, hello)
	return l, err
}

// open connects to a new root that has an empty sandbox.
func open(t *testing.T) *link {
	t.Helper()
	t.Parallel()
	l := (&link{t: t, root: t.TempDir()}).another(epoch)
	_, err := perform(l, work.Prepare{Workspace: work.Workspace{Name: owner}})
	must(t, err)
	return l
}

// another starts a further runner on the same root.
func (l *link) another(at run.Epoch) *link {
	l.t.Helper()
	next, err := connect(l.t, runner.Hello{Root: l.root, Cluster: "ours", Epoch: at})
	must(l.t, err)
	return next
}

func (l *link) marked(number int) run.Run {
	return run.Run{Owner: owner, Number: number, Kind: run.Shell, Grace: 100 * time.Millisecond}.Mark(epoch, l.rootID)
}

func (l *link) script(r run.Run, text string) runner.Launch {
	return runner.Launch{
		Run:     r,
		Command: run.Command{Kind: run.Shell, Input: prelude + text, Timeout: patience},
		Env:     runner.Environment{Extra: map[string]string{"SELF": l.self}},
	}
}

// start launches a run, and returns its shim.
func (l *link) start(launch runner.Launch) process.Identity {
	l.t.Helper()
	if seen, err := l.Launch(l.ctx, launch); err != nil || !seen.Launched || seen.State != run.Alive {
		l.t.Fatalf("got %+v and %v, want a launch", seen, err)
	}
	status, err := l.dir(launch.Run).Probe()
	must(l.t, err)
	shim := process.Identify(status.Shim)
	l.t.Cleanup(func() {
		if running(shim) {
			_ = signalProcess(shim, endShim)
			l.hangUp()
			eventually(l.t, "the shim to end", func() bool { return !running(shim) })
		}
	})
	return shim
}

func (l *link) expect(want run.State) func(run.Observation, error) run.Observation {
	return func(seen run.Observation, err error) run.Observation {
		l.t.Helper()
		if err != nil || seen.State != want {
			l.t.Fatalf("got %+v and %v, want %v", seen, err, want)
		}
		return seen
	}
}

func (l *link) dir(r run.Run) rundir.Dir {
	return rundir.Dir(filepath.Join(l.root, "runs", r.Dir()))
}

func (l *link) path(name string) string { return filepath.Join(l.root, "workspaces", owner, name) }

// read returns a file of the sandbox; "" if there is none.
func (l *link) read(name string) string {
	text, _ := os.ReadFile(l.path(name))
	return string(text)
}

func (l *link) write(name, text string) {
	l.t.Helper()
	must(l.t, os.WriteFile(l.path(name), []byte(text), 0o600))
}

// announced waits for living processes to write their pids to the named files.
func (l *link) announced(names ...string) []process.Identity {
	l.t.Helper()
	var all []process.Identity
	for _, name := range names {
		eventually(l.t, name, func() bool { return strings.HasSuffix(l.read(name), "\n") })
		pid, err := strconv.Atoi(strings.TrimSpace(l.read(name)))
		must(l.t, err)
		id := process.Identify(pid)
		if !running(id) {
			l.t.Fatalf("%s ended too soon", name)
		}
		l.t.Cleanup(func() {
			if running(id) {
				_ = signalProcess(id, os.Kill)
			}
		})
		all = append(all, id)
	}
	return all
}

func running(id process.Identity) bool { return id.Birth != "" && process.Identify(id.PID) == id }

func signalProcess(id process.Identity, signal os.Signal) error {
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	return errors.Join(handle.Signal(signal), handle.Release())
}

func expectEnded(t *testing.T, all []process.Identity) {
	t.Helper()
	for i, id := range all {
		if running(id) {
			t.Errorf("process %d of %v is still running", i, all)
		}
	}
}

func perform[R work.Result](l *link, operation work.Returns[R]) (R, error) {
	return runner.Perform(l.ctx, l.Client, operation, runner.Environment{})
}

// save returns the tree of the owner's sandbox.
func (l *link) save() string {
	l.t.Helper()
	saved, err := perform(l, work.Save{Workspace: work.Workspace{Name: owner}, Unordered: true})
	must(l.t, err)
	return saved.Content.Tree
}

func errorOf[T any](_ T, err error) error { return err }
