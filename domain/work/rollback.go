package work

import (
	"cmp"
	"fmt"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
)

// RollbackRules is the part of Rules that is about rollbacks.
type RollbackRules interface {
	// ResolveRollback returns where a target leads, or why the owner cannot go there.
	ResolveRollback(Target) (Rollback, error)
	// StopForRollback stops the current work, and keeps more work from starting after the rollback.
	StopForRollback()
}

// Target is where a person wants to roll back to: a Checkpoint or, for a plan, Before a step.
type Target struct {
	Checkpoint string `json:"checkpoint,omitempty"`
	// Before is a step's name, or its number from 1.
	Before string `json:"before,omitempty"`
	// Paths, if it is not empty, limits the rollback to these paths.
	Paths []checkpoint.Path `json:"paths,omitempty"`
}

// Rollback is what a rollback would do.
type Rollback struct {
	Checkpoint checkpoint.Record
	Paths      []checkpoint.Path
	// Discarded names the completed steps that would no longer be complete.
	Discarded []string
	// Stops names the run that would be stopped, if there is one.
	Stops string
}

// PrepareRollback saves a workspace, and works out the tree change that rolls it back. It does not change the workspace.
type PrepareRollback struct {
	Workspace
	checkpoint.Rewind
}

// RollbackPrepared is a rollback that is ready to be made.
type RollbackPrepared struct{ checkpoint.PreparedRollback }

func (PrepareRollback) returns(RollbackPrepared) {}
func (RollbackPrepared) isResult()               {}

// Restore takes a workspace from one saved tree to another.
type Restore struct {
	Workspace
	checkpoint.TreeChange
}

// Restored lists the paths that a Restore left alone, because they matched neither tree.
type Restored struct{ Kept []checkpoint.Path }

func (Restore) returns(Restored) {}
func (Restored) isResult()       {}

// PreviewRollback returns what a rollback would do, or why it is refused.
func (m *Machine) PreviewRollback(target Target) (Rollback, error) {
	if err := cmp.Or(m.rules.CheckKeepsCheckpoints("rolled back"), m.CheckNoRequest("rolled back")); err != nil {
		return Rollback{}, err
	}
	rollback, err := m.rules.ResolveRollback(target)
	if m.HoldsSlot() {
		rollback.Stops = m.Run.Title
	}
	return rollback, err
}

// RollBack begins a rollback. The workspace is not touched until the owner's run has ended.
func (m *Machine) RollBack(requestID string, target Target) error {
	rollback, err := m.PreviewRollback(target)
	if err != nil {
		return err
	}
	to := rollback.Checkpoint
	m.BeginRequest(Request{ID: requestID, Activity: PreparingRollback, CheckpointID: to.ID, Rewind: checkpoint.Rewind{Tree: to.Tree, Paths: rollback.Paths}})
	m.Emit(event.RollbackBegun, "rolling back to %s", to.ID)
	m.rules.StopForRollback()
	return nil
}

// PrepareRollback returns the operation of PreparingRollback.
func (m *Machine) PrepareRollback() PrepareRollback {
	return PrepareRollback{Workspace: m.rules.Workspace(), Rewind: m.request.Rewind}
}

// CommitRollback records two things. A checkpoint of the workspace as the rollback found it lets the rollback itself be undone.
// The tree change that is about to be made lets an interrupted rollback be finished.
func (m *Machine) CommitRollback(prepared RollbackPrepared) {
	m.request.UndoID = m.Record(checkpoint.PreRollback, prepared.Safety).ID
	m.request.TreeChange = prepared.TreeChange
	m.request.Activity = RollingBack
	m.NewIntent()
}

// FinishRollback ends the request, once the workspace has been restored.
func (m *Machine) FinishRollback(restored Restored) {
	m.request.Activity = Idle
	m.request.Failure = nil
	m.request.Kept = restored.Kept
	m.NewIntent()
}

// WarnOfKept names the paths that an undo or a rollback did not restore.
func (m *Machine) WarnOfKept(restored Restored) {
	if len(restored.Kept) > 0 {
		m.Emit(event.Warning, "these paths were left alone, because something changed them while they were being restored:%s", checkpoint.List(restored.Kept))
	}
}

// HowToUndoRollback returns the advice that ends the notice of the current rollback.
func (m *Machine) HowToUndoRollback() string {
	return fmt.Sprintf("to undo that: agentsctl %s rollback %s %s", m.rules.Noun(), m.rules.ID(), m.request.UndoID)
}
