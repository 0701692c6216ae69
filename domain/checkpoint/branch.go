package checkpoint

import "fmt"

// Synced describes a workspace and its branch on the remote, after a fetch or a push.
type Synced struct {
	// Commit is what a push left at the tip of the remote's branch. It is empty if there was no
	// work to push, and the remote has no such branch.
	Commit string
	// Taken says that other people's commits were brought into the workspace.
	Taken bool
	// Rewrote says that files of the workspace were written. Work is then their new digest.
	Rewrote bool
	Work    string
	// Advice is what a fetch found that the agent has to deal with.
	Advice []string

	// ForkPoint is that of the branch that was pushed.
	ForkPoint ForkPoint
	// Landed is the commit at which the branch was last merged; empty if it never was.
	Landed string
	// Kept describes the commits that stayed on the branch when a rollback took back the agent's commits.
	Kept []string
	// Added are the new files that a push committed because the agent had not.
	Added []Path
	Held  Held
	// Elsewhere has the commits that a push left behind, because they are not on its branch.
	Elsewhere []Ref
}

// ForkPoint is the newest commit of the base branch that a branch contains. If that commit is dropped from the base, merging the
// branch would bring it back.
type ForkPoint struct {
	Base   string `json:"base"`
	Commit string `json:"commit"`
}

// Packed describes the commits that a terminal has made for a branch of a source's own repository.
type Packed struct {
	// Base is the commit that the source had checked out, and Commit the tip of the branch, which has the files Tree.
	Base   string `json:"base"`
	Commit string `json:"commit"`
	Tree   string `json:"tree"`
	// History is a digest of the commits, by which a branch that an earlier attempt made is recognized.
	History string `json:"history"`
}

// Held lists the uncommitted files that were left out of the commit that we made in a workspace.
type Held struct{ FromHooks, Credentials []Path }

const (
	// BranchPrefix begins the name of each branch that nobody has named otherwise.
	BranchPrefix = "agents/"
	// UnfitToPush is the reason of a refusal that the agent can fix without a person's help.
	UnfitToPush = "unfit_to_push"
	// LeftUncommitted ends the message of a commit that we make of an agent's work.
	LeftUncommitted = " left uncommitted."
	// PushAttribute is the git attribute of a file that is pushed although it looks like a credential, or a hook made it.
	PushAttribute = "agentsctl-push"
	// PushAdvice says how to have such a file pushed.
	PushAdvice = "If one belongs in the repository and holds no secret, add the line `PATH " + PushAttribute + "` to .gitattributes."
)

// Ref is a branch, a tag, a stash or a linked worktree of a workspace's, with work that exists nowhere else.
type Ref struct {
	// Repository is empty for the repository at the top of the workspace.
	Repository Path   `json:"repository,omitempty"`
	Name       string `json:"name"`
	Commit     string `json:"commit"`
}

func (r Ref) String() string {
	text := fmt.Sprintf("%s (%.12s)", Path(r.Name), r.Commit)
	if r.Repository != "" {
		text += " in " + r.Repository.String()
	}
	return text
}

// DescribeRefs names the first few, each on a line of its own.
func DescribeRefs(refs []Ref) string { return indented(Names(refs)) }
