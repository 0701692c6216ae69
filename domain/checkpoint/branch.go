package checkpoint

// Synced is how a workspace stands to its branch on the remote, after a fetch or a push.
type Synced struct {
	// Commit is what a push left at the tip of the remote's branch. It is empty if there was no
	// work to push, and the remote has no such branch.
	Commit string
	// Taken says that other people's commits were brought into the workspace.
	Taken bool
	// Behind says that a fetch found some which could not be, and left them in origin/BRANCH.
	Behind bool
}
