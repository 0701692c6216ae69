package runner

import "time"

// Start says where in a repository's history a new sandbox begins.
type Start struct {
	// Branch, if it is set and the source is a repository, is checked out.
	Branch string
	// From, if it is set, is the remote's branch to start from, unless the remote already has Branch.
	From string
	// Merged says that the remote's Branch has been merged, and so is no place to start from.
	Merged bool
	// NeedsCommit refuses a remote that has none, where the first branch pushed would become the default.
	NeedsCommit bool
}

// Push asks for a sandbox to be pushed as a branch.
type Push struct {
	Delivery
	Branch, Message string
	At              time.Time
}

// Sync asks for a clone to be brought up to date with its branch of URL, and perhaps pushed there.
type Sync struct {
	Workspace
	Abortable
	URL, Branch string
	// Base is the commit that was cloned, and Pushed the last that a Sync answered with, if any.
	Base, Pushed string
	Push         bool
	// Message and At are for a commit of what was left uncommitted.
	Message string
	At      time.Time
	Env     Environment
}
