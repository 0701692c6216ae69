package forge

import (
	"context"
	"time"

	"agentsctl/domain/issue"
)

// PullServer is the pull requests of one repository in one product's API. It keeps to what a Server
// does, and asks nothing that needs the repository to have issues.
type PullServer interface {
	Directory
	// Code reads the repository, and need not say whether it has issues.
	Code(ctx context.Context) (Repository, error)
	// Tip is the commit at which a branch is; empty if the answer is that there is no such branch.
	Tip(ctx context.Context, branch string) (string, error)

	Pull(ctx context.Context, number int) (Pull, error)
	// OpenPulls has all of the branch's, and EndedPulls those of them that the author opened. Both may add others.
	OpenPulls(ctx context.Context, search Search) ([]Pull, error)
	EndedPulls(ctx context.Context, search Search) ([]Pull, error)
	// RecentPulls reads from the one updated last, until it has passed since. Given zero, it reads one page.
	RecentPulls(ctx context.Context, since time.Time) ([]Pull, error)
	// Lag is how long a change may take to show in RecentPulls.
	Lag() time.Duration

	// Checks goes by the latest state of each.
	Checks(ctx context.Context, commit string) (Checks, error)
	// Reviews are oldest first.
	Reviews(ctx context.Context, number int) ([]Review, error)
	// Remarks has all of these reviews', and may add others.
	Remarks(ctx context.Context, number int, reviews []Review) ([]Remark, error)

	// OpenPull fails with ErrNoCommits or ErrPullExists where they apply.
	OpenPull(ctx context.Context, wanted NewPull) (Pull, error)
	SetPullBody(ctx context.Context, number int, body string) (Pull, error)
	ClosePull(ctx context.Context, number int) error
}

// Pull is a pull request.
type Pull struct {
	issue.PullRequest
	Author, Body string
	// Branch is empty unless it is one of this repository's, and Head is its commit.
	Branch, Head string
	Base         string
	Updated      time.Time
}

// Search is for the pull requests of a branch.
type Search struct {
	// Repository is owner/name, as it is called now.
	Repository, Branch string
	// Base and Author are those with which we open one.
	Base, Author string
}

// NewPull is one that is about to be opened.
type NewPull struct {
	Branch, Base, Title, Body string
	Draft                     bool
}

// Checks are those of one commit.
type Checks struct {
	Failed []issue.Check
	// RunsHidden is whether the token may read only the statuses.
	RunsHidden bool
}

// Review is one as it is stored.
type Review struct {
	ID           int64
	Author, Body string
	Verdict      Verdict
	// Bare is whether it is known to have no remarks.
	Bare bool
}

// Verdict is what a review does to its author's requests for changes.
type Verdict int

// The verdicts.
const (
	Neutral Verdict = iota
	Objects
	// Clears is an approval, or any review that a person has dismissed.
	Clears
)

// Remark is one in a review, or a reply to one.
type Remark struct {
	issue.Remark
	Review int64
	Author string
}
