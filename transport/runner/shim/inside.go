package shim

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"syscall"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

const (
	// drainLimit is how long a client gets to pass on the last output of a command that was stopped.
	drainLimit = time.Second
	// A sweep is tried again because a container that is stopping takes no command, and is not yet stopped.
	sweepTries = 6
	firstRetry = 100 * time.Millisecond
)

// Inside says that an Order's command is an engine's client, and the run's processes are in a container.
type Inside struct {
	Engine devcontainer.Engine
	Placement
}

// Placement is the part of Inside that the run directory keeps, for when the shim or the container is gone.
type Placement struct {
	Family devcontainer.Family `json:"family"`
	Paths  container.Paths     `json:"paths"`
}

// ReadPlacement reports whether anything was started in a container from dir, and where.
func ReadPlacement(dir rundir.Dir) (placed Placement, inside bool, err error) {
	data, err := os.ReadFile(dir.Path(rundir.ContainerFile))
	if errors.Is(err, os.ErrNotExist) {
		return placed, false, nil
	}
	// Half a file is from a shim that died before it started anything.
	inside = err == nil && json.Unmarshal(data, &placed) == nil
	return placed, inside, err
}

// prepareInside comes before the client starts.
func (s *shim) prepareInside() error {
	// What an engine leaves on the host, such as podman's conmon, serves the container and is not ours to stop.
	process.DisownOrphans()
	data, err := json.Marshal(s.Inside.Placement)
	if err != nil {
		return err
	}
	return os.WriteFile(s.Dir.Path(rundir.ContainerFile), data, 0o600)
}

// superviseInside is supervise for a client, whose end says nothing of the processes that it started.
func (s *shim) superviseInside(client int) (run.Exit, error) {
	ended := make(chan ending, 1)
	go func() { ended <- ending{code: await(client)} }()

	exit, end, done := s.watch(ended)
	if done && end.code == 0 {
		return exit, nil // The wrapper in the container has swept.
	}
	killAt := time.Now().Add(s.Grace)
	if !done {
		// The sweep below gives the verdict. It also catches a command that the client had yet to start.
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

// await reaps one child alone, since a sweep has children of its own.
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
