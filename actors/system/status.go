package system

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"agentsctl/domain/fault"
)

// Link is the state of the connection to a terminal.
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
	// Errors holds, by run directory, the error of each call that the terminal answered with a failure. These calls are retried
	// at each tick.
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

// ProjectStatus is what a project's actor last saw.
type ProjectStatus struct {
	// PolledAt is when a poll last succeeded. Failure is the error of the latest poll, if it failed.
	PolledAt time.Time
	Failure  string
	// ForgeFailure is why the project's pull requests could not be read.
	ForgeFailure string
	// Issues holds, by issue key, why the last request about an issue failed.
	Issues map[string]string
}

// Trouble returns why an issue's tracker cannot be used now; empty if it can.
func (s ProjectStatus) Trouble(key string) string {
	if s.PolledAt.IsZero() && s.Failure == "" {
		return "its tracker has not been polled yet"
	}
	return cmp.Or(s.Issues[key], s.Failure)
}

// Status holds what the actors have seen that is not worth storing.
type Status struct {
	notify func(Change)

	mu        sync.Mutex
	terminals map[string]TerminalStatus
	projects  map[string]ProjectStatus
	receivers map[string]ReceiverStatus
	// wanted holds the terminals to which some issue needs a connection.
	wanted map[string]bool
	// mirrors holds why the last copy to a mirror failed. The key is the pair of terminals if a terminal could not be reached,
	// and otherwise the owner.
	mirrors map[string]string
	// actors holds the last panic of each actor that has not reconciled successfully since.
	actors map[string]string
}

func newStatus(notify func(Change)) *Status {
	return &Status{
		notify: notify, terminals: map[string]TerminalStatus{}, projects: map[string]ProjectStatus{},
		mirrors: map[string]string{}, actors: map[string]string{}, receivers: map[string]ReceiverStatus{},
	}
}

// Terminal returns one terminal's status.
func (s *Status) Terminal(name string) TerminalStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.terminals[name]
	status.Link = cmp.Or(status.Link, Idle)
	return status
}

// SetTerminal records a terminal's status. Only the terminal's actor calls it.
func (s *Status) SetTerminal(name string, status TerminalStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !reflect.DeepEqual(s.terminals[name], status) {
		s.terminals[name] = status
		s.notify(Change{TerminalStatusChanged, name})
	}
}

// Wanted reports whether an issue needs the link to a terminal.
func (s *Status) Wanted(terminal string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.wanted[terminal]
}

// SetWanted records which terminals issues need, and wakes those terminals' actors to connect. The actor of a terminal that is no
// longer wanted notices at its next tick.
func (s *Status) SetWanted(terminals map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range terminals {
		if !s.wanted[name] {
			s.notify(Change{LinkWanted, name})
		}
	}
	s.wanted = terminals
}

// Project returns one project's status.
func (s *Status) Project(name string) ProjectStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.projects[name]
}

// SetProject records a project's status. Only the project's actor calls it.
func (s *Status) SetProject(name string, status ProjectStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.projects[name]
	s.projects[name] = status
	if was.Trouble("") != status.Trouble("") || !maps.Equal(was.Issues, status.Issues) {
		s.notify(Change{ProjectStatusChanged, name})
	}
}

// MirrorFailure returns why an owner's last copy between a pair of terminals failed; empty if it did not.
func (s *Status) MirrorFailure(owner, pair string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.mirrors[pair], s.mirrors[owner])
}

// NoteMirror records the result of copying an owner's checkpoints between a pair of terminals.
func (s *Status) NoteMirror(owner, pair string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.mirrors, pair)
	delete(s.mirrors, owner)
	if fault.Is(err, fault.Unreachable) {
		s.mirrors[pair] = err.Error()
	} else if err != nil {
		s.mirrors[owner] = err.Error()
	}
}

// FailingActors describes the actors that are being restarted.
func (s *Status) FailingActors() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Values(s.actors))
}

// NoteActor records why an actor is failing. An empty failure clears the record.
func (s *Status) NoteActor(name, failure string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure == "" {
		delete(s.actors, name)
	} else {
		s.actors[name] = failure
	}
}
