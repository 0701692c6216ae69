package issue

import (
	"cmp"
	"fmt"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// Errand is a rollback or a forgetting: what a person has asked of an item, between its runs.
//
//	Rehearsing -> RollingBack        Deleting, for each workspace
type Errand struct {
	checkpoint.Receipt
	// Tree is what a rollback goes back to.
	Tree string `json:"tree,omitempty"`
	// By names the client that asked.
	By string `json:"by,omitempty"`
}

// Occupied reports whether an errand is under way, which another has to wait for.
func (i Issue) Occupied() bool { return !i.Errand.Settled() }

func (i Issue) vacant() error {
	if i.Occupied() {
		return fault.Refusal("occupied", "%s is being rolled back or forgotten; try again when `agentsctl issue why %[1]s` no longer says so", i.Key)
	}
	return nil
}

func (m *Machine) errandWait() dispatch.Wait {
	switch e := m.Issue.Errand; {
	case e.Failure != nil:
		return dispatch.Waits(dispatch.Errand, fmt.Sprintf("Mend that, then: agentsctl issue rollback %s %s", m.Issue.Key, e.CheckpointID), "%v", e.Failure)
	case Activity(e.Doing) == Deleting:
		return dispatch.Waits(dispatch.Errand, dispatch.ByItself, "it is being forgotten")
	default:
		return dispatch.Waits(dispatch.Errand, dispatch.ByItself, "it is being rolled back to %s", e.CheckpointID)
	}
}

// Prospect returns the checkpoint that a rollback would go to, or why it is refused.
func (m *Machine) Prospect(id string) (checkpoint.Record, error) {
	record, err := m.usable(id)
	return record, cmp.Or(err, m.Issue.vacant())
}

// Rollback has the workspace taken back. An item that is being worked is stopped, and waits for a person.
func (m *Machine) Rollback(request, id string) error {
	i := &m.Issue
	to, err := m.Prospect(id)
	if err != nil {
		return err
	}
	m.Collect()
	if m.working() && i.Turn.Overruled == nil || i.Again != nil || i.Streak > 0 && i.standing().State == Todo {
		m.handOver(m.noticeKey(), Waiting, m.notice(stoppedByRollback))
	}
	m.stopRun(Overruled{})
	m.undertake(Rehearsing, request)
	i.Ready = Ready{}
	i.Errand.CheckpointID, i.Errand.Tree = to.ID, to.Tree
	m.emit(event.RollbackBegun, "rolling back to %s", to.ID)
	m.Settle()
	return nil
}

func (m *Machine) undertake(activity Activity, request string) {
	i := &m.Issue
	i.Errand, i.Halted = Errand{Receipt: checkpoint.Receipt{Request: request, Doing: string(activity)}, By: m.By}, false
	m.raise(&i.Intent)
}

// Forgettable returns why the item cannot be forgotten now; nil if it can.
func (m *Machine) Forgettable(recordsOnly bool) error {
	switch i := m.Issue; {
	case i.Occupied():
	case m.Marked() && !m.working():
		return fault.New(fault.Refused, "%s has yet to finish its hook %s; try again when `agentsctl logs %[1]s -f` has ended", i.Key, i.Turn.Hook)
	case i.Offer != nil && !recordsOnly:
		return fault.New(fault.Refused, "the work of %s is on its way to a pull request; wait, or to give that up add --records-only", i.Key)
	case m.Marked():
		return fault.New(fault.Refused, "%s is running, so it cannot be forgotten; first move it out of %s, which stops it", i.Key, m.project().States.InProgress)
	case len(i.Outbox) > 0 && !recordsOnly:
		return fault.New(fault.Refused, "%s has comments that its tracker has yet to take; wait, or to lose them add --records-only", i.Key)
	}
	return m.Issue.vacant()
}

// Forget has the item's workspaces, checkpoints and logs removed, and then its records. With
// recordsOnly its terminals are not asked, and its files stay there.
func (m *Machine) Forget(request string, recordsOnly bool) error {
	i := &m.Issue
	if err := m.Forgettable(recordsOnly); err != nil {
		return err
	}
	m.Sit("")
	m.rest()
	m.undertake(Deleting, request)
	for n := range i.Workspaces {
		m.dropMirrors(&i.Workspaces[n])
	}
	i.Heir = nil
	i.Workspaces = slices.DeleteFunc(i.Workspaces, func(w Workspace) bool { return recordsOnly || w.Abandoned })
	for n, w := range i.Workspaces {
		if w.own() {
			i.Workspaces[n].Stage = Leaving
		}
	}
	m.eraseIfBare()
	m.Settle()
	return nil
}

func (m *Machine) eraseIfBare() {
	i := &m.Issue
	if len(i.Workspaces) > 0 {
		return
	}
	i.Errand.Doing = ""
	*i = Issue{Key: i.Key, Project: i.Project, Forgotten: true, Counters: i.Counters, Errand: i.Errand, Remote: i.Remote}
	m.Changes.Erased, m.Changes.Events, m.By = true, nil, i.Errand.By
	m.emit(event.IssueForgotten, "forgotten, with its workspace, checkpoints and logs")
}

func (m *Machine) finishErrand(due Activity, outcome checkpoint.Outcome) {
	i, e := &m.Issue, &m.Issue.Errand
	switch m.raise(&i.Intent); {
	case outcome.Error != nil:
		m.failErrand(outcome.Error)
	case due == Rehearsing:
		// The thread remembers work that will no longer be there.
		e.Doing, e.Move, i.Thread.Ended = string(RollingBack), outcome.Rehearsal.Move, RolledBack
		i.workspace(i.Current).Work = "" // The files are about to change, and by nobody's hand.
		e.UndoID = m.record(checkpoint.PreRollback, outcome.Rehearsal.Safety)
	case due == RollingBack:
		e.Doing, e.Kept, m.By = "", outcome.Kept, e.By
		m.emit(event.IssueRolledBack, "rolled back to %s; to undo that: agentsctl issue rollback %s %s", e.CheckpointID, i.Key, e.UndoID)
		m.post(m.noticeKey()+asideSuffix, Move{}, m.notice(rolledBack, e.CheckpointID))
	default:
		i.Workspaces, e.Warning = i.Workspaces[1:], cmp.Or(outcome.Warning, e.Warning)
		m.eraseIfBare()
	}
}

// failErrand gives up an errand. One that has begun to change the workspace keeps the item from
// running, until another rollback has made that whole.
func (m *Machine) failErrand(cause *fault.Error) {
	e, failure := &m.Issue.Errand, *cause
	kind := event.RollbackFailed
	switch Activity(e.Doing) {
	case RollingBack:
		failure.Message = "the rollback was cut short, and nothing runs until one is finished: " + failure.Message
	case Rehearsing:
		e.Doing, failure.Message = "", "nothing was rolled back: "+failure.Message
	default:
		e.Doing, kind, failure.Message = "", event.Warning, "the item was not forgotten: "+failure.Message
	}
	e.Failure = &failure
	m.emit(kind, "%s", failure.Message)
}
