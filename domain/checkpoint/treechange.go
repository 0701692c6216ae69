package checkpoint

// TreeChange takes a directory from one stored tree to another. The two trees give each
// path's old and new hash, so a TreeChange that is committed is its own journal.
type TreeChange struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Littered asks for sockets, pipes and devices, which no tree lists, to be removed.
	Littered bool `json:"littered,omitempty"`
}

// Rewind says what a rollback goes back to.
type Rewind struct {
	Tree string `json:"tree"`
	// Paths, if it is not empty, limits the rollback to these paths of Tree.
	Paths []Path `json:"paths,omitempty"`
	// Good is the tree that a failed step would be undone to. Paths are rolled back in that tree too.
	Good string `json:"-"`
}

// PreparedRollback is a rollback that is ready to be made.
type PreparedRollback struct {
	// Safety is the workspace as it is before the rollback.
	Safety     Content
	TreeChange TreeChange
	// Good takes the place of Rewind.Good.
	Good string
}

// Span names two states of a workspace to compare. An empty tree is the workspace as it is.
type Span struct {
	From, To string
	// Paths, if it is not empty, limits the comparison to these paths of To.
	Paths []Path
	// WithGit keeps what differs within .git directories.
	WithGit bool
}

// Delivered is what an apply brings to its source.
type Delivered struct {
	// Before holds the paths that the apply touches in a source directory, as they were before.
	Before Content `json:"before,omitzero"`
	// TreeChange is empty for a push, and if there is nothing to do.
	TreeChange TreeChange `json:"move,omitzero"`
	// CheckpointID is the record of Before.
	CheckpointID string `json:"checkpoint_id,omitempty"`
	Branch       string `json:"branch,omitempty"`
	// Commit is the commit that was pushed, if any.
	Commit string `json:"commit,omitempty"`
	// Changes counts the paths that it changes, and Ignored those that it leaves out.
	Changes int `json:"changes"`
	Ignored int `json:"ignored"`
	// Merged are the files that had also changed in the source, and get the changes of both.
	Merged []Path `json:"merged,omitempty"`
	// Notes say what else stays behind in the sandbox.
	Notes []string `json:"notes,omitempty"`
}
