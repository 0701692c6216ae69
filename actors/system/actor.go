package system

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"agentsctl/cluster"
)

// Actor looks after one thing, such as a terminal or a plan. It holds nothing that a restart would
// lose. It may wait for a commit, but never for a terminal or a tracker: Incarnation.Go is for that.
type Actor interface {
	// Reconcile reads how things stand, and does whatever is due. It is called when the actor starts,
	// when it is woken, and after each of its effects. Several of those may share one call.
	Reconcile(Wake)
}

// Stopper is an Actor that has something to do when it is stopped or restarted.
type Stopper interface{ Stop() }

// Wake says why an actor was woken. Most actors need not look.
type Wake struct {
	Changes []Change
	// Tick is the safety net, and the time to try again what failed.
	Tick bool
	// Own says that an effect of the actor's has ended, or that it has asked to be woken.
	Own bool
	// Reconfigured says that the config may have changed. It is also set when the actor starts.
	Reconfigured bool
}

// Mailbox is how an incarnation reaches its own actor.
type Mailbox interface {
	// Send has the actor call then, unless ctx has ended by that time, and then Reconcile.
	Send(ctx context.Context, then func())
	// Go starts a goroutine that the end of the term waits for.
	Go(func())
	// Retire asks the supervisor to stop the actor, if it is no longer needed.
	Retire()
}

// Incarnation is one life of an actor, from a start or a restart to the next. The effects that it
// begins end with it, and their results never reach its successor.
type Incarnation struct {
	*System
	Name string
	// Ctx ends with the incarnation.
	Ctx     context.Context
	Mailbox Mailbox

	alarm *time.Timer
}

// Go runs effect outside the mailbox. The function that effect returns is then called inside,
// unless ctx has ended. ctx must be Ctx, or be derived from it. A panic in effect becomes the actor's own.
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

// WakeAt wakes the actor at a time, in place of the time that was set before. Zero is never.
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

// Succeeded reports whether a transaction went through. Losing the leadership ends every actor,
// so that needs no handling. Any other error is a damaged store or a bug, and restarts the actor.
func Succeeded(err error) bool {
	if err != nil && !errors.Is(err, cluster.ErrNotLeader) {
		panic(err)
	}
	return err == nil
}

// Underway is the one effect that an actor has in hand for an intent.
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
