package run

import "time"

// A person's shell is no run: it holds no slot, keeps no log, and ends with its client or its link.

// ShellPatience is how long a shell outlives the last sign of its client, which gives one every ShellPulse.
const (
	ShellPatience = time.Minute
	ShellPulse    = 10 * time.Second
)

// Window is the size of a TTY, in characters.
type Window struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// ShellInput is something for a shell. A zero ShellInput only shows that the client is still there.
type ShellInput struct {
	// Number counts, from 1, those that have Data or End. One that is sent again is taken only once.
	Number int    `json:"number,omitempty"`
	Data   []byte `json:"data,omitempty"`
	// End closes the input of a shell that has no TTY, after Data.
	End bool `json:"end,omitempty"`
	// Window is the TTY's new size.
	Window Window `json:"window,omitzero"`
	// HangUp ends the shell, and all that it has started.
	HangUp bool `json:"hang_up,omitempty"`
}

// ShellOutput is what a shell has printed since the last one. A TTY has only Stdout.
type ShellOutput struct {
	// Number counts, from 1, those that are not empty.
	Number int    `json:"number"`
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	// Ended says that nothing follows, and that ExitCode is set.
	Ended    bool `json:"ended,omitempty"`
	ExitCode int  `json:"exit_code,omitempty"`
}
