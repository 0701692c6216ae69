package checkpoint

import "agentsctl/domain/fault"

// Outcome is the result of what an owner asked to have done to its workspace.
type Outcome struct {
	// Intent and Era are the owner's when the effect began.
	Intent, Era uint64
	// Error is why the terminal could not do it.
	Error *fault.Error

	// Of making the workspace, and of whatever takes a checkpoint:
	Sandbox, Commit string
	Content         Content
	Breaches        []Breach
	Copied          Copied
	// Work is a digest of the files outside .git.
	Work   string
	Synced Synced
	// Refs are those that a search found to have commits which exist nowhere else.
	Refs []Ref
	// Output has the first few files that a search found git to ignore, and that cannot simply be made again.
	Output []Path
	// Kept are the paths that an undo or a rollback found changed by someone else.
	Kept      []Path
	Rehearsal Rehearsal
	Delivered Delivered
	// Undone is why an apply took back all that it had done.
	Undone *fault.Error
	// Warning is what a deletion could not free.
	Warning string
}

// Receipt is what became of a person's request about a workspace or its checkpoints.
type Receipt struct {
	// Request is chosen by the client, so that asking again does nothing more.
	Request string `json:"request"`
	// Doing is what is still needed of the terminal; empty once the request is over.
	Doing string `json:"activity,omitempty"`
	// Failure is why it was given up or, if there is still something to do, is stuck.
	Failure *fault.Error `json:"failure,omitempty"`
	// CheckpointID is the checkpoint that a rollback goes to, or that was taken.
	CheckpointID string `json:"checkpoint_id,omitempty"`
	// UndoID is the checkpoint of how things were before.
	UndoID string `json:"undo_id,omitempty"`
	Move   Move   `json:"move,omitzero"`
	// Discarded names the steps that a rollback took back, and Kept the paths that it left alone.
	Discarded []string `json:"discarded,omitempty"`
	Kept      []Path   `json:"kept,omitempty"`
	// Warning is what a deletion could not free.
	Warning string `json:"warning,omitempty"`
}

// Settled reports whether the request has come to an end, or needs a person.
func (r Receipt) Settled() bool { return r.Doing == "" || r.Failure != nil }

// Mark is the point in an owner's history at which a person's checkpoint was begun.
type Mark struct {
	Position int
	Errand   string
	Era      uint64
	// Intent is a plan's, and MidStep says that its sandbox may hold a part of the step in hand.
	Intent  uint64
	MidStep bool
}
