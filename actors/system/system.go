// Package system holds the state that the actors of one leadership term share, and the interfaces that an actor implements.
package system

import (
	"context"
	"fmt"
	"log/slog"

	"agentsctl/actors/store"
	"agentsctl/domain/fault"
	"agentsctl/transport/terminal"
	"agentsctl/transport/tracker"
)

// Options is what a term begins with.
type Options struct {
	Store   store.Store
	Runners *terminal.Runners
	Log     *slog.Logger
	// DataDir is the controller's own directory, which no workspace may copy.
	DataDir string
	// OnDemand says that no tracker is to be polled, and so no issue started.
	OnDemand bool
	// HandedOver holds the environments that an earlier term or controller had.
	HandedOver map[string][]string
}

// System is shared by the actors and the API. Nothing in it but the Store outlasts the term.
type System struct {
	Options
	Links  *Links
	Slots  *Slots
	Envs   *Environments
	Status *Status
	// Trackers and Relays are shared so that projects share a rate limit, and terminals a jump host.
	Trackers tracker.Clients
	Relays   terminal.Relays

	given   givenSecrets
	logMask lastMask

	// ctx ends all effects. Its cause says why.
	ctx context.Context
	end context.CancelCauseFunc
}

// New returns a system whose effects may run until ctx ends. notify wakes the actors that a change concerns, and must not block.
func New(ctx context.Context, options Options, notify func(Change)) *System {
	s := &System{Options: options, Envs: newEnvironments(options.HandedOver, options.DataDir), Status: newStatus(notify)}
	s.ctx, s.end = context.WithCancelCause(ctx)
	s.Links = newLinks(s, notify)
	s.Slots = newSlots(options.Store, s.Status)
	return s
}

// ReadOnly returns a system with no actors, through which a node that does not lead reads its own copy of the store.
func ReadOnly(records store.Store) *System {
	return New(context.Background(), Options{Store: records}, func(Change) {})
}

// Context returns the context that ends when the system must stop all effects.
func (s *System) Context() context.Context { return s.ctx }

// End stops all effects.
func (s *System) End(cause error) { s.end(cause) }

// Superseded returns why the system has stopped all effects, if a terminal has shown it a later leader.
func (s *System) Superseded() error {
	if cause := context.Cause(s.ctx); fault.Is(cause, fault.Superseded) {
		return fmt.Errorf("this controller has stopped acting: %w", cause)
	}
	return nil
}
