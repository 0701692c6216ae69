package system

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"agentsctl/cluster"
)

// Actor manages one thing, such as a terminal or a plan. It holds nothing that a restart would lose. It may block on a commit,
// but never on a terminal or a tracker: such calls go through Incarnation.Go.
type Actor interface {
	// Reconcile reads the current state, and does whatever is due. It is called when the actor starts, when the actor is woken,
	// and after each of the actor's effects. Several of these causes may share one call.
	Reconcile(Wake)
}

// Stopper is an Actor that has something to do when it is stopped or restarted.
type Stopper interface{ Stop() }

// Wake says why an actor was woken. Most actors need not look.
type Wake struct {
	Changes []Change
	// Tick says that the periodic tick has come. It makes up for any missed wake-up, and is the time to retry what failed.
	Tick bool
	// Own says that one of the actor's own effects has ended, or that the actor asked to be woken.
	Own bool
	// Reconfigured says that the config may have changed. It is also set when the actor starts.
	Reconfigured bool
}

// Mailbox is how an incarnation reaches its own actor.
type Mailbox interface {
	// Send has the actor call then and, after it, Reconcile. Neither is called if ctx has ended by that time.
	Send(ctx context.Context, then func())
	// Go starts a goroutine that the end of the term waits for.
	Go(func())
	// Retire asks the supervisor to stop the actor, if it is no longer needed.
	Retire()
}

// Incarnation is one instance of an actor, from a start or a restart until the next restart or stop. The effects that an
// incarnation begins end with it, and their results never reach the next incarnation.
type Incarnation struct {
	*System
	Name string
	// Ctx ends with the incarnation.
	Ctx     context.Context
	Mailbox Mailbox

	alarm *time.Timer
}

// Go runs effect outside the mailbox. The function that effect returns is then called inside the mailbox, unless ctx has ended.
// ctx must be Ctx, or be derived from it. If effect panics, the panic is raised again in the actor.
func (i *Incarnation) Go(ctx context.Context, effect func() (then func())) {
	i.Mailbox.Go(func() {
		var then func()
		defer func() {
			if reason := recover(); reason != nil {
				i.Log.Error("an effect panicked", "reason", reason, "stack", string(debug.Stack()))
				then = func() { panic(reason) }
			}
			i.Mailbox.Send(ctx, then)
		}()
		then = effect()
	})
}

// Wake has the actor reconcile again. It may be called from any goroutine.
func (i *Incarnation) Wake() { i.Mailbox.Send(i.Ctx, func() {}) }

// WakeAt wakes the actor at the given time, and cancels the time that was set before. The zero time means never.
func (i *Incarnation) WakeAt(at time.Time) {
	if i.alarm != nil {
		i.alarm.Stop()
	}
	if !at.IsZero() {
		i.alarm = time.AfterFunc(time.Until(at), i.Wake)
	}
}

// Read calls read with a view of the store. It reports false if the term is over.
func (i *Incarnation) Read(read func(*cluster.Tx)) bool {
	return Succeeded(i.Store.View(func(tx *cluster.Tx) error { read(tx); return nil }))
}

// Commit commits what change writes. It reports false if the term is over.
func (i *Incarnation) Commit(change func(*cluster.Tx)) bool {
	return Succeeded(i.Store.Update(func(tx *cluster.Tx) error { change(tx); return nil }))
}

// Succeeded reports whether a transaction went through. A lost leadership ends every actor, so that error needs no handling. Any
// other error means a damaged store or a bug, so Succeeded panics, which restarts the actor.
func Succeeded(err error) bool {
	if err != nil && !errors.Is(err, cluster.ErrNotLeader) {
		panic(err)
	}
	return err == nil
}

// Underway tracks the one effect that an actor is running, and the intent number that the effect is for.
type Underway struct {
	intent uint64
	cancel context.CancelFunc
}

// Is reports whether the effect for an intent has begun, and has not ended.
func (u *Underway) Is(intent uint64) bool { return u.cancel != nil && u.intent == intent }

// Begin ends any other effect, and returns the context of the new one.
func (u *Underway) Begin(ctx context.Context, intent uint64) context.Context {
	u.End()
	ctx, u.cancel = context.WithCancel(ctx)
	u.intent = intent
	return ctx
}

// End cancels the effect, if it is not over.
func (u *Underway) End() {
	if u.cancel != nil {
		u.cancel()
		u.cancel = nil
	}
}
