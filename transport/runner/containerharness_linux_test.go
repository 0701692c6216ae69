package runner_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/container"
	"agentsctl/domain/run"
	"agentsctl/transport/runner"
)

// dock is a runner with an engine, and one resource whose devcontainer is the directory "app".
type dock struct {
	*link
	bed    *testbed.Bed
	engine testbed.Engine
	named  runner.Container
	// started is the last container that came up.
	started container.Started
	runs    int
}

func newDock(t *testing.T, b *testbed.Bed, engine testbed.Engine, enginePath, cliPath string) *dock {
	env := runner.Environment{Base: append(b.Env, "OF_THE_HOST=yes")}
	d := &dock{bed: b, engine: engine, named: runner.Container{
		Tools: runner.Tools{Engine: enginePath, CLI: cliPath, Env: env}, Resource: "local/app", Location: b.Path("app"),
	}}
	d.link = (&link{t: t, root: b.Mkdir("root")}).another(epoch)
	return d
}

func fakeDock(t *testing.T, fields ...string) *dock {
	t.Parallel()
	b := testbed.New(t)
	engine := b.FakeEngine()
	engine.Devcontainer("app", fields...)
	return newDock(t, b, engine, engine.EnginePath, engine.CLIPath)
}

// next returns the resource with a new intent.
func (d *dock) next() runner.Container {
	d.named.Intent++
	return d.named
}

func starting(named runner.Container) runner.StartContainer {
	return runner.StartContainer{Container: named, Timeout: 2 * patience}
}

func (d *dock) up() container.Started {
	d.t.Helper()
	var err error
	d.started, err = d.StartContainer(d.ctx, starting(d.next()))
	must(d.t, err)
	return d.started
}

// step is the next run's launch.
func (d *dock) step(script string) runner.Launch {
	d.runs++
	r := d.marked(d.runs)
	r.Container = run.Container{Resource: d.named.Resource, ID: d.started.ID}
	return runner.Launch{Run: r, Tools: d.named.Tools, Command: run.Command{Kind: run.Shell, Input: script, Dir: d.bed.Path("app"), Timeout: patience}}
}

func (d *dock) finish(launch runner.Launch) run.Observation {
	d.t.Helper()
	d.start(launch)
	return d.expect(run.Exited)(d.Await(d.ctx, launch.Run))
}

// exec follows a command to its end.
func (d *dock) exec(exec runner.Exec) (all runner.Executed) {
	d.t.Helper()
	exec.Container, exec.ID = d.named, d.started.ID
	for all.Exit == nil {
		exec.Stdout, exec.Stderr = int64(len(all.Stdout)), int64(len(all.Stderr))
		result, err := d.Exec(d.ctx, exec)
		must(d.t, err)
		all = runner.Executed{Stdout: append(all.Stdout, result.Stdout...), Stderr: append(all.Stderr, result.Stderr...), Exit: result.Exit}
	}
	return all
}

// sleepers returns a script that leaves two processes, one in a session of its own and one
// deaf to TERM, and a count of them as the host sees it.
func sleepers() (script string, count func() int) {
	seconds := 1e6 + rand.N(int(1e6))
	return fmt.Sprintf(`(setsid sleep %d &); (trap '' TERM; exec sleep %[1]d) & `, seconds), func() (n int) {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			if line, _ := os.ReadFile(file); string(line) == fmt.Sprintf("sleep\x00%d\x00", seconds) {
				n++
			}
		}
		return n
	}
}

// sleeping starts a run that lasts until it is stopped.
func (d *dock) sleeping() (r run.Run, shim int, count func() int) {
	d.t.Helper()
	script, count := sleepers()
	launch := d.step(script + "wait")
	shim = d.start(launch).PID
	eventually(d.t, "the run's processes", func() bool { return count() == 2 })
	return launch.Run, shim, count
}

// abandon sends a start whose answer nobody waits for.
func (d *dock) abandon(start runner.StartContainer) {
	ctx, cancel := context.WithTimeout(d.ctx, time.Minute)
	d.t.Cleanup(cancel)
	go d.StartContainer(ctx, start) //nolint:errcheck // Its link is about to be cut.
}
