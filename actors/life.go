package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/cluster"
)

// The messages that most actors share.
type (
	// wake says that records of the actor's own may have changed.
	wake struct{}
	// tick is the safety net, and the time to try again what failed.
	tick struct{}
)

// life is one incarnation of an actor. Effects that it starts end with it, and
// their results never reach the next.
type life struct {
	*Tree
	ctx  context.Context
	end  context.CancelFunc
	self *actor.PID
}

func (t *Tree) newLife(self *actor.PID) *life {
	l := &life{Tree: t, self: self}
	l.ctx, l.end = context.WithCancel(t.ctx)
	return l
}

// done is the result of an effect: a function for the actor to call.
type done struct {
	of   *life
	then func()
}

// receive handles the messages that every actor treats alike, and reports whether
// the actor should now look at the message and do what is due.
func receive(l **life, t *Tree, c actor.Context) bool {
	switch message := c.Message().(type) {
	case *actor.Started:
		*l = t.newLife(c.Self())
	case *actor.Stopping, *actor.Restarting:
		if *l != nil {
			(*l).end()
		}
	case done:
		if message.of == *l && (*l).ctx.Err() == nil {
			message.then()
		}
	}
	return *l != nil && (*l).ctx.Err() == nil
}

// perform runs effect outside the mailbox, then what it returns inside. A panic in
// effect becomes the actor's own.
func (l *life) perform(effect func() (then func())) {
	l.effects.Go(func() {
		var then func()
		defer func() {
			if reason := recover(); reason != nil {
				l.Log.Error("an effect panicked", "reason", reason, "stack", string(debug.Stack()))
				then = func() { panic(reason) }
			}
			l.send(done{l, then})
		}()
		then = effect()
	})
}

func (l *life) send(message any) { l.system.Root.Send(l.self, message) }

// batched is the last of a burst of messages.
type batched struct{}

// batcher has an actor do costly work once for all the messages that are in its mailbox.
type batcher struct{ asked bool }

// due reports whether the work is to be done now. If not, it will be.
func (b *batcher) due(l *life, message any) bool {
	_, due := message.(batched)
	if !due && !b.asked {
		l.send(batched{})
	}
	b.asked = !due
	return due
}

// alarm wakes an actor at a time.
type alarm struct{ timer *time.Timer }

// set replaces the last time. Zero is never.
func (a *alarm) set(l *life, at time.Time) {
	if a.timer != nil {
		a.timer.Stop()
	}
	if !at.IsZero() {
		a.timer = time.AfterFunc(time.Until(at), func() { l.send(wake{}) })
	}
}

// ok reports whether a transaction went through. Losing the leadership ends the
// tree, so it needs no handling; anything else is a damaged store or a bug.
func ok(err error) bool {
	if err != nil && !errors.Is(err, cluster.ErrNotLeader) {
		panic(err)
	}
	return err == nil
}

// props makes an actor whose panics are logged with their stack, and shown in the
// status until it has handled a message again.
func (t *Tree) props(name string, produce actor.Producer) *actor.Props {
	guard := func(next actor.ReceiverFunc) actor.ReceiverFunc {
		return func(c actor.ReceiverContext, envelope *actor.MessageEnvelope) {
			defer func() {
				reason := recover()
				if _, restarting := envelope.Message.(*actor.Restarting); !restarting {
					t.notePanic(name, reason)
				}
				if reason != nil {
					t.Log.Error("an actor panicked", "actor", name, "reason", reason, "stack", string(debug.Stack()))
					panic(reason)
				}
			}()
			next(c, envelope)
		}
	}
	return actor.PropsFromProducer(produce, actor.WithReceiverMiddleware(guard))
}

func (t *Tree) notePanic(name string, reason any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if reason == nil {
		delete(t.panics, name)
	} else {
		t.panics[name] = fmt.Sprintf("internal error in the %s, which is being restarted: %v", name, reason)
	}
}
