package terminal

import (
	"bytes"
	"fmt"
	"sync"

	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
)

// exitStatus is how a runner's process ended.
type exitStatus struct {
	// signal is a name such as SIGKILL; empty if the process exited with code.
	signal string
	code   int
}

// These are how a shell between sshd and the runner reports SIGKILL, and a program that it may not run.
const exitKilled, exitNotRunnable = 137, 126

// crash returns the error for the calls that were in flight when the runner died. fatal is the first line of
// Go's crash report, if any.
func (s exitStatus) crash(fatal string) *fault.Error {
	how := s.signal
	if how == "" {
		how = fmt.Sprintf("exit code %d", s.code)
	}
	switch {
	case s.signal == "SIGKILL" || s.code == exitKilled:
		how += ", as when the terminal runs out of memory; see that it has enough free"
	case s == exitStatus{}:
		how += ", as when something on the terminal tells it to end"
	case fatal != "":
		how += ": " + fatal
	}
	return &fault.Error{Code: fault.Unreachable, Reason: runner.Crashed, Message: "the runner died with " + how}
}

func isCrash(err error) bool { return err != nil && fault.From(err).Reason == runner.Crashed }

// notOurCrash drops the Reason from a cause that comes from outside a connection. Another
// runner's crash must not be blamed on the calls of this one.
func notOurCrash(cause error) error {
	if isCrash(cause) {
		return fault.New(fault.Unreachable, "%v", cause)
	}
	return cause
}

// fatalLine keeps the first line of a Go panic or fatal error. The stack traces that follow would push that
// line out of stderrTail.
type fatalLine struct {
	mu      sync.Mutex
	current []byte
	found   string
}

func (w *fatalLine) Write(p []byte) (int, error) {
	const kept = 300
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range p {
		switch {
		case c == '\n':
			if bytes.HasPrefix(w.current, []byte("panic: ")) || bytes.HasPrefix(w.current, []byte("fatal error: ")) {
				w.found = string(bytes.ToValidUTF8(bytes.TrimSpace(w.current), nil))
			}
			w.current = w.current[:0]
		case len(w.current) < kept:
			w.current = append(w.current, c)
		}
	}
	return len(p), nil
}

func (w *fatalLine) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.found
}
