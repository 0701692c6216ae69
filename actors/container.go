package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// containerAtRest is sent by a container's actor that has nothing left to do.
type containerAtRest string

// containerActor starts, checks and stops one resource's container.
type containerActor struct {
	tree *Tree
	*life
	name     string
	underway underway

	checkups container.Checkups
	checking bool
	// checkAt is zero in a new actor, which so checks a running container at once.
	checkAt time.Time
	alarm   alarm
}

// EnvOf is the key under which SetEnv takes the environment of a resource's tools.
func EnvOf(resource string) string { return "/" + resource }

func (t *Tree) tools(owner, name string, current config.Config) runner.Tools {
	settings := current.Terminals[name]
	return runner.Tools{Engine: settings.ContainerEngine, CLI: settings.Devcontainer, Env: t.Environment(owner, name, current)}
}

// ContainerOf names a resource's container to a runner.
func (t *Tree) ContainerOf(r container.Resource, current config.Config) runner.Container {
	return runner.Container{
		Tools: t.tools(EnvOf(r.Name), r.Terminal, current), Resource: r.Name, Location: r.Location,
		Existing: r.Type == container.Existing, Sandbox: !r.Named(), Intent: r.Intent,
	}
}

func (a *containerActor) Receive(c actor.Context) {
	if !receive(&a.life, a.tree, c) {
		return
	}
	r, current, loaded := a.change((*container.Machine).Settle)
	if !loaded {
		return
	}
	if due := r.Due(); due == container.None {
		a.underway.end()
	} else if !a.underway.is(r.Intent) {
		a.begin(due, r, current)
	}
	if a.watch(r, current); !r.Busy() {
		a.SetEnv(EnvOf(a.name), nil)
		c.Send(c.Parent(), containerAtRest(a.name))
	}
}

// change commits a transition in turn with the terminal's grants, so that no run is marked
// for a container that is found unused, and those that waited for it are marked at once.
func (a *containerActor) change(transition func(*container.Machine)) (r container.Resource, current config.Config, loaded bool) {
	if !ok(a.Store.View(func(tx *cluster.Tx) error { r, _ = store.Resources.Get(tx, a.name); return nil })) || r.Name == "" {
		return r, current, true
	}
	err := a.UpdateOn(r.Terminal, func(tx *cluster.Tx) error {
		m := store.LoadResource(tx, a.name)
		if m.Resource.Name != "" {
			transition(m)
			store.SaveResource(tx, m)
		}
		if r, current = m.Resource, a.Store.Config(tx); m.Erased {
			r = container.Resource{}
		}
		if !r.Named() && !r.Busy() {
			a.Store.TrimResources(tx)
		}
		return nil
	})
	return r, current, ok(err)
}

func (a *containerActor) begin(due container.Effect, r container.Resource, current config.Config) {
	var source string
	if !ok(a.Store.View(func(tx *cluster.Tx) error { source = a.Store.SourceOfSandbox(tx, r); return nil })) {
		return
	}
	ctx, request := a.underway.begin(a.ctx, r.Intent), loanFor(r.Terminal, due == container.Up && len(r.Users) > 0) // A person does not wait for a drained terminal.
	if due == container.Up {
		a.inheritEnv(EnvOf(r.Name), r.Users)
	}
	named := a.ContainerOf(r, current)
	a.perform(func() func() {
		outcome := container.Outcome{Intent: r.Intent}
		outcome.Error = a.tree.persist(ctx, request, func(conn *terminal.Conn) (err error) {
			defer failpoint.Reach("after-container-" + string(due))
			if due != container.Up {
				return conn.StopContainer(ctx, runner.StopContainer{Container: named, Remove: due == container.Discard})
			}
			start := runner.StartContainer{Container: named, Source: source, Recreate: r.Recreate, Timeout: current.Containers.StartTimeout.Duration}
			outcome.Started, err = conn.StartContainer(ctx, start)
			return err
		})
		return func() {
			if ctx.Err() == nil {
				a.underway.end()
				a.checkAt, a.checkups = time.Now().Add(current.Containers.HealthInterval.Duration), container.Checkups{}
				a.change(func(m *container.Machine) { m.Finish(outcome) })
			}
		}
	})
}

// watch checks a running container's health when that is due. A terminal that does not answer says nothing of it.
func (a *containerActor) watch(r container.Resource, current config.Config) {
	limits := current.Containers
	if r.State != container.Running || a.checking {
		return
	}
	if latest := time.Now().Add(limits.HealthInterval.Duration); a.checkAt.After(latest) { // The config has changed.
		a.checkAt = latest
	}
	if time.Now().Before(a.checkAt) {
		a.alarm.set(a.life, a.checkAt)
		return
	}
	l, check := a.life, runner.CheckContainer{Container: a.ContainerOf(r, current), ID: r.ID}
	a.checking = true
	a.perform(func() func() {
		var health container.Health
		err := l.withTerminal(l.ctx, loanFor(r.Terminal, false), func(conn *terminal.Conn) (err error) {
			health, err = conn.CheckContainer(l.ctx, check)
			return err
		})
		return func() {
			a.checking, a.checkAt = false, time.Now().Add(limits.HealthInterval.Duration)
			if err == nil && a.checkups.Fatal(r.ID, health, limits.HealthFailures) {
				a.change(func(m *container.Machine) {
					if m.Resource.Intent == r.Intent { // If not, it may have been stopped and started since.
						m.Lose(r.ID, "its health check failed: "+health.Trouble)
					}
				})
			}
		}
	})
}
