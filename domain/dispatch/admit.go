package dispatch

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/run"
)

// Ticket is an issue's request for a reservation. A reservation lets an issue read its tracker, make its workspace and queue a
// run. It takes no slot: only the run's marker does that. Reservations keep a backlog of thousands of issues from doing all that
// work at once. They also enforce priorities and serialize groups, which span terminals.
type Ticket struct {
	Key      string `json:"key"`
	Project  string `json:"project"`
	Number   int    `json:"number"`
	Priority int    `json:"priority,omitempty"`
	Agent    string `json:"agent,omitempty"`
	// Terminals lists where the issue may run. If it is empty, the issue wants no reservation.
	Terminals []string `json:"terminals,omitempty"`
	// Groups are its serialize labels.
	Groups    []string  `json:"groups,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	// Reservation is the terminal that it has been given.
	Reservation string `json:"seat,omitempty"`
	// Shut lists the groups in which nothing may start, because of this failure.
	Shut []string `json:"shut,omitempty"`
	// Parked says that nothing will collect the run, so the run counts only while it holds a slot.
	Parked bool `json:"parked,omitempty"`
}

// Before orders tickets: by priority, then the lowest number.
func (t Ticket) Before(other Ticket) int {
	return cmp.Or(cmp.Compare(other.Priority, t.Priority), cmp.Compare(t.Number, other.Number), cmp.Compare(t.Key, other.Key))
}

// Fleet holds everything that decides which issues get a reservation.
type Fleet struct {
	Tickets   []Ticket
	Terminals map[string]Terminal
	// Trouble returns why an issue's tracker cannot be used now; empty if it can.
	Trouble func(Ticket) string
}

// Admission is the result of Fleet.Admit. Until an issue's run is marked, its reservation is provisional: it goes to a ticket of
// higher rank as soon as there is one.
type Admission struct {
	// Reservations gives the terminal of each issue that is to have one, by key.
	Reservations map[string]string
	Waiting      map[string]Wait
	// Wanted holds the terminals whose links issues need.
	Wanted map[string]bool
	// Again is the next time at which the admission may change with no other event; zero for never.
	Again time.Time
}

// place is one project's share of one terminal.
type place struct{ terminal, project string }

type admitter struct {
	Fleet
	Admission
	now time.Time
	// free counts the slots that no run holds and no reservation is meant for.
	free map[string]int
	// running counts the issues whose runs are marked. reserved counts the issues that have a reservation, and no marked run yet.
	running, reserved map[place]int
	groups            map[string]Wait
}

// Admit gives reservations to issues, in order. An issue that must wait does not hold up those behind it.
func (f Fleet) Admit(now time.Time) Admission {
	a := admitter{
		Fleet: f, now: now, free: map[string]int{}, running: map[place]int{}, reserved: map[place]int{}, groups: map[string]Wait{},
		Admission: Admission{Reservations: map[string]string{}, Waiting: map[string]Wait{}, Wanted: map[string]bool{}},
	}
	queue := a.takeStock()
	slices.SortFunc(queue, Ticket.Before)
	queue = slices.DeleteFunc(queue, func(t Ticket) bool { return a.reserve(t, a.hasFreeSlot) })
	// Each project may also queue one run on a full terminal. Otherwise plans and other projects could keep the terminal full for
	// ever.
	for _, t := range queue {
		a.reserve(t, a.mayJoinQueue)
	}
	return a.Admission
}

// takeStock counts the slots and groups that are already taken, and returns the tickets that are still to be decided.
func (a *admitter) takeStock() (queue []Ticket) {
	runs := map[string]run.Run{}
	for name, terminal := range a.Terminals {
		a.free[name] = terminal.Concurrency
		for _, r := range terminal.Runs {
			runs[r.Owner] = r
			if r.HoldsSlot() {
				a.free[name]--
			}
		}
	}
	for _, t := range a.Tickets {
		switch r, has := runs[t.Key]; {
		case r.HoldsSlot() || has && r.Binding() && !t.Parked:
			a.Reservations[t.Key] = t.Reservation
			a.running[place{t.Reservation, t.Project}]++
			a.takeGroups(t)
		case len(t.Terminals) > 0:
			queue = append(queue, t)
		}
	}
	for _, t := range a.Tickets {
		for _, group := range t.Shut {
			a.groups[group] = Waits(Group, "Fix the cause that "+t.Key+" reports, and move that issue out of Waiting.",
				"%s failed on its environment, so nothing labelled %s starts", t.Key, group)
		}
	}
	return queue
}

func (a *admitter) takeGroups(t Ticket) {
	for _, group := range t.Groups {
		a.groups[group] = Waits(Group, "Nothing, or remove that label to let it run alongside.", "issues labelled %s run one at a time, and it is the turn of %s", group, t.Key)
	}
}

func (a *admitter) hasFreeSlot(at place) bool {
	return a.free[at.terminal] > 0 && a.running[at]+a.reserved[at] < a.Terminals[at.terminal].Concurrency
}

func (a *admitter) mayJoinQueue(at place) bool {
	return a.reserved[at] == 0 && a.running[at] < a.Terminals[at.terminal].Concurrency
}

// reserve tries to give a ticket a reservation. It reports whether the ticket got one, or keeps its place while a terminal
// connects.
func (a *admitter) reserve(t Ticket, hasRoom func(place) bool) bool {
	if wait, held := a.heldBack(t); held {
		a.Waiting[t.Key] = wait
		return false
	}
	// Prefer the terminal on which the ticket already has a reservation, and then the terminal with the most free slots.
	choices := slices.SortedStableFunc(slices.Values(t.Terminals), func(x, y string) int {
		return cmp.Or(cmp.Compare(oneIf(y == t.Reservation), oneIf(x == t.Reservation)), cmp.Compare(a.free[y], a.free[x]))
	})
	var waits []Wait
	for _, name := range choices {
		wait, blocked := a.obstacle(t, name, hasRoom)
		if !blocked {
			delete(a.Waiting, t.Key)
			a.Reservations[t.Key] = name
			a.take(t, name)
			return true
		}
		waits = append(waits, wait)
	}
	a.Waiting[t.Key] = together(waits)
	// Connecting takes a moment, and the issue must not lose its place meanwhile.
	for i, name := range choices {
		if waits[i].Reason == TerminalDown && a.Terminals[name].Connecting && hasRoom(place{name, t.Project}) {
			a.Waiting[t.Key] = Waits(Nothing, ByItself, "%s", a.Terminals[name].Closed)
			a.take(t, name)
			return true
		}
	}
	return false
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (a *admitter) take(t Ticket, terminal string) {
	a.Wanted[terminal] = true
	a.free[terminal]--
	a.reserved[place{terminal, t.Project}]++
	a.takeGroups(t)
}

// heldBack returns what keeps a ticket from every terminal.
func (a *admitter) heldBack(t Ticket) (Wait, bool) {
	if t.NotBefore.After(a.now) {
		a.Again = Sooner(a.Again, t.NotBefore)
		return Waits(BackOff, "Nothing, or move it to Todo to try at once.", "its retry is due at %s", t.NotBefore.UTC().Format(time.RFC3339)), true
	}
	if trouble := a.Trouble(t); trouble != "" {
		return TrackerTrouble(t.Project, trouble), true
	}
	for _, name := range t.Terminals {
		if terminal := a.Terminals[name]; terminal.Unscanned && terminal.Concurrency > 0 {
			return Waits(TerminalDown, "It goes on when the terminal does. If that is gone for good, take it out of the route.",
				"the store was restored, and %s has yet to say whether it ran this issue since", name), true
		}
	}
	for _, group := range t.Groups {
		if wait, taken := a.groups[group]; taken {
			return wait, true
		}
	}
	return Wait{}, false
}

// TrackerTrouble is the Wait for a project's tracker.
func TrackerTrouble(project, trouble string) Wait {
	return Waits(Tracker, "It goes on when the tracker can be used. To check that: agentsctl project setup "+project, "%s", trouble)
}

func (a *admitter) obstacle(t Ticket, name string, hasRoom func(place) bool) (Wait, bool) {
	const raise = "Nothing, or raise the terminal's `concurrency`, or the issue's priority."
	terminal := a.Terminals[name]
	switch hold, held := terminal.holdOn(t.Agent, a.now); {
	case held && hold.NeedsPerson():
		return Waits(AgentPaused, "Fix the login, then: agentsctl terminal check "+name, "%s is paused on %s (auth)", t.Agent, name), true
	case held:
		a.Again = Sooner(a.Again, hold.Until)
		return Waits(AgentPaused, "Nothing; it goes on at the reset. If the limit has lifted sooner, move the issue that met it to Todo, or: agentsctl terminal check "+name, "%s", hold), true
	case terminal.Concurrency == 0:
		return Waits(Slot, "Raise the terminal's `concurrency`.", "terminal %s has concurrency 0", name), true
	case terminal.Drain.InForce():
		return Drained(name), true
	case terminal.Closed != "":
		a.Wanted[name] = true
		// Abandoning a terminal frees an issue from its workspace there, but does not change where its route leads.
		return Waits(TerminalDown, "It goes on when the terminal does. If that is gone for good, see that the route has another terminal "+
			"that can take it, then: agentsctl terminal abandon "+name, "%s", terminal.Closed), true
	case !hasRoom(place{name, t.Project}):
		return Waits(Slot, raise, "no free slot on %s (concurrency %d)", name, terminal.Concurrency), true
	}
	return Wait{}, false
}

// together merges the waits for several terminals into one. The reason is that of a terminal that is merely full, if there is
// one, since that wait is the likeliest to end.
func together(waits []Wait) Wait {
	whole := waits[max(0, slices.IndexFunc(waits, func(w Wait) bool { return w.Reason == Slot }))]
	var details []string
	for _, wait := range waits {
		details = append(details, wait.Detail)
	}
	whole.Detail = strings.Join(details, "; ")
	return whole
}
