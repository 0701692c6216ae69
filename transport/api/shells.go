package api

import (
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

// OpenShell asks for a shell in a plan's sandbox.
type OpenShell struct {
	Intent
	plan.ShellOptions
	// Command is empty for the user's shell.
	Command []string `json:"command,omitempty"`
	// Window is zero for no TTY. Term is the value of $TERM for that.
	Window run.Window `json:"window,omitzero"`
	Term   string     `json:"term,omitempty"`
	// Env is as in Drive.
	Env []string `json:"env,omitempty"`
}

// Shell names an open shell.
type Shell struct {
	Request  string `json:"request"`
	Terminal string `json:"terminal"`
	// Resource is its container; empty on the host.
	Resource string `json:"resource,omitempty"`
}

// ShellOpened answers OpenShell. It is not done while a container starts.
type ShellOpened struct {
	Pending
	Shell
	// Confined says that the shell is on the host, and confined as a step is.
	Confined bool   `json:"confined"`
	Warning  string `json:"warning"`
}

// WriteShell is input for a shell.
type WriteShell struct {
	Shell
	run.ShellInput
}

// ReadShell asks for the output that follows the one with the number After.
type ReadShell struct {
	Shell
	After int `json:"after"`
}
