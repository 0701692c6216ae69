// Package actors is the supervision tree of one leadership term. It has one supervisor, whose children are actors of the kinds
// listed below. Each kind is in a package of its own.
//
// The actors do not instruct one another. Each actor is woken when one of its records changes, asks the domain what is due, and
// does that work. As a result, no actor holds anything that a restart would lose.
package actors

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/containers"
	"agentsctl/actors/dispatcher"
	"agentsctl/actors/mirrors"
	"agentsctl/actors/owners"
	"agentsctl/actors/projects"
	"agentsctl/actors/receivers"
	"agentsctl/actors/retention"
	"agentsctl/actors/system"
	"agentsctl/actors/terminals"
)

// kinds lists every kind of actor. Each says for itself which records wake it.
var kinds = []*system.Kind{
	&terminals.Kind,          // For each terminal: holds the link, and launches, fences, awaits and stops runs.
	&dispatcher.Slots,        // For each terminal: grants the slots that have become usable.
	&dispatcher.Reservations, // Only one: gives issues their reservations.
	&owners.Kind,             // For each active plan or issue: performs the operation that is due.
	&projects.Kind,           // For each project: polls its tracker, and delivers its issues' outboxes.
	&containers.Kind,         // For each container in use: starts it, checks its health, and stops it.
	&mirrors.Copies,          // For each pair of terminals: copies checkpoints to their mirror.
	&mirrors.Cleanups,        // For each terminal: removes what owners have left there.
	&receivers.Kind,          // For each receiver of notices: sends it what follows its cursor.
	&retention.Kind,          // Only one: begins the deletion of finished work that is old.
}

// Tree is a running supervision tree.
type Tree struct {
	*system.System
	actors     *actor.ActorSystem
	supervisor *actor.PID
	// effects counts the goroutines that actors have started.
	effects sync.WaitGroup
	// failed ends, with the reason as its cause, if the supervisor itself panics.
	failed context.Context
	fail   context.CancelCauseFunc
}

// Start starts a tree. Its actors work until ctx ends, Stop is called, or the tree fails.
func Start(ctx context.Context, options system.Options) *Tree {
	// Protoactor would log dead letters with their contents, which may be secret.
	t := &Tree{actors: actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))}
	t.failed, t.fail = context.WithCancelCause(context.Background())
	// The supervisor is known by name, because its children may need it before spawning returns.
	t.supervisor = t.actors.NewLocalPID("supervisor")
	t.System = system.New(ctx, options, func(change system.Change) { t.actors.Root.Send(t.supervisor, changed{change}) })
	props := actor.PropsFromProducer(func() actor.Actor { return &supervisor{tree: t} })
	_, _ = t.actors.Root.SpawnNamed(props, t.supervisor.Id) // The actor system is new, so the name is free.
	return t
}

// Failed returns a context that ends if the supervisor panics. The tree then does nothing more, so the caller must end the term.
func (t *Tree) Failed() context.Context { return t.failed }

// Stop returns once no actor can commit or send anything more. Runs go on.
func (t *Tree) Stop() {
	t.End(errors.New("the term is over"))
	stopped := make(chan struct{})
	t.actors.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		switch c.Message().(type) {
		case *actor.Started:
			c.Watch(t.supervisor)
			c.Stop(t.supervisor)
		case *actor.Terminated:
			close(stopped)
		}
	}))
	<-stopped
	t.effects.Wait()
	t.actors.Shutdown()
}
