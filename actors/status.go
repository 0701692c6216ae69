package actors

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Link is how the connection to a terminal stands.
type Link string

// The states of a Link. Idle is not connected because nothing needs it.
const (
	Idle Link = "idle"
	Up   Link = "up"
	Down Link = "down"
)

// TerminalStatus is what a terminal's actor last saw.
type TerminalStatus struct {
	Link Link
	// Reason is why the terminal is down or, if it is up, why it takes no new work.
	Reason string
	RootID string
	// Errors holds, by run directory, the calls that the terminal answered with a
	// failure. Each tick repeats them.
	Errors map[string]string
}

// Closed returns why nothing may start on the terminal now; empty if something may.
func (s TerminalStatus) Closed(name string) string {
	switch {
	case s.Link == Down:
		return fmt.Sprintf("terminal %s is down: %s", name, s.Reason)
	case s.Link != Up:
		return "connecting to " + name
	case s.Reason != "":
		return fmt.Sprintf("terminal %s is busy: %s", name, s.Reason)
	}
	return ""
}

// Terminal returns one terminal's status.
func (t *Tree) Terminal(name string) TerminalStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	if status, known := t.terminals[name]; known {
		return status
	}
	return TerminalStatus{Link: Idle}
}

// Terminals returns the status of each terminal that has had an actor.
func (t *Tree) Terminals() map[string]TerminalStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.terminals)
}

// Panics describes the actors that are failing.
func (t *Tree) Panics() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Sorted(maps.Values(t.panics))
}

func (t *Tree) publish(name string, status TerminalStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !reflect.DeepEqual(t.terminals[name], status) {
		t.terminals[name] = status
		t.system.Root.Send(t.root, look(name))
	}
}
