package api

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
)

// Intent is embedded in each request that changes a plan's sandbox, source or checkpoints.
type Intent struct {
	Ref
	// Request is an ID that the client chooses. Sending the same ID again has no further effect, and gets the same answer.
	Request string `json:"request"`
}

// Pending is embedded in the reply to a request that may take long. The client repeats the request until Done is set.
type Pending struct {
	Done bool `json:"done"`
	// Waiting says what the request is waiting for, if anything.
	Waiting string `json:"waiting"`
}

// Standing returns the embedded Pending, so that a client can handle all such replies in one way.
func (p Pending) Standing() Pending { return p }

// Rollback asks for a plan, or some of its paths, to be rolled back to a checkpoint.
type Rollback struct {
	Intent
	work.Target
}

// RolledBack is what a rollback did, or would do. Its lists are never null.
type RolledBack struct {
	CheckpointID string `json:"checkpoint_id"`
	// UndoCheckpointID is empty in a preview.
	UndoCheckpointID string            `json:"undo_checkpoint_id"`
	Restored         []checkpoint.Path `json:"restored"`
	Removed          []checkpoint.Path `json:"removed"`
	// Kept lists the paths that were left alone, because something changed them during the rollback.
	Kept           []checkpoint.Path `json:"kept"`
	DiscardedSteps []string          `json:"discarded_steps"`
}

// RollbackReply answers Rollback.
type RollbackReply struct {
	Pending
	RolledBack
	// Warning is set if a resume will undo a part of what was restored.
	Warning string `json:"warning,omitempty"`
}

// RollbackPreview is what a person is shown before confirming a Rollback.
type RollbackPreview struct {
	RolledBack
	Checkpoint checkpoint.Record `json:"checkpoint"`
	// Stops names the step that is running, if one is.
	Stops string `json:"stops"`
}

// Apply asks for a plan's changes to be brought to its source.
type Apply struct {
	Intent
	plan.ApplyOptions
	// Env is for git on the local terminal. It is kept in memory only.
	Env []string `json:"env,omitempty"`
}

// ApplyPreview is what a person is shown before confirming an Apply.
type ApplyPreview struct {
	checkpoint.Comparison
	// Begun says that the apply was confirmed earlier and has already begun. The other fields are then empty.
	Begun      bool     `json:"begun"`
	Source     string   `json:"source"`
	Branch     string   `json:"branch"`
	Unfinished []string `json:"unfinished"`
	// InDirectory says that Source is a directory, in which Branch is made. Otherwise a branch is pushed.
	InDirectory bool `json:"in_directory,omitempty"`
}

// Delete asks for a plan or an issue to be removed.
type Delete struct {
	Intent
	// RecordsOnly leaves the files on the terminal, and so works even if the terminal no longer exists.
	RecordsOnly bool `json:"records_only"`
}

// DeleteCheckpoint asks for one of a plan's checkpoints to be removed.
type DeleteCheckpoint struct {
	Intent
	Checkpoint string `json:"checkpoint"`
}

// Deleted answers Delete and DeleteCheckpoint.
type Deleted struct {
	Pending
	// Warning says why some space was not freed.
	Warning string `json:"warning"`
}

// DiffPlan asks what an apply would do.
type DiffPlan struct {
	Ref
	plan.ApplyOptions
	Env   []string `json:"env,omitempty"`
	Patch bool     `json:"patch"`
}

// DiffCheckpoints asks how two checkpoints differ. Without To, it compares From with the sandbox.
type DiffCheckpoints struct {
	Ref
	From       string `json:"from"`
	To         string `json:"to"`
	IncludeGit bool   `json:"include_git"`
	Patch      bool   `json:"patch"`
}

// Diff answers DiffPlan and DiffCheckpoints. Its lists are never null.
type Diff struct {
	checkpoint.Comparison
	// Applied says that these changes have already been made.
	Applied bool `json:"applied"`
	// PatchID is the ID to pass to ReadPatch for the unified diff. It is set only if a patch was asked for.
	PatchID string `json:"patch_id"`
}

// ReadPatch asks for a unified diff from an offset on.
type ReadPatch struct {
	Ref
	PatchID string `json:"patch_id"`
	Offset  int64  `json:"offset"`
}

// PatchChunk answers ReadPatch. It is empty at the end.
type PatchChunk struct {
	Data []byte `json:"data"`
}
