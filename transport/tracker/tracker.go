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
// A call returns either a complete, validated result or an error. A malformed reply is never returned as an empty list, and an
// unreadable project is never reported as an issue that is gone.
//
// An error with the code fault.Refused is about that one request, and retrying would not help. Any other error may be
// temporary, as when a person has yet to replace the token. A write that fails with such an error may still have been made. No
// error contains the token.
type Tracker interface {
	// List returns the issues, in any state, that have changed since an earlier Listing's Next. It may include unchanged ones.
	// If since is zero, it returns every issue in a state of issue.Workflow, and may include others.
	List(ctx context.Context, since time.Time) (Listing, error)
	// Item returns an issue and its description, as Markdown. A missing issue is not an error: it has the state issue.Gone.
	Item(ctx context.Context, ref issue.Ref) (item issue.Item, description string, err error)
	// Comments returns all of an issue's comments, oldest first.
	Comments(ctx context.Context, ref issue.Ref) ([]issue.Comment, error)
	// Blockers returns the issues that block an issue, leaving out those that are done.
	Blockers(ctx context.Context, ref issue.Ref) ([]issue.Blocker, error)
	// Queueing reads from an issue's history whether a trusted person queued it, and whether it was altered since. Its view of
	// the issue is at least as recent as that of an earlier call of Item.
	Queueing(ctx context.Context, ref issue.Ref) (issue.Queueing, error)

	// Post adds a comment, unless one of our comments already has the key. Each part is untrusted Markdown. Post makes sure
	// that no part can hold live HTML, mention anyone, forge a key or affect how the next part renders. If two calls overlap,
	// both may post.
	Post(ctx context.Context, ref issue.Ref, key string, parts []string) (existed bool, err error)
	DeleteComment(ctx context.Context, ref issue.Ref, id string) error
	// Move changes the state, and then the assignee, of an issue that was just read. It returns the issue as it is afterwards,
	// so the caller can see any change that the tracker dropped. An account that cannot be assigned is not an error, and the
	// issue then keeps its assignees.
	Move(ctx context.Context, item issue.Item, move issue.StateChange) (issue.Item, error)

	// Setup creates the states that the project lacks, and checks the token and each account in the config. It reports problems
	// as findings, not as an error.
	Setup(ctx context.Context) []Finding
}

// Listing answers List.
type Listing struct {
	// Items has no issue twice.
	Items []issue.Item
	// Next is the `since` for the next call. It is by the tracker's own clock, allows some overlap, and is never zero.
	Next time.Time
	// Pages is how many requests the listing took.
	Pages int
}

// Finding is one thing that Setup looked at.
type Finding struct {
	// Subject names what was checked, such as "token", "state Review" or "account build-bot".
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
