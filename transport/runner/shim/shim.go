// Package shim is the process that owns a run. It claims the run's directory,
// starts the command, enforces its limits, stops whatever it leaves behind and
// records its exit, with no need of the runner, the link or a controller.
package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/zone"
)

// StopSignal has a shim look for a request to stop in its run's directory. Alone it
// does nothing, so one that is late, or comes from the command, is harmless.
const StopSignal = syscall.SIGUSR1

// quickRun is the longest run after which a shim takes another, and how long it
// is kept waiting for one.
const quickRun = 200 * time.Millisecond

// Order is what a shim is to run. It travels by pipe, so Env reaches no file.
type Order struct {
	Dir    rundir.Dir
	Marker json.RawMessage
	Argv   []string
	Env    []string
	// WorkDir is where the command starts.
	WorkDir string
	// Input is kept as the prompt file, which is the command's stdin if Stdin is set.
	Input                 string
	Stdin                 bool
	Timeout, Stall, Grace time.Duration
	// Inside is nil for a run on the host.
	Inside *Inside
	// Zone, unless it is nil, is asked for the time zone of a command that fails.
	Zone *zone.Probe
}

// receipt answers an Order. Claimed is false for the loser of a claim. A second,
// empty receipt says that the run is over and the shim would take another.
type receipt struct {
	Claimed bool
	Error   string
}

type shim struct {
	signals       chan os.Signal
	adoptsOrphans bool
	receipts      *json.Encoder

	// The rest is for the run in hand.
	Order
	claim          *rundir.Claim
	stdout, stderr *os.File
}

// Main serves the orders that come from in, one at a time, and answers on out.
func Main(in io.Reader, out io.Writer) error {
	idle := shim{signals: make(chan os.Signal, 4), adoptsOrphans: process.AdoptOrphans(), receipts: json.NewEncoder(out)}
	// Caught, not ignored: a command would inherit what is ignored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	signal.Notify(idle.signals, StopSignal, syscall.SIGTERM, syscall.SIGINT)
	for orders := json.NewDecoder(in); ; {
		s := idle
		if err := orders.Decode(&s.Order); err != nil {
			return nil //nolint:nilerr // The runner has no further order, or ended in the middle of one.
		}
		for len(s.signals) > 0 {
			if <-s.signals != StopSignal {
				return errors.New("told to end between two runs")
			}
		}
		if quick, err := s.serve(); err != nil || !quick {
			return err
		}
		s.answer(receipt{})
	}
}

// answer may find nobody listening, and the run goes on regardless.
func (s *shim) answer(r receipt) { _ = s.receipts.Encode(r) }

// serve reports whether the run ended by itself, and so quickly that starting a new
// shim for the next would be a real part of its cost.
func (s *shim) serve() (quick bool, err error) {
	failpoint.Reach("before-claim")
	if s.claim, err = s.Dir.Claim(); errors.Is(err, rundir.ErrTaken) {
		s.answer(receipt{})
		return false, nil
	} else if err != nil {
		s.answer(receipt{Error: err.Error()})
		return false, err
	}
	failpoint.Reach("after-claim")

	began, written := time.Now(), process.BlocksWrittenByChildren()
	pid, err := s.start()
	defer s.stdout.Close()
	defer s.stderr.Close()
	s.answer(receipt{Claimed: true})
	exit := run.Exit{Code: 127}
	if err != nil {
		exit.StartError = err.Error()
	} else if exit, err = s.supervise(pid); err != nil {
		return false, err // With processes perhaps left, no exit may be recorded.
	}
	// What a run wrote must not be less durable than its exit, or a power cut would
	// leave a success with half of its files. If the disk lost them, the run is lost.
	// A container's processes are not children, so their writes are not counted.
	if now := process.BlocksWrittenByChildren(); now != written || now < 0 || s.Inside != nil {
		if err := disk.SyncAll(string(s.Dir)); errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
			return false, err
		}
	}
	exit.At, exit.Took = time.Now().UTC(), time.Since(began)
	if s.Zone != nil && exit.Code != 0 && exit.Stopped == "" && exit.StartError == "" {
		_ = s.Zone.Record(s.Dir.Path(rundir.ZoneFile)) // Without it, the reader guesses.
	}
	// A shim that no longer adopts orphans is unfit for a run on the host.
	return exit.Stopped == "" && exit.Took < quickRun && s.Inside == nil, s.claim.Finish(exit)
}

