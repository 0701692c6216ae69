//go:build unix

package shim

import (
	"context"
	"errors"
	"syscall"
	"time"

	"agentsctl/domain/run"
)

const (
	// drainLimit is how long a client gets to pass on the last output of a command that was stopped.
	drainLimit = time.Second
	// A sweep is tried again because a container that is stopping takes no command, and is not yet stopped.
	sweepTries = 6
	firstRetry = 100 * time.Millisecond
)

// superviseInside is supervise for an engine's client. The processes in the container may outlive the client.
func (s *shim) superviseInside(client int) (run.Exit, error) {
	ended := make(chan ending, 1)
	go func() { ended <- ending{code: await(client)} }()

	exit, end, done := s.watch(ended)
	if !done {
		s.letClientCancel(client, ended)
	}
	// An ACP client also succeeds if it had to kill the engine's client, and then the wrapper may not have ended.
	if done && end.code == 0 && !s.IsClient {
		return exit, nil // The wrapper in the container has stopped any leftover processes.
	}
	killAt := time.Now().Add(s.Grace)
	if !done {
		// Ignore the result, since the sweep below decides. That sweep also catches a command that the client
		// had not yet started.
		_, _ = s.Inside.Engine.Sweep(context.Background(), s.Inside.Family, s.Grace)
		select {
		case end = <-ended:
		case <-time.After(drainLimit):
			_ = syscall.Kill(-client, syscall.SIGKILL)
			end = <-ended
		}
	}
	exit.Code = end.code
	containerStopped, err := s.sweepInside(killAt)
	if containerStopped && exit.Stopped == "" {
		exit.Stopped = run.ByContainer
	}
	return exit, err
}

func (s *shim) sweepInside(killAt time.Time) (containerStopped bool, err error) {
	for try := 1; ; try++ {
		containerStopped, err = s.Inside.Engine.Sweep(context.Background(), s.Inside.Family, max(0, time.Until(killAt)))
		if err == nil || try == sweepTries {
			return containerStopped, err
		}
		time.Sleep(firstRetry << (try - 1))
	}
}

// await waits for one specific child, so that it does not reap the child processes of a sweep.
func await(pid int) (code int) {
	var status syscall.WaitStatus
	for {
		switch _, err := syscall.Wait4(pid, &status, 0, nil); {
		case err == nil:
			return exitCode(status)
		case !errors.Is(err, syscall.EINTR):
			return -1
		}
	}
}
