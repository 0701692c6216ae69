package work

import (
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// Clone describes a workspace that was made from a git URL.
type Clone struct {
	// Base is the commit that was cloned.
	Base string
	// Fresh is the tree of the clone as after_create left it, if there is such a hook.
	Fresh string
}

// Sync holds the arguments for synchronising a clone with its branch on the remote.
type Sync struct {
	Workspace
	Clone
	// From is the branch that Branch is to be merged into; empty for the remote's default.
	URL, Branch, From string
	// Pushed is the commit that this workspace last pushed, if any.
	Pushed string
	// Merged says that Branch has been merged since the last push. Landed is the commit at which Branch was last merged, if
	// known.
	Merged bool
	Landed string
	// ForkPoint is the fork point that the last push of Branch returned.
	ForkPoint checkpoint.ForkPoint
	// Issue is the number of the one issue at URL that a commit may close; zero if there is none.
	Issue int
	// Message and At are for the commit of what was left uncommitted.
	Message string
	At      time.Time
}

// FetchBranch brings other people's commits on the branch into the workspace.
type FetchBranch struct{ Sync }

// BranchFetched is the result of a FetchBranch.
type BranchFetched struct {
	// Before is the workspace's digest before the fetch. It shows whether a person has worked there.
	Before string
	checkpoint.Synced
	// Failure is why the fetch failed. Before is set all the same.
	Failure *fault.Error
}

// StartsWork implements Operation.
func (FetchBranch) StartsWork() bool      { return true }
func (FetchBranch) returns(BranchFetched) {}
func (BranchFetched) isResult()           {}

// PushBranch fetches, and then pushes the workspace's work, never by force.
type PushBranch struct{ Sync }

// BranchPushed is the result of a PushBranch.
type BranchPushed struct{ checkpoint.Synced }

func (PushBranch) returns(BranchPushed) {}
func (BranchPushed) isResult()          {}

// NoteFiles records a clone's uncommitted files. It runs before and after a hook, so that the files which the hook made are never
// pushed.
type NoteFiles struct {
	Workspace
	Clone
	AfterHook bool
}

func (NoteFiles) returns(Done) {}
