package issue

import (
	"fmt"

	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Accept implements work.RequestRules.
func (m *Machine) Accept(request work.Request) {
	m.Issue.Request, m.Issue.Halted = request, false
}

// HoldRequest implements work.RequestRules. The issue does not run until another rollback has finished.
func (m *Machine) HoldRequest(cause *fault.Error) { m.ReportFailure(cause) }

// DropRequest implements work.RequestRules.
func (m *Machine) DropRequest(cause *fault.Error) { m.GiveUpRequest(cause) }

func (m *Machine) requestWait() dispatch.Wait {
	switch r := m.Issue.Request; {
	case r.Failure != nil:
		return dispatch.Waits(dispatch.Requested, fmt.Sprintf("Fix that, then: agentsctl issue rollback %s %s", m.Issue.Key, r.CheckpointID), "%v", r.Failure)
	case r.Activity == work.Deleting:
		return dispatch.Waits(dispatch.Requested, dispatch.ByItself, "it is being forgotten")
	default:
		return dispatch.Waits(dispatch.Requested, dispatch.ByItself, "it is being rolled back to %s", r.CheckpointID)
	}
}

// ResolveRollback implements work.RollbackRules.
func (m *Machine) ResolveRollback(target work.Target) (work.Rollback, error) {
	record, err := m.WorkspaceCheckpoint(target.Checkpoint)
	return work.Rollback{Checkpoint: record}, err
}

// StopForRollback implements work.RollbackRules. An issue that is being worked on goes to a person.
func (m *Machine) StopForRollback() {
	i := &m.Issue
	m.Collect()
	if m.working() && i.Turn.Overruled == nil || i.Again != nil || i.Streak > 0 && i.expectedItem().State == Todo {
		m.handOver(m.noticeKey(), Waiting, m.notice(stoppedByRollback))
		m.Changes.HandOver = nil // A person asked for this.
	}
	m.stopRun(Overruled{})
	i.Ready = Ready{}
	m.Settle()
}

func (m *Machine) rollbackPrepared(prepared work.RollbackPrepared) {
	i := &m.Issue
	i.Thread.Ended = RolledBack      // The thread remembers work that will no longer be there.
	i.workspace(i.Current).Work = "" // The files are about to change, which must not count as a person's edit.
	m.CommitRollback(prepared)
}

func (m *Machine) restore() work.Restore {
	return work.Restore{Workspace: m.Workspace(), TreeChange: m.Issue.Request.TreeChange}
}

func (m *Machine) rolledBack(restored work.Restored) {
	request := m.Issue.Request
	m.By = request.By
	m.WarnOfKept(restored)
	m.FinishRollback(restored)
	m.Emit(event.IssueRolledBack, "rolled back to %s; %s", request.CheckpointID, m.HowToUndoRollback())
	m.post(m.noticeKey()+asideSuffix, StateChange{}, m.notice(rolledBack, request.CheckpointID))
}
