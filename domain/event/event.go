// Package event describes the history of an owner of runs. Events are committed
// with the change that they report, so they are never missing or repeated.
package event

import "time"

// Type names what happened.
type Type string

// The types of event.
const (
	PlanCreated       Type = "plan.created"
	PlanStarted       Type = "plan.started"
	PlanPrepared      Type = "plan.prepared"
	PlanPaused        Type = "plan.paused"
	PlanResumed       Type = "plan.resumed"
	PlanInterrupted   Type = "plan.interrupted"
	PlanOrphaned      Type = "plan.orphaned"
	PlanErrored       Type = "plan.errored"
	PlanCancelled     Type = "plan.cancelled"
	PlanCompleted     Type = "plan.completed"
	PlanProposed      Type = "plan.proposed"
	PlanConstrained   Type = "plan.constrained"
	PlanRolledBack    Type = "plan.rolled_back"
	PlanApplied       Type = "plan.applied"
	PlanDeleted       Type = "plan.deleted"
	RollbackFailed    Type = "rollback.failed"
	ApplyFailed       Type = "apply.failed"
	CheckpointCreated Type = "checkpoint.created"
	CheckpointDeleted Type = "checkpoint.deleted"
	StepCompleted     Type = "step.completed"
	StepFailed        Type = "step.failed"
	StepUndone        Type = "step.undone"
	StepCutOff        Type = "step.cut_off"
	RunStarted        Type = "run.started"
	RunFenced         Type = "run.fenced"
	RunEnded          Type = "run.ended"
	Warning           Type = "warning"
)

// Event is one line of history.
type Event struct {
	// Seq orders all events of a cluster. The store assigns it.
	Seq     uint64    `json:"seq"`
	At      time.Time `json:"at"`
	Owner   string    `json:"owner"`
	Type    Type      `json:"type"`
	Run     string    `json:"run,omitempty"`
	Message string    `json:"message"`
	// Silent says, when a run has ended, that it printed nothing: its logs need no read.
	Silent bool `json:"silent,omitempty"`
}
