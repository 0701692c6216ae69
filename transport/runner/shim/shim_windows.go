package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/process"
)

// stopSignal makes a shim check its run's directory for a stop request. The shim sends it to itself every stopLook. Polling needs
// no named object, which another user could take or be denied access to.
const stopSignal = syscall.Signal(0)

const (
	stopLook  = 50 * time.Millisecond
	emptyLook = 5 * time.Millisecond
)

// SignalStop does nothing, since a shim on Windows polls for stop requests.
func SignalStop(*os.Process) error { return nil }

type system struct {
	job     process.Job
	command *exec.Cmd
}

// ending is the command's exit code.
type ending struct{ code int }

// settle sets up the shim's process. An error means that this shim cannot own a run.
func (s *shim) settle() (err error) {
	// Ctrl-C goes to the whole console, whether the shim or the command sends it.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	signal.Notify(s.signals, syscall.SIGTERM)
	if err := process.Settle(); err != nil {
		return err
	}
	s.job, err = process.NewJob()
	return err
}

func (s *shim) spawn(stdin *os.File) (pid int, err error) {
	if _, err := os.Stat(s.WorkDir); err != nil {
		return 0, fmt.Errorf("entering the sandbox: %w", err)
	}
	argv, err := s.forWindows()
	if err != nil {
		return 0, err
	}
	s.command = process.Command(context.Background(), s.Env, s.WorkDir, argv)
	s.command.Stdin = stdin
	s.command.Stdout = s.stdout
	s.command.Stderr = s.stderr
	if err := s.job.Start(s.command); errors.Is(err, exec.ErrNotFound) {
		return 0, s.errNoProgram(argv[0], err)
	} else if err != nil {
		return 0, fmt.Errorf("starting %s: %w", argv[0], err)
	}
	_ = s.claim.Started(process.Identify(s.command.Process.Pid)) // The job can end the command without this record.
	return s.command.Process.Pid, nil
}

// supervise returns when no process of the run is left.
func (s *shim) supervise(int) (run.Exit, error) {
	ended := make(chan ending, 1)
	go func() {
		_ = s.command.Wait() // The code says how it ended.
		ended <- ending{code: s.command.ProcessState.ExitCode()}
	}()
	go func() {
		for range time.Tick(stopLook) {
			s.signals <- stopSignal
		}
	}()
	exit, end, done := s.watch(ended)
	if err := s.stopAll(); err != nil {
		return exit, err
	}
	if !done {
		end = <-ended
	}
	exit.Code = end.code
	return exit, nil
}

// stopAll sends Ctrl-C, waits for the grace period, and then ends the job.
func (s *shim) stopAll() error {
	killAt := time.Now().Add(s.Grace)
	for told := false; ; told = true {
		empty, err := s.job.Empty()
		switch {
		case err != nil || empty:
			return err
		case !told:
			_ = process.Interrupt() // If this fails, the processes still get the grace period.
		case time.Now().After(killAt):
			if err := s.job.Kill(); err != nil {
				return err
			}
		}
		time.Sleep(emptyLook)
	}
}
