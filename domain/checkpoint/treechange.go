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
	// Paths, if there are any, are all that is taken from Tree.
	Paths []Path `json:"paths,omitempty"`
	// Good is the tree that a failed step would be undone to. It gets Paths too.
	Good string `json:"-"`
}

// PreparedRollback is a rollback that is ready to be made.
type PreparedRollback struct {
	// Safety is the workspace as it is.
	Safety     Content
	TreeChange TreeChange
	// Good takes the place of Rewind.Good.
	Good string
}

// Span names two states of a workspace to compare. An empty tree is the workspace as it is.
type Span struct {
	From, To string
	// Paths, if there are any, are all that is taken from To.
	Paths []Path
	// WithGit keeps what differs within .git directories.
	WithGit bool
}

// Delivered is what an apply brings to its source.
type Delivered struct {
	// Before holds the paths of a directory that it touches, as they were.
	Before Content `json:"before,omitzero"`
	// TreeChange is empty for a push, and if there is nothing to do.
	TreeChange TreeChange `json:"move,omitzero"`
	// CheckpointID is the record of Before.
	CheckpointID string `json:"checkpoint_id,omitempty"`
	Branch       string `json:"branch,omitempty"`
	// Commit is the one that was pushed, if any was.
	Commit string `json:"commit,omitempty"`
	// Changes counts the paths that it changes, and Ignored those that it leaves out.
	Changes int `json:"changes"`
	Ignored int `json:"ignored"`
	// Notes say what else stays behind in the sandbox.
	Notes []string `json:"notes,omitempty"`
}
