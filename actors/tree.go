// Package actors is the supervision tree of one leadership term:
//
//	supervisor ─┬─ dispatcher    grants slots that have become usable, by committing markers
//	            ├─ admissions    seats items, in order and by their groups
//	            ├─ reaper        begins the removal of finished work that is old
//	            ├─ courier       mirrors checkpoints, and tidies what owners left on other terminals
//	            ├─ a terminal    (each) owns the link; launches, fences, awaits and stops runs
//	            ├─ a project     (each) polls its tracker; reads items, and delivers their outboxes
//	            ├─ a container   (each one in use) starts it, checks its health, and stops it
//	            └─ an owner      (each busy plan or item) collects its runs; saves and restores its workspace
//
// The actors do not instruct one another. Each is woken when a record of its own
// changes, asks the domain what is due, and does that; so none holds anything that
// a restart would lose. They wait for commits, never for a terminal or a tracker.
package actors

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
	"agentsctl/transport/tracker"
)

// Options is what a tree works with.
type Options struct {
	Store   store.Store
	Runners *terminal.Runners
	Log     *slog.Logger
	// DataDir is the controller's own directory, which no sandbox may copy.
	DataDir string
	// OnDemand says that no tracker is to be polled, and so no item started.
	OnDemand bool
	// Envs holds the environments that an earlier controller handed over.
	Envs map[string][]string
}

// Tree is a running supervision tree, and what its actors have seen that is not
// worth storing.
type Tree struct {
	Options
	// ctx ends all effects. Its cause says why.
	ctx    context.Context
	end    context.CancelCauseFunc
	system *actor.ActorSystem
	root   *actor.PID
	// effects counts the goroutines that actors have started.
	effects sync.WaitGroup
	clients tracker.Clients
	relays  terminal.Relays

	mu        sync.Mutex
	terminals map[string]TerminalStatus
	// wanted holds the terminals whose links items need.
	wanted   map[string]bool
	projects map[string]ProjectStatus
	grants   map[string]*sync.Mutex
	envs     map[string][]string
	// laneFailures holds why each lane could not be reached, and copyFailures why else an owner's last copy failed.
	laneFailures map[lane]string
	copyFailures map[string]string
	// takingIn lets one terminal's census at a time be committed.
	takingIn sync.Mutex
	// panics holds the last panic of each actor that has not run well since.
	panics map[string]string
}

// Start starts a tree. It has effects until ctx ends or Stop is called.
func Start(ctx context.Context, options Options) *Tree {
	t := &Tree{
		Options: options, terminals: map[string]TerminalStatus{}, grants: map[string]*sync.Mutex{},
		envs: map[string][]string{}, panics: map[string]string{}, projects: map[string]ProjectStatus{}, laneFailures: map[lane]string{}, copyFailures: map[string]string{},
	}
	maps.Copy(t.envs, options.Envs)
	t.ctx, t.end = context.WithCancelCause(ctx)
	// Protoactor would log dead letters with their contents. Panics are logged by guard.
	t.system = actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	// Known by name, because the tree may need its root before spawning returns.
	t.root = t.system.NewLocalPID("supervisor")
	_, _ = t.system.Root.SpawnNamed(t.props(t.root.Id, func() actor.Actor { return &supervisor{tree: t} }), t.root.Id) // The system is new, so the name is free.
	return t
}

// Onlooker returns a tree with no actors, through which a store is only read.
func Onlooker(records store.Store) *Tree {
	return &Tree{Options: Options{Store: records}, ctx: context.Background()}
}

// Stop returns once no actor can commit or send anything more. Runs go on.
func (t *Tree) Stop() {
	t.end(nil)
	stopped := make(chan struct{})
	t.system.Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		switch c.Message().(type) {
		case *actor.Started:
			c.Watch(t.root)
			c.Stop(t.root)
		case *actor.Terminated:
			close(stopped)
		}
	}))
	<-stopped
	t.effects.Wait()
	t.system.Shutdown()
}

// SetEnv gives a plan's runs on the local terminal their environment.
func (t *Tree) SetEnv(plan string, env []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.envs[plan] = env; len(env) == 0 {
		delete(t.envs, plan)
	}
}

// inheritEnv gives a key the environment of the last of some owners that has one.
func (t *Tree) inheritEnv(key string, owners []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, owner := range owners {
		if env := t.envs[owner]; env != nil {
			t.envs[key] = env
		}
	}
}

// Envs returns what SetEnv was given, for a hand-over.
func (t *Tree) Envs() map[string][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.envs)
}

// Environment is what an owner's commands start with on a terminal.
func (t *Tree) Environment(owner, name string, current config.Config) runner.Environment {
	env := runner.Environment{Extra: current.Terminals[name].Env}
	if name == config.Local {
		t.mu.Lock()
		defer t.mu.Unlock()
		env.Base, env.Without = t.envs[owner], current.TokenVariables()
	}
	return env
}

// Superseded returns why the tree has stopped all effects, if a terminal made it.
func (t *Tree) Superseded() error {
	if cause := context.Cause(t.ctx); fault.Is(cause, fault.Superseded) {
		return fmt.Errorf("this controller has stopped acting: %w", cause)
	}
	return nil
}

// heed acts on what a terminal's error says about more than the one call.
func (t *Tree) heed(ctx context.Context, conn *terminal.Conn, err error) {
	switch {
	case fault.Is(err, fault.Superseded):
		t.Log.Error("stopping all effects", "reason", err)
		t.end(err)
	case fault.Is(err, fault.Unreachable) && conn != nil && ctx.Err() == nil:
		conn.Fail(err)
	}
}

// ReadTerminal calls read with a connection to a terminal, or fails at once if that is down.
func (t *Tree) ReadTerminal(ctx context.Context, name string, read func(*terminal.Conn) error) error {
	return t.withTerminal(ctx, loan{terminal: name, purpose: toRead}, read)
}

// AskTerminal calls ask with a connection to a terminal, and again if the link breaks under
// it. It fails if the terminal cannot be reached at the next try.
func (t *Tree) AskTerminal(ctx context.Context, name string, ask func(*terminal.Conn) error) (err error) {
	const tries = 3
	for range tries {
		connected := false
		err = t.withTerminal(ctx, loan{terminal: name, purpose: toAsk}, func(conn *terminal.Conn) error {
			connected = true
			return ask(conn)
		})
		if !connected || !fault.Is(err, fault.Unreachable) {
			break
		}
	}
	if ctx.Err() != nil && err != nil { // The term is over, or the client has gone.
		return fault.New(fault.Unavailable, "the request was cut short: %v", err)
	}
	return err
}

func (t *Tree) withTerminal(ctx context.Context, request loan, use func(*terminal.Conn) error) error {
	ctx, giveBack := context.WithCancel(ctx)
	defer giveBack()
	request.ctx, request.answer = ctx, make(chan lent, 1)
	t.system.Root.Send(t.root, &request)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.ctx.Done():
		return fault.New(fault.Unavailable, "the controller has stopped acting: %v", context.Cause(t.ctx))
	case answer := <-request.answer:
		if answer.err != nil {
			return answer.err
		}
		err := use(answer.conn)
		if request.purpose != toRead { // A log that cannot be read says nothing of the link.
			t.heed(ctx, answer.conn, err)
		}
		return err
	}
}
