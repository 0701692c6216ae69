package testbed

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Result is how a command ended.
type Result struct {
	Args           []string
	Code           int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("%q: exit %d\nstdout:\n%s\nstderr:\n%s", r.Args, r.Code, r.Stdout, r.Stderr)
}

// Output is both streams.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// Process is a command that is running.
type Process struct {
	bed            *Bed
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
	// screen is nil unless the process has a TTY.
	screen *os.File
	// Patience bounds Wait. A whole suite needs more than a command.
	Patience time.Duration
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Spawn starts any program in the bed.
func (b *Bed) Spawn(program string, args ...string) *Process {
	b.t.Helper()
	p := b.newProcess(program, args)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	b.check(p.cmd.Start())
	go p.reap()
	b.started = append(b.started, p)
	return p
}

func (b *Bed) newProcess(program string, args []string) *Process {
	p := &Process{bed: b, cmd: exec.Command(program, args...), done: make(chan struct{}), Patience: patience}
	p.cmd.Dir, p.cmd.Env, p.cmd.WaitDelay = b.Dir, b.Env, time.Second
	return p
}

func (p *Process) reap() {
	_ = p.cmd.Wait() // The exit code is in the Result.
	close(p.done)
}

// Start starts agentsctl.
func (b *Bed) Start(args ...string) *Process {
	b.t.Helper()
	return b.Spawn(b.Program, args...)
}

// Run runs agentsctl to its end.
func (b *Bed) Run(args ...string) Result {
	b.t.Helper()
	return b.Start(args...).Wait()
}

// Must is Run for a command that has to succeed.
func (b *Bed) Must(args ...string) Result {
	b.t.Helper()
	return b.Start(args...).Succeed()
}

// Wait waits for the process to end.
func (p *Process) Wait() Result {
	p.bed.t.Helper()
	select {
	case <-p.done:
	case <-time.After(p.Patience):
		p.bed.t.Fatalf("%q did not end:\n%s", p.cmd.Args, p.Output())
	}
	return Result{p.cmd.Args[1:], p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// Ended reports whether the process has.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Succeed waits for the process to end with exit code 0.
func (p *Process) Succeed() Result {
	p.bed.t.Helper()
	result := p.Wait()
	if result.Code != 0 {
		p.bed.t.Fatal(result)
	}
	return result
}

// Output is what the process has printed so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// UntilPrinted waits for the process to print text.
func (p *Process) UntilPrinted(text string) {
	p.bed.t.Helper()
	p.bed.Until(fmt.Sprintf("%q prints %q", p.cmd.Args[1:], text), func() bool {
		ended, printed := p.Ended(), strings.Contains(p.Output(), text)
		if ended && !printed {
			p.bed.t.Fatalf("it ended without printing %q: %v", text, p.Wait())
		}
		return printed
	})
}

// Signal sends the process a signal.
func (p *Process) Signal(signal os.Signal) {
	p.bed.t.Helper()
	p.bed.check(p.cmd.Process.Signal(signal))
}

// Kill ends the process with no warning, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Server starts `agentsctl server`, and waits until it serves.
func (b *Bed) Server() *Process {
	b.t.Helper()
	server := b.Start("server")
	server.UntilPrinted("msg=serving")
	return server
}

// Descendants returns the pids of the bed's own processes whose command lines hold
// text. They are known by $BED, which whatever the bed starts inherits.
func (b *Bed) Descendants(text string) []int {
	var pids []int
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if slices.Contains(strings.Split(b.Read(dir+"/environ"), "\x00"), "BED="+b.Dir) &&
			strings.Contains(strings.ReplaceAll(b.Read(dir+"/cmdline"), "\x00", " "), text) {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			pids = append(pids, pid)
		}
	}
	return pids
}

// Alive reports whether a process is running.
func (b *Bed) Alive(pid int) bool {
	_, afterName, _ := strings.Cut(b.Read(fmt.Sprintf("/proc/%d/stat", pid)), ") ")
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	zombie := strings.HasPrefix(afterName, "Z") && len(threads) <= 1
	return syscall.Kill(pid, 0) == nil && !zombie
}

// Kill ends processes of the bed with no warning, and waits until they are gone.
func (b *Bed) Kill(pids ...int) {
	b.t.Helper()
	if len(pids) == 0 || slices.Min(pids) <= 0 {
		b.t.Fatalf("no process to kill: %v", pids)
	}
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	b.Until("the killed processes are gone", func() bool { return !slices.ContainsFunc(pids, b.Alive) })
}

// PID reads the pid on the first line of a file, once it is there.
func (b *Bed) PID(name string) (pid int) {
	b.t.Helper()
	b.Until(name+" holds a pid", func() bool {
		line, _, whole := strings.Cut(b.Read(name), "\n")
		pid, _ = strconv.Atoi(line)
		return whole && pid > 0
	})
	return pid
}

func (b *Bed) endAll() {
	if !exists("/proc/self/environ") {
		b.Run("server", "stop")
	}
	b.Until("every process of the bed has ended", func() bool {
		left := b.Descendants("")
		if len(left) > 0 {
			b.Kill(left...)
		}
		return len(left) == 0
	})
}
