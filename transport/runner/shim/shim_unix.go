//go:build unix

package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/process"
)

// stopSignal makes a shim check its run's directory for a stop request. The signal alone does nothing, so it is harmless if it
// arrives late or comes from the command.
const stopSignal = syscall.SIGUSR1

// SignalStop has a shim act on a request to stop.
func SignalStop(shim *os.Process) error { return shim.Signal(stopSignal) }

type system struct{ adoptsOrphans bool }

// settle sets up the shim's process. An error means that this shim cannot own a run.
func (s *shim) settle() error {
	s.adoptsOrphans = process.AdoptOrphans()
	// Catch these signals instead of ignoring them, since a command would inherit ignored signals.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	signal.Notify(s.signals, stopSignal, syscall.SIGTERM, syscall.SIGINT)
	return nil
}

func (s *shim) spawn(stdin *os.File) (pid int, err error) {
	if err := os.Chdir(s.WorkDir); err != nil {
		return 0, fmt.Errorf("entering the sandbox: %w", err)
	}
	program, err := process.Find(s.Env, s.WorkDir, s.Argv[0])
	if err != nil {
		return 0, s.errNoProgram(s.Argv[0], errors.Unwrap(err))
	}
	if s.Inside == nil { // An engine's client leaves helpers that must outlive it, such as podman's conmon.
		process.Imprint(s.Dir.Marker())
	}
	stdio := [3]*os.File{stdin, s.stdout, s.stderr}
	if s.Confinement != nil {
		s.Confinement.Foreground = s.TTY
		pid, err = s.Confinement.Start(program, s.Argv, s.Env, stdio)
	} else {
		pid, err = syscall.ForkExec(program, s.Argv, &syscall.ProcAttr{
			Env:   s.Env,
			Files: []uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd()},
			Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: s.TTY}, // A script's `kill 0` must not reach the shim.
		})
	}
	if err != nil {
		return 0, fmt.Errorf("starting %s: %w", program, err)
	}
	_ = s.claim.Started(process.Identify(pid)) // The marker variable finds it too.
	return pid, nil
}

// supervise returns when no process of the run is left.
func (s *shim) supervise(pid int) (run.Exit, error) {
	if s.Inside != nil {
		return s.superviseInside(pid)
	}
	ended, childless := make(chan ending, 1), make(chan struct{})
	go reap(pid, ended, childless)

	exit, end, done := s.watch(ended)
	if !done {
		s.letClientCancel(pid, ended)
	}
	if !done || !end.alone || !s.adoptsOrphans {
		if err := s.stopAll(childless); err != nil {
			return exit, err
		}
	}
	if !done {
		end = <-ended
	}
	exit.Code = end.code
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
