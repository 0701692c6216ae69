package work

import (
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// Delivery says which of a workspace's changes go where: to the files of the directory Dir, to a branch of its
// repository, or to a branch of URL.
type Delivery struct {
	Workspace
	checkpoint.Guard
	Dir, URL string
	// ToBranch chooses the repository at Dir, and not its files.
	ToBranch bool
	// Commit is what was cloned, or what the source had checked out.
	Commit         string
	IncludeIgnored bool
	// Rules are the rules by which the source was copied.
	Rules checkpoint.Copy
	// Submodules are the submodules that the workspace began with. The list is valid only if SubmodulesKnown is set.
	Submodules      []checkpoint.Submodule
	SubmodulesKnown bool
}

// Stage saves the old and the new version of each path that an apply will touch. It writes nothing to the source.
type Stage struct{ Delivery }

// WriteDiff leaves a workspace's changes on its terminal as a patch, for a reviewer's run.
type WriteDiff struct {
	Delivery
	Owner string
}

func (WriteDiff) returns(Done) {}

// Push pushes a workspace's work as a branch, never by force. Without a URL, it makes a new branch in the repository at Dir.
type Push struct {
	Delivery
	Branch string
	// Message and At are for the commit of what was left uncommitted.
	Message string
	At      time.Time
}

// Delivered is what an apply is about to bring to its source, or what a push has brought there.
type Delivered struct{ checkpoint.Delivered }

func (Stage) returns(Delivered) {}
func (Push) returns(Delivered)  {}
func (Delivered) isResult()     {}

// Apply makes a staged tree change in the source directory. If it cannot finish, it undoes all that it did. If the operation
// itself fails, the source may hold a part of the change.
type Apply struct {
	Workspace
	checkpoint.TreeChange
	Dir string
}

// Applied is the result of an Apply. If the source was left as it was, Undone is the reason.
type Applied struct{ Undone *fault.Error }

func (Apply) returns(Applied) {}
func (Applied) isResult()     {}

// RemoveTemporaries removes from the source the temporary files of an Apply that will never be finished.
type RemoveTemporaries struct {
	Workspace
	checkpoint.TreeChange
	Dir string
}

func (RemoveTemporaries) returns(Done) {}
