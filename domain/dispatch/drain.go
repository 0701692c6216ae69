package dispatch

import (
	"fmt"
	"time"

	"agentsctl/domain/run"
)

// Drain records that a person has told a terminal to start nothing more. The zero Drain bars nothing.
type Drain struct {
	At time.Time `json:"at"`
	By string    `json:"by,omitempty"`
}

// InForce reports whether the terminal is drained.
func (d Drain) InForce() bool { return !d.At.IsZero() }

// Blocks reports whether the drain keeps a run from starting. It lets through only an Owed run, such as an after_run hook, that
// follows a run from before the drain.
func (d Drain) Blocks(r run.Run) bool { return d.InForce() && (!r.Owed || r.QueuedAt.After(d.At)) }

// Drained is the Wait for a terminal that is drained.
func Drained(terminal string) Wait {
	return Waits(TerminalDrained, "When it may work again: agentsctl terminal undrain "+terminal, "terminal %s is drained", terminal)
}

func (w Wait) String() string { return fmt.Sprintf("%s. %s", w.Detail, w.Remedy) }
