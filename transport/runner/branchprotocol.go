package runner

import (
	"time"

	"agentsctl/domain/checkpoint"
)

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
	// From is the branch that Branch is to be merged into; empty for the remote's default.
	URL, Branch, From string
	// Base is the commit that was cloned, and Pushed the last that a Sync answered with, if any.
	Base, Pushed string
	// Fresh is the tree of the clone as after_create left it, if there is one.
	Fresh string
	Push  bool
	// Merged says that Branch has been merged since the last push. Landed is the commit at which it last was, if that is known.
	Merged bool
	Landed string
	// Footing is what the last push of Branch answered with.
	Footing checkpoint.Footing
	// Issue is the number of the one issue of URL's that a commit may close; zero if there is none.
	Issue int
	// Message and At are for a commit of what was left uncommitted.
	Message string
	At      time.Time
	Env     Environment
}

// NoteFiles asks for a clone's uncommitted files to be noted, so that what a hook makes is told from work.
type NoteFiles struct {
	Workspace
	// Base is the commit that was cloned, and Fresh is as in Sync.
	Base, Fresh string
	// AfterHook says that whatever is new since the last call is a hook's.
	AfterHook bool
	Env       Environment
}

// FindRefs asks for the refs of a sandbox that have commits which exist nowhere else.
type FindRefs struct {
	Workspace
	// Dir is the source, if that is a directory on this terminal.
	Dir string
	// Pushed has commits that are known to be on a remote.
	Pushed []string
	// FilesDelivered says that what is checked out has been applied, so that its commits do not count.
	FilesDelivered bool
	Env            Environment
}

// FindOutput asks for the files of a clone that git ignores, and that are neither by-products nor a hook's.
type FindOutput struct {
	Workspace
	// Base is the commit that was cloned, and Fresh is as in Sync.
	Base, Fresh string
	// Built says that what is in a build's directory counts too.
	Built bool
	Env   Environment
}
