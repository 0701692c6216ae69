// Package checkpoint describes the record of a checkpoint. The content that a
// record names stays on the terminal.
package checkpoint

import "time"

// Kind says why a checkpoint was taken.
type Kind string

const (
	// PreExecute is the workspace before its first step.
	PreExecute Kind = "pre_execute"
	// Step is the workspace after a step that succeeded.
	Step Kind = "step"
	// Failure is what a failed step left, kept before it is undone.
	Failure Kind = "failure"
	// PreRollback is the workspace as a rollback found it.
	PreRollback Kind = "pre_rollback"
	// PreApply holds, from the source, just the paths that an apply is about to touch.
	PreApply Kind = "pre_apply"
	// Manual is one that a person asked for.
	Manual Kind = "manual"
)

// Content names a tree that is durable in a terminal's checkpoint store.
type Content struct {
	Tree  string `json:"tree"`
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
	// Skipped lists the first few sockets, pipes and devices, which no checkpoint holds.
	Skipped []Path `json:"skipped,omitempty"`
}

// Record is a checkpoint as the controller knows it.
type Record struct {
	ID    string `json:"id"`
	Owner string `json:"owner"`
	// Number orders an owner's checkpoints, from 1.
	Number int    `json:"number"`
	Kind   Kind   `json:"kind"`
	Phase  string `json:"phase"`
	// Step is the step's index, or -1 before the first.
	Step       int       `json:"step"`
	StepName   string    `json:"step_name,omitempty"`
	DecisionID string    `json:"decision_id,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	// LastCompleted is the index of the last step that was complete, and Follows is that
	// step's checkpoint. A rollback to this one takes its owner back to there.
	LastCompleted int    `json:"last_completed_step"`
	Follows       string `json:"follows,omitempty"`
	Content
}
