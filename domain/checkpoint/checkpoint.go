// Package checkpoint describes the record of a checkpoint. The content that a
// record names stays on the terminal.
package checkpoint

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Kind says why a checkpoint was taken.
type Kind string

const (
	// PreExecute is the workspace before its first step or round.
	PreExecute Kind = "pre_execute"
	// Step is the workspace after a step that succeeded.
	Step Kind = "step"
	// Round is an issue's workspace after a run of its agent.
	Round Kind = "round"
	// Try is what a step left that fell short, kept for its next try to go on from.
	Try Kind = "try"
	// Failure is what a failed step left, kept before it is undone.
	Failure Kind = "failure"
	// PreRollback is the workspace as a rollback found it.
	PreRollback Kind = "pre_rollback"
	// PreApply holds, from the source, just the paths that an apply is about to touch.
	PreApply Kind = "pre_apply"
	// Manual is a checkpoint that a person asked for.
	Manual Kind = "manual"
)

// Kinds returns every kind of checkpoint.
func Kinds() []Kind {
	return []Kind{PreExecute, Step, Round, Try, Failure, PreRollback, PreApply, Manual}
}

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
	// LastCompleted is the index of the last step that was complete, and Follows is that step's checkpoint. A rollback to this
	// checkpoint takes the owner back to that step. In an issue's pre_rollback checkpoint, Follows is the checkpoint that the
	// rollback went to.
	LastCompleted int    `json:"last_completed_step"`
	Follows       string `json:"follows,omitempty"`
	// Edit says that it was taken to keep what a person had changed while a plan was stopped.
	Edit bool `json:"edit,omitempty"`
	// Began is set if it holds the work of tries that were kept. It is the checkpoint from which their step began.
	Began string `json:"began,omitempty"`
	// Workspace is set for an issue, which can have had several. Its steps are its runs.
	Workspace string `json:"workspace,omitempty"`
	// Mirror is another terminal that has the content.
	Mirror string `json:"mirror,omitempty"`
	// MirrorLacks lists the first few paths that were not sent there.
	MirrorLacks []Path `json:"mirror_lacks,omitempty"`
	Content
}

// ID names one of an owner's checkpoints.
func ID(owner string, number int) string { return fmt.Sprintf("%s-c%d", owner, number) }

// Number returns the number in a checkpoint's id. It also accepts the end of an id, such as c3 or 3.
func Number(id string) (number int, ok bool) {
	number, err := strconv.Atoi(strings.TrimPrefix(id[strings.LastIndex(id, "-")+1:], "c"))
	return number, err == nil
}
