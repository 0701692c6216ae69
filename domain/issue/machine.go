package issue

import (
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Stored gives a transition the records that are too many or too large to load each time.
type Stored interface {
	work.Stored
	// Pinned returns an outsider's text as it was when a trusted person queued it.
	Pinned() Text
	// Day is zero for a day on which nothing has ended.
	Day(project, date string) Day
}

// Machine holds an issue through one transition. See work.Machine.
type Machine struct {
	work.Machine
	Issue   Issue
	Stored  Stored
	Changes Changes
}

var _ work.Owner = (*Machine)(nil)

// Changes is what a transition asks to have stored, besides the issue and its run.
type Changes struct {
	work.Changes
	Pinned *Text
	// Day is the project's, with a run added.
	Day *Day
	// Freed names a workspace whose checkpoints and container are to go.
	Freed string
	// Vouched is a route whose agent's logins a person has vouched for.
	Vouched config.Route
	// Unlimited is a run whose usage limit a person takes to have lifted.
	Unlimited *Entry
}

// NewMachine returns a machine for an issue and its current run, which may be nil.
func NewMachine(i Issue, current *run.Run, stored Stored, now time.Time) *Machine {
	m := &Machine{Issue: i, Stored: stored}
	m.Machine = work.NewMachine(m, stored, &m.Issue.Base, &m.Issue.Request, &m.Changes.Changes)
	m.Run, m.Now = current, now
	return m
}

// ID implements work.Rules.
func (m *Machine) ID() string { return m.Issue.Key }

// Noun implements work.Rules.
func (m *Machine) Noun() string { return "issue" }

// NextIntent implements work.Rules. It is at least the time in milliseconds, so that a store
// which is restored from a backup uses no number twice.
func (m *Machine) NextIntent(last uint64) uint64 { return max(last+1, uint64(m.Now.UnixMilli())) }

// Exists implements work.Owner.
func (m *Machine) Exists() bool { return m.Issue.Known() }

// Active implements work.Owner.
func (m *Machine) Active() bool { return m.CurrentActivity() != work.Idle || m.Collectable() }

// Ended implements work.Owner.
func (m *Machine) Ended() bool { return m.Issue.Item.State.Closed() }

// Source implements work.Owner.
func (m *Machine) Source() string { return m.project().Source }

// Known reports whether there is more to the issue than its counters.
func (i Issue) Known() bool { return i.Project != "" && !i.Forgotten }

func (m *Machine) project() config.Project { return m.Stored.Config().Projects[m.Issue.Project] }

// Marked reports whether the issue has a run that may have started, or is bound to.
func (m *Machine) Marked() bool { return m.Run != nil && m.Run.Binding() }

// Sit gives the issue a reservation on a terminal, and its turn in some groups. Given none, it takes its reservation away.
func (m *Machine) Sit(terminal string, groups ...string) {
	if !m.Marked() && terminal != m.Issue.Reservation {
		m.dropTurn()
		m.Issue.Reservation, m.Issue.Groups = terminal, groups
		m.Settle()
	}
}

// dropTurn lets go of a turn whose run was never marked, and so gives its number back.
func (m *Machine) dropTurn() {
	i := &m.Issue
	if i.Turn == nil || m.Marked() {
		return
	}
	if m.Run != nil {
		i.Runs--
	}
	i.Turn, m.Run, m.Changes.Command = nil, nil, nil
	m.Begin(work.Idle)
}

// Settle brings the issue into line with its labels and the config. Every transition ends with it.
func (m *Machine) Settle() {
	i := &m.Issue
	if i.standing().State != Waiting {
		i.Shut = nil
	}
	if m.Marked() {
		m.skipStrandedHook()
		return
	}
	m.complainOfLabels()
	m.pursueOffer()
	m.handleFeedback()
	m.enforceCaps()
	choice, wait := m.bid()
	if wait != nil || !slices.Contains(choice.Terminals, i.Reservation) || !slices.Equal(choice.Groups, i.Groups) {
		m.dropTurn()
		i.Reservation, i.Groups = "", nil
	} else if i.Turn != nil && !i.Turn.sameAs(choice) {
		m.dropTurn()
	}
	m.vacate()
}

// Rest is for a controller that starts no issue. A run that has started goes on.
func (m *Machine) Rest() {
	m.Sit("")
	if m.Run != nil && !m.Run.Owed {
		m.Run.Suspended = true
	}
}

// TakeOver undoes Rest.
func (m *Machine) TakeOver() {
	if m.Run != nil {
		m.Run.Suspended = false
	}
}

// Park implements work.Owner.
func (m *Machine) Park(reason string) {
	i := &m.Issue
	if i.Request.InProgress() {
		m.failRequest(fault.New(fault.Failed, "%s", reason))
	}
	m.MarkParked(reason)
	if state := i.standing().State; state == Todo || state == InProgress {
		if m.Marked() {
			i.Turn.Overruled = &Overruled{}
		}
		if i.Offer != nil {
			i.Offer.Overruled = true
		}
		m.handOver(m.noticeKey(), Waiting, m.notice(internalError), fenced(reason))
	}
	m.Settle()
}

// MarkParked implements work.Owner.
func (m *Machine) MarkParked(reason string) {
	i := &m.Issue
	i.Halted, i.Problem = true, reason
	if i.Request.InProgress() {
		i.Request.Failure = fault.New(fault.Failed, "%s", reason)
	}
}

// Parked implements work.Owner.
func (m *Machine) Parked() bool { return m.Issue.Halted }

// Bookkeeping implements work.Owner. It is the whole issue, so only its last launch is needed to catch up.
func (m *Machine) Bookkeeping() json.RawMessage {
	encoded, _ := json.Marshal(m.Issue) // It has been stored as JSON.
	return encoded
}

// CatchUp moves the issue on to its last launch, which was made after the store's backup.
func (m *Machine) CatchUp(launched run.Run, then Issue) {
	m.AdoptRun(launched, false)
	then.Base = m.Issue.CaughtUpWith(then.Base)
	then.Request = m.OvertakeRequest()
	m.Issue = then
	m.Begin(work.Working)
	m.Emit(event.IssueCaughtUp, "took in run %s from after the backup", launched.ID())
}
