package actors

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/system"
)

// child names one actor.
type child struct {
	kind *system.Kind
	name string
}

func (c child) String() string { return strings.TrimSpace(c.kind.Noun + " " + c.name) }

// The messages that a host gets, besides system.Wake.
type (
	// callback carries the part of an effect that must run in the actor's mailbox.
	callback struct {
		ctx  context.Context
		then func()
	}
	// reconcile is queued behind a burst of other messages, so that the whole burst shares one call of Reconcile.
	reconcile struct{}
)

// host runs a system.Actor as a protoactor actor. A restart makes a new host, and so a new incarnation.
type host struct {
	tree *Tree
	child
	self *actor.PID

	actor system.Actor
	ctx   context.Context
	end   context.CancelFunc
	// pending collects the reasons for which the actor was woken since it last reconciled. It is nil if there are none.
	pending *system.Wake
}

func (h *host) Receive(c actor.Context) {
	defer h.reportPanic()
	switch message := c.Message().(type) {
	case *actor.Started:
		h.self = c.Self()
		h.ctx, h.end = context.WithCancel(h.tree.Context())
		h.actor = h.kind.New(&system.Incarnation{System: h.tree.System, Name: h.name, Ctx: h.ctx, Mailbox: h})
		h.wake(system.Wake{Reconfigured: true})
	case *actor.Stopping, *actor.Restarting:
		h.stop()
	case *actor.Stopped:
		h.tree.Status.NoteActor(h.String(), "")
	case system.Wake:
		h.wake(message)
	case callback:
		if message.ctx.Err() == nil {
			message.then()
			h.wake(system.Wake{Own: true})
		}
	case reconcile:
		h.reconcile()
	}
}

func (h *host) wake(wake system.Wake) {
	if h.pending == nil {
		h.pending = &system.Wake{}
		h.tree.actors.Root.Send(h.self, reconcile{})
	}
	h.pending.Changes = append(h.pending.Changes, wake.Changes...)
	h.pending.Tick = h.pending.Tick || wake.Tick
	h.pending.Own = h.pending.Own || wake.Own
	h.pending.Reconfigured = h.pending.Reconfigured || wake.Reconfigured
}

func (h *host) reconcile() {
	wake := h.pending
	h.pending = nil
	if wake != nil && h.ctx.Err() == nil {
		h.actor.Reconcile(*wake)
		h.tree.Status.NoteActor(h.String(), "")
	}
}

func (h *host) stop() {
	if stopper, stops := h.actor.(system.Stopper); stops {
		stopper.Stop()
	}
	if h.end != nil {
		h.end()
	}
}

// reportPanic logs a panic and shows it in the status, and then lets the supervisor handle it.
func (h *host) reportPanic() {
	if reason := recover(); reason != nil {
		h.tree.Log.Error("an actor panicked", "actor", h.String(), "reason", reason, "stack", string(debug.Stack()))
		h.tree.Status.NoteActor(h.String(), fmt.Sprintf("internal error in the actor of %s, which is being restarted: %v", h, reason))
		panic(reason)
	}
}

// Send implements system.Mailbox.
func (h *host) Send(ctx context.Context, then func()) {
	h.tree.actors.Root.Send(h.self, callback{ctx, then})
}

// Go implements system.Mailbox.
func (h *host) Go(effect func()) { h.tree.effects.Go(effect) }

// Retire implements system.Mailbox.
func (h *host) Retire() { h.tree.actors.Root.Send(h.tree.supervisor, retiring(h.child)) }
