package issue

import (
	"fmt"
	"slices"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// Stored gives a transition the records that are too many or too large to load each time.
type Stored interface {
	Config() config.Config
	Checkpoint(number int) (checkpoint.Record, bool)
	Resource(name string) (container.Resource, bool)
	// Pinned returns an outsider's text as it was when a trusted person queued it.
	Pinned() Text
	// Day is zero for one on which nothing has ended.
	Day(project, date string) Day
}

// Machine holds an item through one transition. Its methods change Issue and Run and add
// to Changes; the caller commits all of that together, or nothing.
type Machine struct {
	Issue Issue
	// Run is the item's current run, if it has one.
	Run    *run.Run
	Stored Stored
	Now    time.Time
	// By names the client whose request this is, if it is one.
	By      string
	Changes Changes
}

// Changes is what a transition asks to have stored, besides the item and its run.
type Changes struct {
	// Command is set when Turn is new.
	Command *run.Command
	// Finished is a run that the item is done with.
	Finished   *run.Run
	Checkpoint *checkpoint.Record
	// Dropped is a checkpoint that was deleted.
	Dropped *checkpoint.Record
	Pinned  *Text
	Events  []event.Event
	// Day is the project's, with a run added.
	Day *Day
	// Freed names a workspace whose checkpoints and container are to go.
	Freed string
	// Erased says that the item's other records are to go.
	Erased bool
	// Vouched is a route whose agent's logins a person has vouched for.
	Vouched config.Route
	// Unlimited is a run whose usage limit a person takes to have lifted.
	Unlimited *Entry
}

// Known reports whether there is more to the item than its counters.
func (i Issue) Known() bool { return i.Project != "" && !i.Forgotten }

func (m *Machine) project() config.Project { return m.Stored.Config().Projects[m.Issue.Project] }

func (m *Machine) emit(kind event.Type, format string, args ...any) {
	m.Changes.Events = append(m.Changes.Events, event.Event{At: m.Now, Owner: m.Issue.Key, Type: kind, By: m.By, Message: fmt.Sprintf(format, args...)})
}

func (m *Machine) begin(activity Activity) {
	m.Issue.Activity = activity
	m.raise(&m.Issue.Intent)
}

func (m *Machine) raise(counter *uint64) { *counter = max(*counter+1, uint64(m.Now.UnixMilli())) }

// Marked reports whether the item has a run that may have started, or is bound to.
func (m *Machine) Marked() bool { return m.Run != nil && m.Run.Binding() }

// Sit gives the item a seat on a terminal, and its turn in some groups. Given none, it takes its seat away.
func (m *Machine) Sit(terminal string, groups ...string) {
	if !m.Marked() && terminal != m.Issue.Seat {
		m.dropTurn()
		m.Issue.Seat, m.Issue.Groups = terminal, groups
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
	m.begin(Idle)
}

// Settle brings the item into line with its labels and the config. Every transition ends with it.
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
	m.heedFeedback()
	m.enforceCaps()
	choice, wait := m.bid()
	if wait != nil || !slices.Contains(choice.Terminals, i.Seat) || !slices.Equal(choice.Groups, i.Groups) {
		m.dropTurn()
		i.Seat, i.Groups = "", nil
	} else if i.Turn != nil && !i.Turn.sameAs(choice) {
		m.dropTurn()
	}
	m.vacate()
}

// Rest is for a controller that starts no item. A run that has started goes on.
func (m *Machine) Rest() {
	if m.Sit(""); m.Run != nil && !m.Run.Owed {
		m.Run.Suspended = true
	}
}

// TakeOver undoes Rest.
func (m *Machine) TakeOver() {
	if m.Run != nil {
		m.Run.Suspended = false
	}
}

// Halt parks an item that its actor cannot handle. Its run is left alone.
func (m *Machine) Halt(reason string) {
	i := &m.Issue
	i.Halted, i.Problem = true, reason
	if i.Occupied() {
		m.failErrand(fault.New(fault.Failed, "%s", reason))
	}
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

// CatchUp moves the item on to its last launch, which was made after the store's backup.
// That run is then adopted like any launch that is in doubt.
func (m *Machine) CatchUp(launched run.Run, then Issue) {
	if m.Run != nil && m.Run.Number != launched.Number && m.Marked() {
		overtaken := *m.Run
		overtaken.Phase, overtaken.EndedAt = run.Ended, m.Now
		overtaken.Result = run.Result{Class: run.Lost, Detail: "its result was not in the backup"}
		m.Changes.Finished = &overtaken
	}
	then.Errand, then.Era = Errand{}, max(then.Era, m.Issue.Era)
	then.Checkpoints = max(then.Checkpoints, m.Issue.Checkpoints)
	m.Issue, m.Run = then, &launched
	m.begin(Working)
	m.emit(event.IssueCaughtUp, "took in run %s from after the backup", launched.ID())
}
