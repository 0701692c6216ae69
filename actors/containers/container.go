// Package containers has the actor of a resource's container.
package containers

import (
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// Kind has an actor for each resource that is in use, named like the resource.
var Kind = system.Kind{
	Noun: "container",
	New:  func(i *system.Incarnation) system.Actor { return &actor{Incarnation: i} },
	Names: func(_ *system.System, tx *cluster.Tx) (names []string) {
		for name := range store.Resources.Scan(tx, "") {
			names = append(names, name)
		}
		return names
	},
	Needed: func(_ *system.System, tx *cluster.Tx, name string) bool {
		r, _ := store.Resources.Get(tx, name)
		return r.Busy()
	},
	WokenBy: []system.Trigger{{Topic: store.Resources.Name, Name: system.SameID}, {Topic: store.Runs.Name}},
	Ticks:   true,
}

// actor starts, checks and stops one container.
type actor struct {
	*system.Incarnation
	terminal string
	underway system.Underway

	checkups container.Checkups
	checking bool
	// checkAt is zero in a new actor, which therefore checks a running container at once.
	checkAt time.Time
}

func (a *actor) Reconcile(wake system.Wake) {
	if !a.concerns(wake) {
		return
	}
	r, current, loaded := a.change((*container.Machine).Settle)
	if !loaded {
		return
	}
	a.terminal = r.Terminal
	if due := r.Due(); due == container.None {
		a.underway.End()
	} else if !a.underway.Is(r.Intent) {
		a.begin(due, r, current)
	}
	a.watch(r, current)
	if !r.Busy() {
		a.Envs.Set(system.KeyOfResource(a.Name), nil)
		a.Mailbox.Retire()
	}
}

// concerns is false if all that has happened is a change to the runs of other terminals.
func (a *actor) concerns(wake system.Wake) bool {
	if wake.Tick || wake.Reconfigured || wake.Own {
		return true
	}
	return slices.ContainsFunc(wake.Changes, func(c system.Change) bool { return c.Topic != store.Runs.Name || system.FirstPart(c.ID) == a.terminal })
}

// change commits a transition under the same lock as the terminal's slot grants. So no run is marked for a container that is
// found to be unused, and the runs that waited for the container are marked at once.
func (a *actor) change(transition func(*container.Machine)) (r container.Resource, current config.Config, loaded bool) {
	if !a.Read(func(tx *cluster.Tx) { r, _ = store.Resources.Get(tx, a.Name) }) || r.Name == "" {
		return r, current, true
	}
	err := a.Slots.Commit(r.Terminal, func(tx *cluster.Tx) error {
		m := store.LoadResource(tx, a.Name)
		if m.Resource.Name != "" {
			transition(m)
			store.SaveResource(tx, m)
		}
		r, current = m.Resource, a.Store.Config(tx)
		if m.Erased {
			r = container.Resource{}
		}
		if !r.Named() && !r.Busy() {
			a.Store.TrimResources(tx)
		}
		return nil
	})
	return r, current, system.Succeeded(err)
}

func (a *actor) begin(due container.Effect, r container.Resource, current config.Config) {
	var source string
	var first container.First
	var secrets []string
	read := a.Read(func(tx *cluster.Tx) {
		source = a.Store.SourceOfSandbox(tx, r)
		first = store.FirstOfSandbox(tx, r)
		for _, user := range r.Users {
			secrets = append(secrets, a.SecretsOf(tx, user).Named()...)
		}
	})
	if !read {
		return
	}
	need := system.Need{Terminal: r.Terminal, Purpose: system.ToFinish, Owner: r.Name}
	if due == container.Up {
		a.Envs.Inherit(system.KeyOfResource(r.Name), r.Users, secrets)
	}
	if due == container.Up && len(r.Users) > 0 { // With no users, the request is a person's, which does not wait for a drained terminal.
		need.Purpose = system.ToBegin
	}
	ctx, named := a.underway.Begin(a.Ctx, r.Intent), a.Envs.Container(r, current)
	a.Go(ctx, func() func() {
		outcome := container.Outcome{Intent: r.Intent}
		err := a.Links.Use(ctx, need, func(conn *terminal.Conn) (err error) {
			defer failpoint.Reach("after-container-" + string(due))
			if due != container.Up {
				return conn.StopContainer(ctx, runner.StopContainer{Container: named, Remove: due == container.Discard})
			}
			start := runner.StartContainer{
				Container: named, Source: source, First: first, Accept: r.Accept, Recreate: r.Recreate, Timeout: current.Containers.StartTimeout.Duration,
			}
			outcome.Started, err = conn.StartContainer(ctx, start)
			return err
		})
		outcome.Error = a.SecretsOfCommand(current, named.Env.Base).Hider().Fault(fault.From(err))
		return func() {
			a.underway.End()
			a.checkAt = time.Now().Add(current.Containers.HealthInterval.Duration)
			a.checkups = container.Checkups{}
			a.change(func(m *container.Machine) { m.Finish(outcome) })
		}
	})
}

// watch checks a running container's health when a check is due. If the terminal does not answer, the check does not count.
func (a *actor) watch(r container.Resource, current config.Config) {
	limits := current.Containers
	if r.State != container.Running || a.checking {
		return
	}
	if latest := time.Now().Add(limits.HealthInterval.Duration); a.checkAt.After(latest) { // The config has changed.
		a.checkAt = latest
	}
	if time.Now().Before(a.checkAt) {
		a.WakeAt(a.checkAt)
		return
	}
	a.checking = true
	check := runner.CheckContainer{Container: a.Envs.Container(r, current), ID: r.ID}
	a.Go(a.Ctx, func() func() {
		var health container.Health
		err := a.Links.Use(a.Ctx, system.Need{Terminal: r.Terminal, Purpose: system.ToFinish, Owner: r.Name}, func(conn *terminal.Conn) (err error) {
			health, err = conn.CheckContainer(a.Ctx, check)
			return err
		})
		return func() {
			a.checking = false
			a.checkAt = time.Now().Add(limits.HealthInterval.Duration)
			if err == nil && a.checkups.Fatal(r.ID, health, limits.HealthFailures) {
				a.lose(r, health)
			}
		}
	})
}

func (a *actor) lose(checked container.Resource, health container.Health) {
	a.change(func(m *container.Machine) {
		if m.Resource.Intent == checked.Intent { // If not, it may have been stopped and started since the check.
			m.Lose(checked.ID, "its health check failed: "+health.Trouble)
		}
	})
}
