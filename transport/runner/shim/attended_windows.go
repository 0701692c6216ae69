package shim

import (
	"errors"

	"agentsctl/domain/run"
)

// Attend is not possible on Windows.
func (*Launcher) Attend(Order, run.Window) (*Attended, error) {
	return nil, errors.New("a terminal with Windows gives no shell; log in to it with ssh, and go to the sandbox that `agentsctl plan show` names")
}

// Resize is never reached.
func (*Attended) Resize(run.Window) {}

// AttendMain is never reached either.
func AttendMain() int { return 1 }
