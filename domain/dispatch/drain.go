package dispatch

import (
	"fmt"
	"time"

	"agentsctl/domain/run"
)

// Drain is a person's word that a terminal is to start nothing more. The zero one bars nothing.
type Drain struct {
	At time.Time `json:"at"`
	By string    `json:"by,omitempty"`
}

// InForce reports whether the terminal is drained.
func (d Drain) InForce() bool { return !d.At.IsZero() }

// Bars lets through only what closes a run from before the drain.
func (d Drain) Bars(r run.Run) bool { return d.InForce() && (!r.Owed || r.QueuedAt.After(d.At)) }

// Drained is the Wait for a terminal that is.
func Drained(terminal string) Wait {
	return Waits(TerminalDrained, "When it may work again: agentsctl terminal undrain "+terminal, "terminal %s is drained", terminal)
}

func (w Wait) String() string { return fmt.Sprintf("%s. %s", w.Detail, w.Remedy) }
