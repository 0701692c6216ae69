package dispatcher

import (
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/issue"
)

// Reservations has a single actor, which gives issues their reservations. Having only one ensures that no two issues get the turn
// in the same group. It is separate from Slots so that a long backlog does not slow the grant of a slot.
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
		// These reads are left out of conflict detection. The only concurrent change that would matter is the marking of a run
		// whose reservation is being taken away. That change still conflicts, because the issue's run is read again below.
		tx.Peek(func() { fleet = a.Slots.Fleet(tx) })
		admission = fleet.Admit(time.Now())
		for _, ticket := range fleet.Tickets {
			if reservation := admission.Reservations[ticket.Key]; reservation != ticket.Reservation {
				_ = a.Store.ChangeIssue(tx, ticket.Key, func(m *issue.Machine) { m.Reserve(reservation, ticket.Groups...) }) // An issue that panics is parked.
			}
		}
	})
	if committed {
		a.Status.SetWanted(admission.Wanted)
		a.WakeAt(admission.Again)
	}
}
