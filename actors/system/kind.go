package system

import (
	"maps"
	"slices"

	"agentsctl/actors/store"
	"agentsctl/cluster"
)

// Kind describes one kind of actor to the supervisor. Each actor of a kind has a name, such as that of its terminal.
type Kind struct {
	// Noun names the kind in logs and in the status.
	Noun string
	New  func(*Incarnation) Actor
	// Names lists the names that may need an actor. It is called when a term begins, and when the config changes.
	Names func(*System, *cluster.Tx) []string
	// Needed reports whether a name needs an actor now.
	Needed func(s *System, tx *cluster.Tx, name string) bool
	// WokenBy lists the changes that concern this kind. A change of the config wakes every actor.
	WokenBy []Trigger
	// Ticks says that the actor is also woken on each tick.
	Ticks bool
	// GiveUp, if it is set, is called for an actor that keeps panicking, in place of another restart.
	GiveUp func(s *System, name, reason string)
}

// Change names a record that was written, or something in memory that has changed.
type Change struct {
	// Topic is the name of a table, or one of the constants below.
	Topic, ID string
}

// The topics that are not tables. The comment on each topic says what the Change's ID names.
const (
	TerminalStatusChanged = "terminal status"  // The terminal.
	LinkWanted            = "link wanted"      // The terminal.
	ProjectStatusChanged  = "project status"   // The project.
	ReceiverRetried       = "receiver retried" // The receiver's ID.
)

// Trigger says which actors of a kind the changes of one topic wake.
type Trigger struct {
	Topic string
	// Name returns the actor's name, given the ID of the change. If it is nil, each actor of the kind that is running is woken.
	Name func(id string) string
}

// SameID is a Trigger.Name for an actor that is named by the whole ID.
func SameID(id string) string { return id }

// FirstPart is a Trigger.Name for an actor that is named by the first part of the ID.
func FirstPart(id string) string {
	first, _ := store.Split(id)
	return first
}

// SecondPart is a Trigger.Name for an actor that is named by the second part of the ID.
func SecondPart(id string) string {
	_, second := store.Split(id)
	return second
}

// Single is Kind.Names for a kind that has one actor, whose name is empty.
func Single(*System, *cluster.Tx) []string { return []string{""} }

// TerminalNames is Kind.Names for a kind that has an actor for each terminal.
func TerminalNames(s *System, tx *cluster.Tx) []string {
	return slices.Collect(maps.Keys(s.Store.Config(tx).Terminals))
}

// IsTerminal is Kind.Needed for a kind that has an actor for each terminal.
func IsTerminal(s *System, tx *cluster.Tx, name string) bool {
	_, configured := s.Store.Config(tx).Terminals[name]
	return configured
}
