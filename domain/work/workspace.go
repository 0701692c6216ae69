package work

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
)

// Workspace names a directory in which an owner's runs work. Every operation embeds one.
type Workspace struct {
	// Name is the owner's id. Each workspace after the first adds a dot and a number, so that a late operation on an old
	// workspace cannot reach a newer one.
	Name     string
	Terminal string
	// Place, if it is set, is a person's own directory that is used as the workspace. We never make or remove it.
	Place  string
	Policy checkpoint.Policy
	// Intent and Era are the owner's. See Base.
	Intent, Era uint64
}

// Target implements Operation.
func (w Workspace) Target() Workspace { return w }

// StartsWork implements Operation. Most operations finish work that has begun.
func (Workspace) StartsWork() bool { return false }

// Prepare makes a workspace, unless it exists, and saves it.
type Prepare struct {
	Workspace
	// Dir and URL name the source. With neither, the workspace is empty.
	Dir, URL string
	// Tree replaces Dir and URL: the workspace is made from this tree, which has already been sent to the terminal.
	Tree string
	// Times, if it is set, is the tree that has the times of Tree's files.
	Times string
	// Rules are for a copy of Dir.
	Rules checkpoint.Copy
	// Unseen says that the workspace is not to be saved, since nothing will be compared with it.
	Unseen bool
	// Resumes says that Tree is a workspace that was worked in elsewhere, and not a source.
	Resumes bool
	// Inherited lists the commits that a resumed workspace began with, if they are known.
	Inherited []string
	Start
}

// Start says where in a repository's history a new workspace begins.
type Start struct {
	// Branch, if it is set and the source is a repository, is checked out.
	Branch string
	// From, if it is set, is the remote's branch to start from, unless the remote already has Branch.
	From string
	// Merged says that the remote's Branch has been merged, and so is no place to start from.
	Merged bool
	// NeedsCommit says to refuse a remote that has no commit, because the first branch pushed there would become the default
	// branch.
	NeedsCommit bool
}

// Prepared is a workspace that was made.
type Prepared struct {
	Saved
	// Dir is its path on the terminal.
	Dir string
	// Commit is what a clone has checked out.
	Commit string
	Copied checkpoint.Copied
}

// StartsWork implements Operation. A workspace that was worked in elsewhere is no new work.
func (p Prepare) StartsWork() bool { return !p.Resumes }
func (Prepare) returns(Prepared)   {}

// Save stores a workspace as it is. The content is durable on the terminal when the operation returns.
type Save struct {
	Workspace
	// Unordered lets the save go ahead in a workspace that has seen a later intent. Otherwise that is refused, since what follows
	// the save could pass for a repeat of an earlier change.
	Unordered bool
	Guard     checkpoint.Guard
	// Since, if it is set, asks what a person has changed since the workspace was that tree. Onto is the tree to add that to.
	Since, Onto string
	// Against, if it is set, asks whether any file differs from that tree.
	Against string
}

// Saved is the content of a workspace.
type Saved struct {
	Content checkpoint.Content
	// Work is a digest of the Content without its top-level .git.
	Work string
	// Breaches are the first few changes that the Guard forbids.
	Breaches []checkpoint.Breach
	Edit     Edit
	// Unchanged answers Against. What is in .git, and what git ignores, does not count.
	Unchanged bool
}

func (Save) returns(Saved) {}
func (Saved) isResult()    {}

// AnnounceCopy tells people what a new workspace was made without.
func (m *Machine) AnnounceCopy(copied checkpoint.Copied) {
	for _, notice := range copied.Notices {
		m.Emit(event.Warning, "%s", notice)
	}
}
