package dispatcher

import (
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
)

// Reservations has the one actor that gives issues their reservations, so no two issues get the turn in
// one group. It is apart from Slots so that a long backlog does not slow the grant of a slot.
var Reservations = system.Kind{
	Noun:   "reservations",
	New:    func(i *system.Incarnation) system.Actor { return reservations{i} },
	Names:  system.Single,
	Needed: func(s *system.System, _ *cluster.Tx, _ string) bool { return !s.OnDemand },
	WokenBy: []system.Trigger{
		{Topic: store.LiveIssues.Name}, {Topic: store.Runs.Name}, {Topic: store.Holds.Name}, {Topic: store.Drains.Name}, {Topic: store.Scans.Name},
		{Topic: system.TerminalStatusChanged}, {Topic: system.ProjectStatusChanged},
	},
	Ticks: true,
}

type reservations struct{ *system.Incarnation }

func (a reservations) Reconcile(system.Wake) {
	var admission dispatch.Admission
	committed := a.Commit(func(tx *cluster.Tx) {
		var fleet dispatch.Fleet
		// The one change that would matter is the marking of a run whose reservation is being taken
		// away. That conflicts all the same, because the issue's run is read below.
		tx.Peek(func() { fleet = a.Slots.Fleet(tx) })
		admission = fleet.Admit(time.Now())
		for _, ticket := range fleet.Tickets {
			if reservation := admission.Reservations[ticket.Key]; reservation != ticket.Reservation {
				_ = a.Store.ChangeIssue(tx, ticket.Key, func(m *issue.Machine) { m.Sit(reservation, ticket.Groups...) }) // One that panics is parked.
			}
		}
	})
	if committed {
		a.Status.SetWanted(admission.Wanted)
		a.WakeAt(admission.Again)
	}
}
