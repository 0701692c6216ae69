package checkpoint

import "fmt"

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

// Ref is a branch, a tag or a stash of a workspace's, with commits that exist nowhere else.
type Ref struct {
	// Repository is empty for the one at the top of the workspace.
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
func DescribeRefs(refs []Ref) string { return firstLines(refs, 20) }
