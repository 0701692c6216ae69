package run

import "time"

// State is what a run's directory shows.
type State string

const (
	// Alive means that the shim holds the lock on its claim.
	Alive State = "alive"
	// Exited means that the shim recorded an exit.
	Exited State = "exited"
	// Vanished means that the shim is gone and recorded nothing.
	Vanished State = "vanished"
	// Fenced means that a tombstone has claimed the directory, so nothing has started there and nothing can.
	Fenced State = "fenced"
)

// Observation is a terminal's answer about one run directory. Unless State is
// Alive, no process of the run is left.
type Observation struct {
	Dir   string
	State State
	// Launched says that the request being answered is the one that started the run.
	Launched bool
	// LaunchError is why the launch before a fence failed, if that is known.
	LaunchError string
	// Refusal is why the controller fenced the directory in place of launching there. The run then ends, and is not tried again.
	Refusal string
	Exit    Exit
	Report  Report
}

// Cause is why a shim stopped its command.
type Cause string

// The causes of a stop.
const (
	ByDeadline Cause = "deadline"
	ByStall    Cause = "stall"
	ByRequest  Cause = "request"
	// ByAllowance is an agent that has used the tokens or the cost that were left.
	ByAllowance Cause = "allowance"
	// ByAnswer is an agent that had answered, and did not exit.
	ByAnswer Cause = "answer"
	// ByShutdown is a signal from elsewhere, such as a machine that is powering off.
	ByShutdown Cause = "shutdown"
	// ByContainer is a container that stopped, or was removed, under the command.
	ByContainer Cause = "container"
	// ByLog is a log that could not be written, as on a full disk.
	ByLog Cause = "log"
)

// Exit is how a command ended, as its shim recorded it.
type Exit struct {
	// Code is the exit status, or 128 plus the number of the signal that ended it.
	Code    int   `json:"code"`
	Stopped Cause `json:"stopped,omitempty"`
	// Limit is the deadline or stall limit that was passed.
	Limit time.Duration `json:"limit,omitempty"`
	// LogError is why the logs lack some of the output.
	LogError string `json:"log_error,omitempty"`
	// Totals is the thread's running total by the CLI's own file. It is read only if the run was stopped or failed.
	Totals Usage `json:"totals,omitzero"`
	// StartError is why the command could not be started.
	StartError string `json:"start_error,omitempty"`
	// Confined says that the runner confined the command.
	Confined bool `json:"confined,omitempty"`
	// Refused says that StartError is the runner's own refusal, and not a fault of the program.
	Refused bool          `json:"refused,omitempty"`
	At      time.Time     `json:"at"`
	Took    time.Duration `json:"took"`
}

// Report is what a run's logs say.
type Report struct {
	// Finished says that an agent's CLI closed its turn without an error.
	Finished bool
	Message  string
	// Remark is the last thing that an agent said, whether or not it had finished.
	Remark string
	Thread string
	// Totals is the thread's running total, if the CLI gave one.
	Totals Usage
	// Metered is what the run's events add up to. It is set only if there are no Totals.
	Metered Usage
	// Class is set where the CLI's own fields or wording settle it.
	Class Class
	// Error is the text of the CLI's error field.
	Error string
	// Opening is the start of a script's output, where Message and Stderr have only its end.
	Opening string
	// Stderr is the end of standard error.
	Stderr  string
	ResetAt time.Time
	// Denied lists what the agent was not let do, by its CLI or by confinement.
	Denied []string
	// Silent says that both logs are empty.
	Silent bool
	// Unreadable is why the logs could not be read. The other fields are then empty.
	Unreadable string
}
