package dispatch

import "fmt"

// Reason names, for scripts, what an issue is waiting for.
type Reason string

// The reasons.
const (
	// Nothing is for an issue that is being worked.
	Nothing         Reason = "nothing"
	Person          Reason = "person"
	NoRoute         Reason = "no_route"
	BadLabel        Reason = "label"
	Blocker         Reason = "blocker"
	Capability      Reason = "cap"
	Slot            Reason = "slot"
	Container       Reason = "container"
	Group           Reason = "group"
	BackOff         Reason = "back_off"
	AgentPaused     Reason = "agent_paused"
	TerminalDown    Reason = "terminal_down"
	TerminalDrained Reason = "terminal_drained"
	Tracker         Reason = "tracker"
	PullRequest     Reason = "pull_request"
	Requested       Reason = "errand"
)

// Wait is what holds an issue up, and what a person can do about it.
type Wait struct {
	Reason Reason `json:"reason"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// Waits formats a Wait.
func Waits(reason Reason, remedy, format string, args ...any) Wait {
	return Wait{reason, fmt.Sprintf(format, args...), remedy}
}

// ByItself is the remedy for a wait that needs none.
const ByItself = "Nothing; it goes on by itself."

// Unreachable is the Wait for a terminal that takes no work, for the reason given.
func Unreachable(terminal, closed string) Wait {
	return Waits(TerminalDown, "It goes on when the terminal does. If that is gone for good: agentsctl terminal abandon "+terminal, "%s", closed)
}
