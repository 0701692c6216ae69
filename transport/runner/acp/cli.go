package acp

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"agentsctl/transport/runner/process"
)

const (
	// exitLimit is how long an agent gets to exit once its input has closed, and again after TERM.
	exitLimit = 2 * time.Second
	// drainLimit is how long the output of an agent that has exited is still read. A process that it left may hold the pipe open.
	drainLimit = time.Second
)

// cli is the agent's process, or the engine's client that leads to it.
type cli struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    io.Reader
	exited chan struct{}
}

func start(argv []string) (*cli, error) {
	if _, err := exec.LookPath(argv[0]); err != nil && runtime.GOOS != "windows" { // There, Start says so.
		return nil, errors.Unwrap(err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	c := &cli{cmd: process.Command(context.Background(), os.Environ(), dir, argv), exited: make(chan struct{})}
	c.cmd.Stderr = os.Stderr
	c.in, err = c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// With a pipe of the command's own, Wait would discard the last of the output.
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	c.out = out
	c.cmd.Stdout = theirs
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = c.cmd.Wait() // The code says how it ended.
		close(c.exited)
		time.AfterFunc(drainLimit, func() { _ = out.Close() })
	}()
	return c, nil
}

// end asks the agent to exit, by ever firmer means. It returns the exit code, or -1 if the agent did not exit of itself.
// The shim ends whatever the agent has left.
func (c *cli) end() int {
	_ = c.in.Close()
	if c.exitsWithin(exitLimit) {
		return c.cmd.ProcessState.ExitCode()
	}
	if c.cmd.Process.Signal(syscall.SIGTERM) != nil || !c.exitsWithin(exitLimit) {
		_ = c.cmd.Process.Kill()
		<-c.exited
	}
	return -1
}

func (c *cli) exitsWithin(limit time.Duration) bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(limit):
		return false
	}
}
