package terminal

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startPiped starts a process, and returns its stdout and its stdin, which are closed when l ends. It calls ended when the process exits.
func startPiped(l *link, cmd *exec.Cmd, stderr io.Writer, ended func(*exitStatus)) (io.Reader, io.WriteCloser, error) {
	cmd.Stderr = stderr
	to, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	l.closing(to)
	from, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	l.closing(from)
	go func() {
		_ = cmd.Wait() // The state says how it ended.
		ended(statusOf(cmd.ProcessState))
	}()
	return from, to, nil
}

func statusOf(state *os.ProcessState) *exitStatus {
	if state == nil {
		return nil
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return &exitStatus{signal: unix.SignalName(status.Signal())}
	}
	return &exitStatus{code: state.ExitCode()}
}

// heardReader calls heard after every read.
type heardReader struct {
	io.Reader
	heard func()
}

func (r heardReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.heard()
	return n, err
}

// writeTemporary returns the path of a new file, which the caller removes.
func writeTemporary(content []byte) (string, error) {
	file, err := os.CreateTemp("", "agentsctl-known-hosts-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
