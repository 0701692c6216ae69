// Package tracker is what the controller needs of an issue tracker, and what the
// adapters below it share.
package tracker

import (
	"context"
	"time"

	"agentsctl/domain/issue"
)

// Tracker is one project of a tracker. It is safe for concurrent use, and every call is safe to repeat.
//
// An answer is whole and was checked, or it is an error: nonsense never passes for an empty
// list, nor a project that cannot be read for an issue that is gone. An error with the code
// fault.Refused is about that one request, and asking again would not help. Any other may
// pass, as when a person replaces the token; a write that fails so may have been made.
// No error holds the token.
type Tracker interface {
	// List returns the issues that have changed since an earlier Listing's Next, in any state,
	// and may repeat others. Given zero, it returns every issue in a state of issue.Workflow,
	// and may add others.
	List(ctx context.Context, since time.Time) (Listing, error)
	// Item returns an issue and its description, as Markdown. One that is not there has
	// the state issue.Gone, and is no error.
	Item(ctx context.Context, ref issue.Ref) (item issue.Item, description string, err error)
	// Comments returns all of an issue's, oldest first.
	Comments(ctx context.Context, ref issue.Ref) ([]issue.Comment, error)
	// Blockers leaves out those that are done.
	Blockers(ctx context.Context, ref issue.Ref) ([]issue.Blocker, error)
	// Queueing reads an issue's history. It takes the issue afresh, or later than Item did.
	Queueing(ctx context.Context, ref issue.Ref) (issue.Queueing, error)

	// Post adds a comment, unless one of ours has the key. Each part is Markdown that anyone
	// may have written: none can hold live HTML, mention anyone, forge a key or reach into
	// the next. Two posts that overlap may both be made.
	Post(ctx context.Context, ref issue.Ref, key string, parts []string) (existed bool, err error)
	DeleteComment(ctx context.Context, ref issue.Ref, id string) error
	// Move changes an issue that was just read, its state before its assignee, and returns
	// it as it then is. That shows whatever was dropped. An account that cannot be assigned
	// is no error, and costs the issue none of its assignees.
	Move(ctx context.Context, item issue.Item, move issue.StateChange) (issue.Item, error)

	// Setup creates the states that the project lacks, and checks the token and each
	// account of the config. What is wrong is among its findings, not an error.
	Setup(ctx context.Context) []Finding
}

// Listing answers List.
type Listing struct {
	// Items has no issue twice.
	Items []issue.Item
	// Next is by the tracker's own clock, with some overlap, and is never zero.
	Next time.Time
	// Pages is how many requests it took.
	Pages int
}

// Finding is one thing that Setup looked at.
type Finding struct {
	// Subject is such as "token", "state Review" or "account build-bot".
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	// Detail says, for a failure, what to do.
	Detail string `json:"detail"`
}

// Outcome is how a Finding came out.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Created Outcome = "created"
	Failed  Outcome = "failed"
)
