package tracker

import (
	"context"
	"time"

	"agentsctl/domain/issue"
)

// Forge is the repository in which a project's pull requests are. It promises what a Tracker does.
type Forge interface {
	// Propose returns the branch's pull request. That is the open one, or else one that has
	// the proposal's number or key, though it has ended; only if there is neither is one opened.
	// The body of an open one is brought up to date, unless a person has edited it.
	Propose(ctx context.Context, proposal issue.Proposal) (issue.PullRequest, error)
	// Inspect gives a pull request that was deleted as closed.
	Inspect(ctx context.Context, number int) (issue.Inspection, error)
	// Changed lists the pull requests that were merged, closed, reopened or reviewed since an
	// earlier call's next, and may add others. Given zero, it need list none. It makes one request,
	// unless very many have changed. Checks do not count as a change.
	Changed(ctx context.Context, since time.Time) (changed []Changed, next time.Time, err error)
	// Check looks at the token, the repository and the base branch.
	Check(ctx context.Context) []Finding
}

// Changed is a pull request, and the branch that it would merge.
type Changed struct {
	Number int
	Branch string
	// Version is the same when an overlap lists a change again, or two came within a second.
	Version int64
}
