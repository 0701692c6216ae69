package system

import (
	"sync"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/transport/failpoint"
)

// Slots grants the slots of terminals. A run takes a slot when it is stored in the phase run.Launching; that record is called its
// marker. Slots is the only writer of markers.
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

// Commit commits change. In the same batch, it writes a marker for each run that may then start on the terminal. So if a slot is
// free, starting the next step needs no commit of its own.
func (s *Slots) Commit(terminal string, change func(*cluster.Tx) error) error {
	_, err := s.commit(terminal, change)
	return err
}

// Grant is Commit with no other change. It returns the next time at which a waiting run may become able to start with no other
// event, or zero if there is no such time.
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
		// The status is read once, so that whether the terminal is open and the root in the markers come from the same
		// connection.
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
