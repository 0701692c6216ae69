// Package work holds the rules that plans and issues share. Each of the two is an owner: it has a
// workspace on a terminal, checkpoints of that workspace, and at most one run.
//
// An owner is always in some Activity. If that activity needs a terminal, Owner.Due returns an
// Operation with all of its arguments. The leader performs the operation, perhaps more than once,
// and gives the Outcome to Owner.Finish. A rollback, an apply, a move and a deletion are each a
// Request: a person asks for it, and it takes the owner through one or two activities.
//
// Like the rest of the domain, this package reads no clock, disk or network.
package work

import (
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// Base is the part of its record that every owner has.
type Base struct {
	Activity Activity `json:"activity,omitempty"`
	// Intent numbers the activities. An operation and its outcome both carry the number, so the terminal can ignore a late copy
	// of an operation, and the owner can ignore a late outcome.
	Intent uint64 `json:"intent"`
	// Era counts the deletions of checkpoints. Content that was saved in an earlier era, and
	// not yet recorded, may have been removed from the terminal since.
	Era uint64 `json:"era,omitempty"`
	// Runs and Checkpoints are the counters from which ids are made.
	Runs        int `json:"runs"`
	Checkpoints int `json:"checkpoints"`
	// UpdatedAt is when anything last happened to the owner. Its retention period starts there.
	UpdatedAt time.Time `json:"updated_at,omitzero"`
}

// Stored gives a transition the records that are too many or too large to load each time.
type Stored interface {
	Config() config.Config
	Checkpoint(number int) (checkpoint.Record, bool)
	Resource(name string) (container.Resource, bool)
	// Upgrading reports whether the cluster still has a node of the previous release. That
	// node may lead next, so nothing may be begun which it could not finish.
	Upgrading() bool
}

// Changes is what a transition asks to have stored, besides the owner's record and its run.
type Changes struct {
	// Command is set when the owner has a new run.
	Command *run.Command
	// Finished is a run that has ended, and that the owner no longer tracks.
	Finished *run.Run
	// Checkpoint is a checkpoint that was taken, and Dropped is a checkpoint that was deleted.
	Checkpoint, Dropped *checkpoint.Record
	Cleanups            []Cleanup
	Events              []event.Event
	// Erased says that the owner was deleted. Of these changes, only Cleanups and Events are then stored.
	Erased bool
}

// Machine holds an owner through one transition. The machines of plans and issues embed it.
// Its methods change the owner's record and its run, and add to its Changes. The caller commits
// all of that together, or nothing.
type Machine struct {
	// Run is the owner's current run, if it has one.
	Run *run.Run
	Now time.Time
	// By names the client that asked for this transition, if a client did.
	By string

	rules   Rules
	stored  Stored
	base    *Base
	request *Request
	changes *Changes
}

// NewMachine returns a machine that works on the given parts of an owner's own machine.
func NewMachine(rules Rules, stored Stored, base *Base, request *Request, changes *Changes) Machine {
	return Machine{rules: rules, stored: stored, base: base, request: request, changes: changes}
}

// Core implements Owner.
func (m *Machine) Core() *Machine { return m }

// Base returns the shared part of the owner's record.
func (m *Machine) Base() Base { return *m.base }

// Changed returns the shared part of what the transitions so far ask to have stored.
func (m *Machine) Changed() Changes { return *m.changes }

// Emit adds an event to the owner's history.
func (m *Machine) Emit(kind event.Type, format string, args ...any) {
	m.base.UpdatedAt = m.Now
	m.changes.Events = append(m.changes.Events, event.Event{At: m.Now, Owner: m.rules.ID(), Type: kind, By: m.By, Message: fmt.Sprintf(format, args...)})
}

// Begin puts the owner in an activity, with a new intent.
func (m *Machine) Begin(activity Activity) {
	m.base.Activity = activity
	m.NewIntent()
}

// NewIntent raises the intent, so that the outcome of any operation that is under way will be ignored.
func (m *Machine) NewIntent() {
	m.base.Intent = m.rules.NextIntent(m.base.Intent)
	m.base.UpdatedAt = m.Now
}

// HoldsSlot reports whether the owner may have a process on its terminal.
func (m *Machine) HoldsSlot() bool { return m.Run != nil && m.Run.HoldsSlot() }

// WithdrawRun asks for the owner's run to be stopped. A run that has not started will never start.
func (m *Machine) WithdrawRun() {
	if m.Run != nil && m.Run.Phase != run.Ended {
		*m.Run = m.Run.Withdraw(m.Now)
	}
}
