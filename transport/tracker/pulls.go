package tracker

import (
	"context"
	"time"

	"agentsctl/domain/issue"
)

// Forge is the repository that holds a project's pull requests. It makes the same promises as a Tracker.
type Forge interface {
	// Propose returns the branch's pull request. It prefers the open one, and next an ended one that has the proposal's number
	// or key. It opens a new pull request only if there is neither. The body of an open pull request is updated, unless a
	// person has edited it.
	Propose(ctx context.Context, proposal issue.Proposal) (issue.PullRequest, error)
	// Inspect reads a pull request, with its failed checks and its requests for changes. It reports a deleted pull request as
	// closed.
	Inspect(ctx context.Context, number int) (issue.Inspection, error)
	// Changed lists the pull requests that were merged, closed, reopened or reviewed since a time that an earlier call returned
	// as next. It may include others. If since is zero, it need not list any. It makes one request, unless very many have
	// changed. A new result of a check does not count as a change.
	Changed(ctx context.Context, since time.Time) (changed []Changed, next time.Time, err error)
	// Base returns the branch that a pull request would go to, or why the token could not open one.
	Base(ctx context.Context) (string, error)
	// Check looks at the token, the repository and the base branch.
	Check(ctx context.Context) []Finding
}

// Changed is a pull request, and the branch that it would merge.
type Changed struct {
	Number int
	Branch string
	// Version stays the same if overlapping calls list one change twice, or if two changes came within a second.
	Version int64
}
