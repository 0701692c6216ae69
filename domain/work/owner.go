package work

import (
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
)

// Owner is a plan or an issue, as the actors and the API see it.
type Owner interface {
	// Core returns the transitions that are the same for every owner.
	Core() *Machine
	Rules

	// Exists is false if there is no such owner, or it was deleted.
	Exists() bool
	// Active reports whether the owner has something for its actor to do.
	Active() bool
	// Ended reports whether nothing more is expected of the owner.
	Ended() bool

	// Collect handles a change in the owner's run, such as its end. It does nothing unless Collectable is true.
	Collect()
	Collectable() bool
	// Due returns what the owner needs of a terminal now; nil if nothing. Runs are not
	// operations: the dispatcher starts those.
	Due() Operation
	// Finish handles the outcome of the operation that Due returned.
	Finish(Outcome)

	// Park stops the owner after an internal error, and tells people why. Its run is left alone.
	Park(reason string)
	// MarkParked is Park for an owner whose rules panic. It only sets fields, so it cannot panic itself.
	MarkParked(reason string)
	// Parked reports whether the owner waits for a person, as it does after Park.
	Parked() bool

	// Source returns the URL, or the directory on its terminal, that the workspace was made from; empty if there is none.
	Source() string
	// Bookkeeping returns the data to keep in the directory of the owner's next run. A restored store catches up from this data.
	Bookkeeping() json.RawMessage
	// Span returns the two states to compare: two checkpoints or, if to is empty, a checkpoint and the workspace as it is now.
	Span(from, to string) (checkpoint.Span, error)
	// Selection says which files of a checkpoint may leave its terminal.
	Selection(checkpoint.Record) Selection
	// Abandon handles a person's statement that a terminal is gone for good.
	Abandon(terminal string) Loss
	// Searches returns the searches for work that exists nowhere else. Retention deletes the owner only if they all find nothing.
	Searches() []Search
}

// Rules holds the behaviour in which plans and issues differ. The shared transitions call it.
type Rules interface {
	ID() string
	// Noun is "plan" or "issue", for messages.
	Noun() string
	// Workspace returns the workspace that the owner works in, or last worked in.
	Workspace() Workspace
	// NextIntent returns a number above the given one.
	NextIntent(last uint64) uint64

	RequestRules
	CheckpointRules
	RollbackRules
	DeletionRules
	// Mirror returns where a checkpoint is to be copied. Its To is empty if nowhere.
	Mirror(checkpoint.Record) Copy
	// DescribeFinished fills in the fields that only the owner knows, and reports whether the owner's work is over.
	DescribeFinished(*Finished) bool
}
