package system

import (
	"sync"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/transport/failpoint"
)

// Slots is the only writer of launching markers. A marker is what holds a slot.
type Slots struct {
	store  store.Store
	status *Status

	mu sync.Mutex
	// granting lets one commit at a time grant the slots of each terminal.
	granting map[string]*sync.Mutex
}

func newSlots(records store.Store, status *Status) *Slots {
	return &Slots{store: records, status: status, granting: map[string]*sync.Mutex{}}
}

// Decide says who may start on a terminal, and why the others wait.
func (s *Slots) Decide(tx *cluster.Tx, terminal string) dispatch.Decision {
	return s.store.Slots(tx, terminal, s.status.Terminal(terminal).Closed(terminal)).Decide(time.Now())
}

// Commit commits change and, in the same batch, a marker for each run that may then start on a
// terminal. So a step that follows another onto a free slot costs no commit of its own.
func (s *Slots) Commit(terminal string, change func(*cluster.Tx) error) error {
	_, err := s.commit(terminal, change)
	return err
}

// Grant is Commit with no other change. It returns when the passing of time alone may free a run; zero for never.
func (s *Slots) Grant(terminal string) (again time.Time, err error) {
	return s.commit(terminal, func(*cluster.Tx) error { return nil })
}

func (s *Slots) commit(terminal string, change func(*cluster.Tx) error) (again time.Time, err error) {
	granting := s.lockOf(terminal)
	granting.Lock()
	defer granting.Unlock()
	err = s.store.Update(func(tx *cluster.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		// One look at the link gives both whether the terminal is open and which root the markers are for.
		link := s.status.Terminal(terminal)
		decision := s.store.Slots(tx, terminal, link.Closed(terminal)).Decide(time.Now())
		for _, r := range decision.Grant {
			failpoint.Reach("before-marker")
			store.PutRun(tx, r.Mark(s.store.Epoch, link.RootID), nil)
		}
		again = decision.Again
		return nil
	})
	return again, err
}

func (s *Slots) lockOf(terminal string) *sync.Mutex {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.granting[terminal] == nil {
		s.granting[terminal] = &sync.Mutex{}
	}
	return s.granting[terminal]
}

// Fleet gathers what decides which issues get a reservation.
func (s *Slots) Fleet(tx *cluster.Tx) dispatch.Fleet {
	fleet := dispatch.Fleet{Terminals: map[string]dispatch.Terminal{}}
	for _, digest := range store.LiveIssues.Scan(tx, "") {
		fleet.Tickets = append(fleet.Tickets, digest.Ticket)
	}
	if len(fleet.Tickets) == 0 {
		return fleet
	}
	current, projects := s.store.Config(tx), map[string]ProjectStatus{}
	for name := range current.Terminals {
		status := s.status.Terminal(name)
		terminal := s.store.Slots(tx, name, status.Closed(name))
		terminal.Connecting = status.Link == Idle
		fleet.Terminals[name] = terminal
	}
	for name := range current.Projects {
		projects[name] = s.status.Project(name)
	}
	fleet.Trouble = func(ticket dispatch.Ticket) string { return projects[ticket.Project].Trouble(ticket.Key) }
	return fleet
}
