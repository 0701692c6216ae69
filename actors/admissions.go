package actors

import (
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
)

// readmit asks for the seats of items to be reconsidered.
type readmit struct{}

// admissions is the only giver of seats, so no two items get the turn in one group. It is
// apart from the dispatcher so that a long backlog does not slow the grant of a slot.
type admissions struct {
	tree *Tree
	*life
	batch batcher
	alarm alarm
}

func (a *admissions) Receive(c actor.Context) {
	if receive(&a.life, a.tree, c) && a.batch.due(a.life, c.Message()) {
		a.admit()
	}
}

// admit may be overtaken only by the marking of a run, and then conflicts with it if it was taking that seat away.
func (a *admissions) admit() {
	var admission dispatch.Admission
	if ok(a.Store.Update(func(tx *cluster.Tx) error {
		fleet := a.Fleet(tx)
		admission = fleet.Admit(time.Now())
		for _, ticket := range fleet.Tickets {
			if seat := admission.Seats[ticket.Key]; seat != ticket.Seat {
				m := a.Store.LoadIssue(tx, ticket.Key)
				m.Sit(seat, ticket.Groups...)
				store.SaveIssue(tx, m)
			}
		}
		return nil
	})) {
		a.want(admission.Wanted)
		a.alarm.set(a.life, admission.Again)
	}
}

// Fleet gathers what decides which items are seated.
func (t *Tree) Fleet(tx *cluster.Tx) dispatch.Fleet {
	fleet := dispatch.Fleet{Terminals: map[string]dispatch.Terminal{}}
	for _, digest := range store.LiveIssues.Scan(tx, "") {
		fleet.Tickets = append(fleet.Tickets, digest.Ticket)
	}
	if len(fleet.Tickets) == 0 {
		return fleet
	}
	current, projects := t.Store.Config(tx), map[string]ProjectStatus{}
	for name := range current.Terminals {
		status := t.Terminal(name)
		terminal := t.Store.Slots(tx, name, status.Closed(name))
		terminal.Connecting = status.Link == Idle
		fleet.Terminals[name] = terminal
	}
	for name := range current.Projects {
		projects[name] = t.Project(name)
	}
	fleet.Trouble = func(ticket dispatch.Ticket) string { return projects[ticket.Project].Trouble(ticket.Key) }
	return fleet
}
