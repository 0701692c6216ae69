package actors

import (
	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/issue"
)

// route wakes each actor that a commit concerns, once.
func (s *supervisor) route(c actor.Context, keys []string) {
	terminals, owners, resources := map[string]bool{}, map[string]bool{}, map[string]bool{}
	reconfigured, rebid := keys == nil, false
	if keys == nil {
		ok(s.Store.View(func(tx *cluster.Tx) error {
			for id := range store.LivePlans.Scan(tx, "") {
				owners[id] = true
			}
			for key := range store.LiveIssues.Scan(tx, "") {
				owners[key] = true
			}
			for name := range store.Resources.Scan(tx, "") {
				resources[name] = true
			}
			return nil
		}))
	}
	for _, key := range keys {
		if id, is := store.Plans.ID(key); is {
			owners[id] = true
		} else if id, is := store.Issues.ID(key); is {
			owners[id] = true
			s.wakeProject(c, id)
		} else if _, is := store.LiveIssues.ID(key); is {
			rebid = true
		} else if name, is := store.Resources.ID(key); is {
			resources[name] = true
		} else if terminal, is := store.Scans.ID(key); is {
			terminals[terminal] = true
		} else if id, is := store.Runs.ID(key); is {
			terminal, owner := store.Split(id)
			terminals[terminal], owners[owner] = true, true
		} else if id, is := store.Holds.ID(key); is {
			terminal, _ := store.Split(id)
			terminals[terminal] = true
		} else if terminal, is := store.HostKeys.ID(key); is {
			terminals[terminal] = true
		} else if terminal, is := store.Drains.ID(key); is {
			terminals[terminal] = true
		} else if _, is := store.Configs.ID(key); is {
			reconfigured = true
		}
	}
	if reconfigured {
		s.configure(c)
	}
	for id := range owners {
		s.wakeOwner(c, id)
	}
	for name, h := range s.containers {
		resources[name] = resources[name] || terminals[h.terminal] || reconfigured
	}
	for name, concerned := range resources {
		if concerned {
			s.wakeContainer(c, name)
		}
	}
	for name := range terminals {
		s.wakeTerminal(c, name)
	}
	if rebid || reconfigured || len(terminals) > 0 {
		s.readmit(c)
	}
}

func (s *supervisor) resource(name string) (r container.Resource) {
	ok(s.Store.View(func(tx *cluster.Tx) error { r, _ = store.Resources.Get(tx, name); return nil }))
	return r
}

func (s *supervisor) wakeContainer(c actor.Context, name string) {
	if h, has := s.containers[name]; has {
		c.Send(h.pid, wake{})
	} else if r := s.resource(name); r.Busy() {
		s.containers[name] = hosted{c.Spawn(s.props("actor of container "+name, func() actor.Actor { return &containerActor{tree: s.tree, name: name} })), r.Terminal}
	}
}

func (s *supervisor) readmit(c actor.Context) {
	if s.admissions != nil {
		c.Send(s.admissions, wake{})
	}
}

func (s *supervisor) wakeProject(c actor.Context, key string) {
	if name, _, _ := issue.SplitKey(key); s.projects[name] != nil {
		c.Send(s.projects[name], itemChanged(key))
	}
}

func (s *supervisor) wakeTerminal(c actor.Context, name string) {
	if pid := s.terminals[name]; pid != nil {
		c.Send(s.dispatcher, look(name))
		c.Send(pid, wake{})
	}
}

func (s *supervisor) lend(c actor.Context, request *loan) {
	if pid := s.terminals[request.terminal]; pid != nil {
		c.Send(pid, request)
		return
	}
	request.answer <- lent{err: errRemoved(request.terminal)}
}

func (s *supervisor) wakeOwner(c actor.Context, id string) {
	if pid := s.owners[id]; pid != nil {
		c.Send(pid, wake{})
	} else if s.needsActor(id) {
		s.owners[id] = c.Spawn(s.props("actor of "+kindOf(id)+" "+id, func() actor.Actor { return &ownerActor{tree: s.tree, id: id} }))
	}
}

// needsActor says yes of an owner that cannot be read, so that the failure is that
// owner's actor's and not the whole tree's.
func (s *supervisor) needsActor(id string) bool {
	needed := false
	err := s.Store.View(func(tx *cluster.Tx) error {
		needed = s.ownerOf(tx, id).busy()
		return nil
	})
	return needed || err != nil
}
