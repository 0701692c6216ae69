package actors

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"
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

// want has the terminals that items need connect, and lets the others rest.
func (t *Tree) want(terminals map[string]bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !maps.Equal(t.wanted, terminals) {
		t.wanted = terminals
		t.system.Root.Send(t.root, rewant{})
	}
}

func (t *Tree) isWanted(terminal string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.wanted[terminal]
}

// ProjectStatus is what a project's actor last saw.
type ProjectStatus struct {
	// PolledAt is when a poll last went through, and Failure why the last one did not.
	PolledAt time.Time
	Failure  string
	// ForgeFailure is why its pull requests could not be looked at.
	ForgeFailure string
	// Items holds, by key, why the last request about an item failed.
	Items map[string]string
}

// Project returns one project's status.
func (t *Tree) Project(name string) ProjectStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.projects[name]
}

// Trouble returns why an item's tracker cannot be used now; empty if it can.
func (s ProjectStatus) Trouble(key string) string {
	if s.PolledAt.IsZero() && s.Failure == "" {
		return "its tracker has not been polled yet"
	}
	return cmp.Or(s.Items[key], s.Failure)
}

func (t *Tree) publishProject(name string, status ProjectStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.projects[name]
	if t.projects[name] = status; was.Trouble("") != status.Trouble("") || !maps.Equal(was.Items, status.Items) {
		t.system.Root.Send(t.root, readmit{})
	}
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
