package store

import (
	"slices"
	"strings"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Lookup finds resources within a transaction.
func Lookup(tx *cluster.Tx) container.Lookup {
	return func(name string) (container.Resource, bool) {
		r, found := Resources.Get(tx, name)
		return r, found && !r.Removing
	}
}

func (s stored) Resource(name string) (container.Resource, bool) { return Lookup(s.tx)(name) }

// LoadResource returns a machine that holds a resource and the runs that name it; empty if there is no such resource.
func LoadResource(tx *cluster.Tx, name string) *container.Machine {
	m := loadRecord(tx, name)
	if m.Resource.Name != "" {
		m.Runs = slices.DeleteFunc(Runs.All(tx, Under(m.Resource.Terminal)), func(r run.Run) bool { return r.Container.Resource != name })
	}
	return m
}

// loadRecord is LoadResource for a transition that leaves the rest to the resource's actor.
func loadRecord(tx *cluster.Tx, name string) *container.Machine {
	r, _ := Resources.Get(tx, name)
	return &container.Machine{Resource: r, Now: time.Now().UTC()}
}

// SaveResource writes all that a machine's transitions changed.
func SaveResource(tx *cluster.Tx, m *container.Machine) {
	switch name := m.Resource.Name; {
	case name == "":
	case m.Erased:
		Resources.Delete(tx, name)
	default:
		Resources.Put(tx, name, m.Resource)
	}
	for _, r := range m.Ended {
		PutRun(tx, r, nil)
	}
	record(tx, m.Events)
}

func changeRecord(tx *cluster.Tx, name string, transition func(*container.Machine)) {
	m := loadRecord(tx, name)
	transition(m)
	SaveResource(tx, m)
}

// useContainer makes an owner a user of the container that its run is waiting for. dir is its workspace.
func useContainer(tx *cluster.Tx, r *run.Run, dir, session string) {
	if r == nil || r.Phase != run.Queued || r.Container.Resource == "" {
		return
	}
	name := r.Container.Resource
	Uses.Put(tx, ID(r.Owner, name), name)
	changeRecord(tx, name, func(m *container.Machine) {
		if m.Resource.Name == "" && strings.HasPrefix(name, container.SandboxPrefix) {
			m.Resource = container.OfSandbox(name, r.Terminal, dir)
		}
		m.Use(r.Owner, session)
	})
}

func releaseContainers(tx *cluster.Tx, owner string) {
	for _, name := range Uses.All(tx, Under(owner)) {
		Uses.Delete(tx, ID(owner, name))
		changeRecord(tx, name, func(m *container.Machine) { m.Release(owner) })
	}
}

// dropContainers is for an owner whose workspaces are gone.
func dropContainers(tx *cluster.Tx, owner string) {
	releaseContainers(tx, owner)
	own := container.SandboxPrefix + owner
	for name := range Resources.Scan(tx, own) {
		if name == own || strings.HasPrefix(name, own+".") {
			changeRecord(tx, name, (*container.Machine).Drop)
		}
	}
}

// TrimResources keeps the records of containers that are over within their limit.
func (s Store) TrimResources(tx *cluster.Tx) {
	var all []container.Resource
	tx.Peek(func() { all = Resources.All(tx, container.SandboxPrefix) }) // The next trim sees to one that stops meanwhile.
	keep := s.Config(tx).Containers.Keep
	if len(all) <= keep {
		return
	}
	over := slices.DeleteFunc(all, func(r container.Resource) bool { return mayGoOn(tx, r) })
	for _, r := range container.OverLimit(over, keep) {
		changeRecord(tx, r.Name, (*container.Machine).Drop)
	}
}

// mayGoOn reports whether a sandbox's plan or issue is unfinished, and so may still need its container's volumes and threads.
func mayGoOn(tx *cluster.Tx, r container.Resource) bool {
	owner, _, _ := strings.Cut(strings.TrimPrefix(r.Name, container.SandboxPrefix), ".")
	if p, found := Plans.Get(tx, owner); found {
		return !p.Ended()
	}
	i, found := Issues.Get(tx, owner)
	return found && i.Known() && !i.Item.State.Closed()
}

// containersOf returns the resources that queued runs are waiting for. A grant so depends on each.
func containersOf(tx *cluster.Tx, runs []run.Run) map[string]container.Resource {
	resources := map[string]container.Resource{}
	for _, r := range runs {
		if name := r.Container.Resource; name != "" && r.Phase == run.Queued {
			resources[name], _ = Resources.Get(tx, name)
		}
	}
	return resources
}
