package dispatch_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/run"
)

func ticket(key string, terminals ...string) dispatch.Ticket {
	project, digits, _ := strings.Cut(key, "-")
	number, _ := strconv.Atoi(digits)
	return dispatch.Ticket{Key: key, Project: project, Number: number, Terminals: terminals}
}

func TestWhoGetsAReservation(t *testing.T) {
	type terminals = map[string]dispatch.Terminal
	with := func(t dispatch.Ticket, reservation string, groups ...string) dispatch.Ticket {
		t.Reservation, t.Groups = reservation, groups
		return t
	}
	running := func(owner string) []run.Run { return []run.Run{{Owner: owner, Phase: run.Running}} }
	for name, tc := range map[string]struct {
		terminals    terminals
		tickets      []dispatch.Ticket
		reservations string
	}{
		"no more than there are slots": {
			terminals{"x": {Concurrency: 2}}, []dispatch.Ticket{ticket("A-3", "x"), ticket("A-1", "x"), ticket("A-2", "x")}, "A-1:x A-2:x",
		},
		"one of each project joins the queue of a terminal that plans fill": {
			terminals{"x": {Concurrency: 1, Runs: running("plan")}}, []dispatch.Ticket{ticket("A-1", "x"), ticket("A-2", "x"), ticket("B-9", "x")}, "A-1:x B-9:x",
		},
		"none does where its own project fills it": {
			terminals{"x": {Concurrency: 1, Runs: running("A-2")}}, []dispatch.Ticket{ticket("A-1", "x"), with(ticket("A-2"), "x")}, "A-2:x",
		},
		"a project that is slow to use its seat keeps out no other": {
			terminals{"x": {Concurrency: 1}}, []dispatch.Ticket{with(ticket("A-1", "x"), "x"), ticket("B-2", "x")}, "A-1:x B-2:x",
		},
		"a project in trouble has none": {
			terminals{"x": {Concurrency: 1}}, []dispatch.Ticket{with(ticket("DOWN-1", "x"), "x", "db"), with(ticket("B-2", "x"), "", "db")}, "B-2:x",
		},
		"a group spans projects": {
			terminals{"x": {Concurrency: 2}}, []dispatch.Ticket{with(ticket("A-1", "x"), "", "db"), with(ticket("B-2", "x"), "", "db")}, "A-1:x",
		},
		"a group goes to an issue that can start now": {
			terminals{"x": {Concurrency: 1, Runs: running("plan")}, "y": {Concurrency: 1}},
			[]dispatch.Ticket{with(ticket("A-1", "x"), "x", "db"), with(ticket("A-2", "y"), "", "db")}, "A-2:y",
		},
		"but is kept while a link is being tried": {
			terminals{"x": {Concurrency: 1, Closed: "connecting", Connecting: true}, "y": {Concurrency: 1}},
			[]dispatch.Ticket{with(ticket("A-1", "x"), "", "db"), with(ticket("A-2", "y"), "", "db")}, "",
		},
		"a pool is filled evenly, and moves nobody for that": {
			terminals{"x": {Concurrency: 2}, "y": {Concurrency: 3}}, []dispatch.Ticket{with(ticket("A-1", "x", "y"), "x"), ticket("A-2", "x", "y")}, "A-1:x A-2:y",
		},
		"after a restore, a pool waits for each terminal that may have run the issue": {
			terminals{"x": {Concurrency: 1}, "y": {Concurrency: 1, Unscanned: true}}, []dispatch.Ticket{ticket("A-1", "x", "y"), ticket("A-2", "x")}, "A-2:x",
		},
	} {
		admission := dispatch.Fleet{Terminals: tc.terminals, Tickets: tc.tickets, Trouble: func(t dispatch.Ticket) string {
			return map[string]string{"DOWN": "it is down"}[t.Project]
		}}.Admit(now)
		var reservations []string
		for _, ticket := range slices.SortedFunc(slices.Values(tc.tickets), dispatch.Ticket.Before) {
			if reservation, wait := admission.Reservations[ticket.Key], admission.Waiting[ticket.Key]; reservation != "" {
				reservations = append(reservations, ticket.Key+":"+reservation)
			} else if wait.Detail == "" || wait.Remedy == "" {
				t.Errorf("%s: %s has no seat, and no reason: %+v", name, ticket.Key, wait)
			}
		}
		if got := strings.Join(reservations, " "); got != tc.reservations {
			t.Errorf("%s: got %q, want %q", name, got, tc.reservations)
		}
	}
}
