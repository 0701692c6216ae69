package forge

import (
	"context"
	"time"

	"agentsctl/domain/issue"
)

// PullServer is one product's API for the pull requests of one repository. It follows the same rules as Server, and works even
// if the repository has issues switched off.
type PullServer interface {
	Directory
	// Code reads the repository. Unlike Server.Repository, it need not set HasIssues.
	Code(ctx context.Context) (Repository, error)
	// Tip returns the commit at the tip of a branch, or "" if the server says that there is no such branch.
	Tip(ctx context.Context, branch string) (string, error)

	Pull(ctx context.Context, number int) (Pull, error)
	// OpenPulls returns all of the branch's open pull requests. EndedPulls returns the branch's closed and merged ones that
	// search.Author opened. Both may include other pull requests.
	OpenPulls(ctx context.Context, search Search) ([]Pull, error)
	EndedPulls(ctx context.Context, search Search) ([]Pull, error)
	// RecentPulls lists pull requests, most recently updated first, until it reaches one that is older than since. If since is
	// zero, it reads one page.
	RecentPulls(ctx context.Context, since time.Time) ([]Pull, error)
	// Lag is how long a change may take to show in RecentPulls.
	Lag() time.Duration

	// Checks reports on a commit's checks, using the latest state of each check.
	Checks(ctx context.Context, commit string) (Checks, error)
	// Reviews are oldest first.
	Reviews(ctx context.Context, number int) ([]Review, error)
	// Remarks returns all remarks of the given reviews, and may include those of other reviews.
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
	// Branch is the source branch, or empty if that branch is in a fork. Head is the source branch's commit.
	Branch, Head string
	Base         string
	Updated      time.Time
}

// Search describes a search for the pull requests of a branch.
type Search struct {
	// Repository is owner/name, as it is called now.
	Repository, Branch string
	// Base and Author are the base branch and the account with which we would open the pull request.
	Base, Author string
}

// NewPull is a pull request that is about to be opened.
type NewPull struct {
	Branch, Base, Title, Body string
	Draft                     bool
}

// Checks is the result of one commit's checks.
type Checks struct {
	Failed []issue.Check
	// RunsHidden says that the token can read commit statuses, but not check runs.
	RunsHidden bool
}

// Review is a review of a pull request, as the server stores it.
type Review struct {
	ID           int64
	Author, Body string
	Verdict      Verdict
	// Bare says that the review is known to have no remarks.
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

// Remark is a comment on the code in a review, or a reply to such a comment.
type Remark struct {
	issue.Remark
	Review int64
	Author string
}
