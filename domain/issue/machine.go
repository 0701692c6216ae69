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
	// Day returns a project's usage on a date. It is zero if no run has ended on that date.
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
	// Day is the project's usage for today, with one more run added.
	Day *Day
	// Freed names a workspace whose checkpoints and container are to be removed.
	Freed string
	// Vouched is a route whose agent's auth holds are to be lifted, because a person has sent the issue back.
	Vouched config.Route
	// Unlimited is a run that hit a usage limit. A person has sent the issue back since, so the limit is assumed to have lifted.
	Unlimited *Entry
	// HandOver goes with an event.IssueHandedOver. It is nil if nobody needs a notice of that.
	HandOver *HandOver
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

// Marked reports whether the issue has a run that may have started, or that must not be dropped. See run.Run.Binding.
func (m *Machine) Marked() bool { return m.Run != nil && m.Run.Binding() }

// Reserve gives the issue a reservation on a terminal, and its turn in some groups. An empty terminal takes the reservation away.
func (m *Machine) Reserve(terminal string, groups ...string) {
	if !m.Marked() && terminal != m.Issue.Reservation {
		m.dropTurn()
		m.Issue.Reservation, m.Issue.Groups = terminal, groups
		m.Settle()
	}
}

// dropTurn discards a turn whose run was never marked. The run's number is then free to be used again.
func (m *Machine) dropTurn() {
	i := &m.Issue
	if i.Turn == nil || m.Marked() {
		return
	}
	if m.Run != nil {
		i.Runs--
	}
	i.Turn = nil
	m.Run = nil
	m.Changes.Command = nil
	m.Begin(work.Idle)
}

// Settle brings the issue into line with its labels and the config. Every transition ends with it.
func (m *Machine) Settle() {
	i := &m.Issue
	if i.expectedItem().State != Waiting {
		i.Shut = nil
	}
	if m.Marked() {
		m.skipStrandedHook()
		return
	}
	if m.closeUnused() {
		return
	}
	m.reportBadLabel()
	m.advanceOffer()
	m.handleFeedback()
	m.enforceCaps()
	choice, wait := m.nextChoice()
	if wait != nil || !slices.Contains(choice.Terminals, i.Reservation) || !slices.Equal(choice.Groups, i.Groups) {
		m.dropTurn()
		i.Reservation, i.Groups = "", nil
	} else if i.Turn != nil && !i.Turn.sameAs(choice) {
		m.dropTurn()
	}
	m.advanceRemoval()
}

// HoldBack keeps the issue from starting, for a controller that starts no issues. A run that has started goes on.
func (m *Machine) HoldBack() {
	m.Reserve("")
	if m.Run != nil && !m.Run.Owed {
		m.Run.Suspended = true
	}
}

// TakeOver undoes HoldBack.
func (m *Machine) TakeOver() {
	if m.Run != nil {
		m.Run.Suspended = false
	}
}

// Park implements work.Owner.
func (m *Machine) Park(reason string) {
	i := &m.Issue
	if i.Request.InProgress() {
		m.FailRequest(fault.New(fault.Failed, "%s", reason))
	}
	m.MarkParked(reason)
	if state := i.expectedItem().State; state == Todo || state == InProgress {
		if m.Marked() {
			i.Turn.Overruled = &Overruled{}
		}
		if i.Offer != nil {
			i.Offer.Overruled = true
		}
		m.handOverFailure(m.noticeKey(), m.notice(internalError), fenced(reason))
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

// Bookkeeping implements work.Owner. It returns the whole issue, so only the issue's last launch is needed to catch up.
func (m *Machine) Bookkeeping() json.RawMessage {
	encoded, _ := json.Marshal(m.Issue) // It has been stored as JSON.
	return encoded
}

// CatchUp advances the issue to its last launch, which was made after the store's backup.
func (m *Machine) CatchUp(launched run.Run, then Issue) {
	m.AdoptRun(launched, false)
	then.Base = m.Issue.CaughtUpWith(then.Base)
	then.Request = m.OvertakeRequest()
	m.Issue = then
	m.Begin(work.Working)
	m.Emit(event.IssueCaughtUp, "took in run %s from after the backup", launched.ID())
}
