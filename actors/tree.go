// Package actors is the supervision tree of one leadership term. Under its one supervisor are the
// actors of the kinds listed below, each kind in a package of its own.
//
// The actors do not instruct one another. Each is woken when a record of its own changes, asks the
// domain what is due, and does that. So none holds anything that a restart would lose.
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
	"agentsctl/actors/retention"
	"agentsctl/actors/system"
	"agentsctl/actors/terminals"
)

// kinds lists every kind of actor. Each says for itself which records wake it.
var kinds = []*system.Kind{
	&terminals.Kind,          // For each terminal: holds the link, and launches, fences, awaits and stops runs.
	&dispatcher.Slots,        // For each terminal: grants the slots that have become usable.
	&dispatcher.Reservations, // One: gives issues their turn.
	&owners.Kind,             // For each active plan or issue: performs the operation that is due.
	&projects.Kind,           // For each project: polls its tracker, and delivers its issues' outboxes.
	&containers.Kind,         // For each container in use: starts it, checks its health, and stops it.
	&mirrors.Copies,          // For each pair of terminals: copies checkpoints to their mirror.
	&mirrors.Cleanups,        // For each terminal: removes what owners have left there.
	&retention.Kind,          // One: begins the deletion of finished work that is old.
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

// Start starts a tree. It has effects until ctx ends, Stop is called, or the tree fails.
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

// Failed ends if the supervisor has panicked. The tree then does nothing more, so its term must end.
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