func (s *shim) start() (pid int, err error) {
	createLog := func(name string) (*os.File, error) {
		return os.OpenFile(s.Dir.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if s.stdout, err = createLog(rundir.StdoutFile); err != nil {
		return 0, err
	}
	if s.stderr, err = createLog(rundir.StderrFile); err != nil {
		return 0, err
	}
	input := s.Dir.Path(rundir.PromptFile)
	if err := errors.Join(os.WriteFile(s.Dir.Path(rundir.MarkerFile), s.Marker, 0o600), os.WriteFile(input, []byte(s.Input), 0o600)); err != nil {
		return 0, err
	}
	if s.Inside != nil {
		if err := s.prepareInside(); err != nil {
			return 0, err
		}
	}
	if !s.Stdin {
		input = os.DevNull
	}
	stdin, err := os.Open(input)
	if err != nil {
		return 0, err
	}
	defer stdin.Close()
	if err := os.Chdir(s.WorkDir); err != nil {
		return 0, fmt.Errorf("entering the sandbox: %w", err)
	}
	program, err := s.findProgram()
	if err != nil {
		return 0, err
	}
	pid, err = syscall.ForkExec(program, s.Argv, &syscall.ProcAttr{
		Env:   s.Env,
		Files: []uintptr{stdin.Fd(), s.stdout.Fd(), s.stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Setpgid: true}, // A script's `kill 0` must not reach the shim.
	})
	if err != nil {
		return 0, fmt.Errorf("starting %s: %w", program, err)
	}
	_ = s.claim.Started(process.Identify(pid)) // The marker variable finds it too.
	return pid, nil
}

// findProgram searches the run's PATH, not the shim's own.
func (s *shim) findProgram() (string, error) {
	search := "/usr/bin:/bin"
	for _, pair := range s.Env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = path
		}
	}
	if err := os.Setenv("PATH", search); err != nil {
		return "", err
	}
	program, err := exec.LookPath(s.Argv[0])
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w; install it on the terminal, or set the agent's `binary` or the terminal's `env.PATH`",
			s.Argv[0], errors.Unwrap(err))
	}
	return program, nil
}

// supervise returns when no process of the run is left.
func (s *shim) supervise(pid int) (run.Exit, error) {
	if s.Inside != nil {
		return s.superviseInside(pid)
	}
	ended, childless := make(chan ending, 1), make(chan struct{})
	go reap(pid, ended, childless)

	exit, end, done := s.watch(ended)
	if !done || !end.alone || !s.adoptsOrphans {
		if err := s.stopAll(childless); err != nil {
			return exit, err
		}
	}
	if !done {
		end = <-ended
	}
	exit.Code = end.code
	<-childless // Or it would reap the next run's command.
	return exit, nil
}

// stopAll goes on until the kernel confirms that no child is left: a process that
// forks and exits can slip through any one listing.
func (s *shim) stopAll(childless <-chan struct{}) error {
	family := process.Family{Ancestor: os.Getpid()}
	if !s.adoptsOrphans {
		family.Marker, family.Session = s.Dir.Marker(), os.Getpid()
	}
	for killAt := time.Now().Add(s.Grace); ; {
		if err := family.Stop(context.Background(), time.Until(killAt)); err != nil {
			return err
		}
		select {
		case <-childless:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// watch waits for the command to end, or for a reason to stop it.
func (s *shim) watch(ended <-chan ending) (exit run.Exit, end ending, done bool) {
	const looksPerStall = 20
	var look <-chan time.Time
	if s.Stall > 0 {
		look = time.Tick(max(s.Stall/looksPerStall, time.Millisecond))
	}
	deadline := time.After(s.Timeout)
	size, grew := int64(0), time.Now()
	for exit.Stopped == "" {
		select {
		case end = <-ended:
			return exit, end, true
		case <-deadline:
			exit.Stopped, exit.Limit = run.ByDeadline, s.Timeout
		case received := <-s.signals:
			if received != StopSignal {
				exit.Stopped = run.ByShutdown
			} else if s.Dir.StopRequested() {
				exit.Stopped = run.ByRequest
			}
		case <-look:
			if now := sizeOf(s.stdout) + sizeOf(s.stderr); now != size {
				size, grew = now, time.Now()
			} else if time.Since(grew) >= s.Stall {
				exit.Stopped, exit.Limit = run.ByStall, s.Stall
			}
		}
	}
	return exit, end, false
}

func sizeOf(log *os.File) int64 {
	info, err := log.Stat()
	if err != nil {
		return 0
	}
	return info.Size()
}

// ending is the command's exit code, and whether the shim then had no other child.
type ending struct {
	code  int
	alone bool
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// reap collects the command and every orphan that comes to the shim.
func reap(command int, ended chan<- ending, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if pid != command {
			continue
		}
		end := ending{code: exitCode(status)}
		_, err = syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		end.alone = errors.Is(err, syscall.ECHILD)
		ended <- end
	}
}
