package work

import (
	"cmp"
	"fmt"
	"slices"
)

// DeletionRules is the part of Rules that is about deleting an owner.
type DeletionRules interface {
	// DeleteCommand returns the command with which a person deletes the owner.
	DeleteCommand() string
	// CheckAtRest returns an error if the owner has work in progress that prevents its deletion.
	CheckAtRest(recordsOnly bool) error
	// EndWork ends the owner's work for good, before its deletion begins.
	EndWork()
	// BeforeDeletion starts whatever has to run before the workspaces are removed.
	BeforeDeletion()
	// Workspaces returns the workspaces that a deletion has yet to remove, in order.
	Workspaces() []Workspace
	// DropWorkspace takes a workspace off the list that Workspaces returns.
	DropWorkspace(name string)
	// Erase releases whatever else the owner has, and emits the deletion event. That event is all that remains of the owner's
	// history.
	Erase()
}

// Delete removes a workspace, with its checkpoints and its owner's logs.
type Delete struct {
	Workspace
	KeepLogs bool
	// Expired says that retention asks for it, and not a person.
	Expired bool
	// Forwarding, if there is any, is left in the workspace's place. See Cleanup.
	Forwarding []byte
}

// Deleted has a Warning if some space could not be freed.
type Deleted struct{ Warning string }

func (Delete) returns(Deleted) {}
func (Deleted) isResult()      {}

// CheckDeletable returns why the owner cannot be deleted now; nil if it can.
func (m *Machine) CheckDeletable(recordsOnly bool) error {
	if err := m.CheckNoRequest("deleted"); err != nil {
		return err
	}
	return m.rules.CheckAtRest(recordsOnly)
}

// Delete has the owner's workspaces, checkpoints and logs removed, one workspace at a time, and
// then its records. With recordsOnly no terminal is asked, and the files stay where they are.
func (m *Machine) Delete(requestID string, recordsOnly bool) error {
	return m.beginDeletion(Request{ID: requestID}, recordsOnly)
}

func (m *Machine) beginDeletion(request Request, recordsOnly bool) error {
	if err := m.CheckDeletable(recordsOnly); err != nil {
		return err
	}
	request.Activity = Deleting
	m.rules.EndWork()
	m.BeginRequest(request)
	if recordsOnly || len(m.rules.Workspaces()) == 0 {
		m.EraseRecords()
	} else {
		m.rules.BeforeDeletion()
	}
	return nil
}

// NextDeletion returns the operation of Deleting.
func (m *Machine) NextDeletion() Delete {
	return Delete{Workspace: m.rules.Workspaces()[0], Expired: m.request.Expired}
}

// WorkspaceDeleted handles the result of the operation from NextDeletion.
func (m *Machine) WorkspaceDeleted(deleted Deleted) {
	m.dropWorkspace(m.rules.Workspaces()[0], deleted.Warning)
}

// SkipDeletionsOn lets a deletion that is in progress go on without a terminal that is gone.
// If the terminal comes back, the owner's files there are removed then.
func (m *Machine) SkipDeletionsOn(terminal string) {
	if m.request.Activity != Deleting {
		return
	}
	for _, w := range slices.DeleteFunc(m.rules.Workspaces(), func(w Workspace) bool { return w.Terminal != terminal }) {
		m.CleanUpLater(Cleanup{Terminal: terminal, Workspace: w.Name, Logs: true})
		m.dropWorkspace(w, fmt.Sprintf("terminal %s was abandoned, so the files there are removed only if it comes back", terminal))
	}
}

func (m *Machine) dropWorkspace(w Workspace, warning string) {
	last := len(m.rules.Workspaces()) == 1
	m.rules.DropWorkspace(w.Name)
	m.request.Warning = cmp.Or(warning, m.request.Warning)
	m.NewIntent()
	if last {
		m.EraseRecords()
	}
}

// EraseRecords is the last step of a deletion.
func (m *Machine) EraseRecords() {
	m.request.Activity = Idle
	m.changes.Erased = true
	m.changes.Events = nil
	m.By = m.request.By
	m.rules.Erase()
}
