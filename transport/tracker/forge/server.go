package forge

import (
	"context"
	"time"
)

// Server is one product's API for one repository. It makes requests and converts the replies, and decides nothing. Its requests
// go through a Checked client, and it returns ErrNonsense for a reply that makes no sense.
type Server interface {
	Directory
	Repository(ctx context.Context) (Repository, error)
	Assignable(ctx context.Context, login string) (bool, error)

	// Labels are those that an issue can be given.
	Labels(ctx context.Context) ([]Label, error)
	// CreateLabel creates a state label. If the product supports it, the label excludes the other state labels. The color is
	// RRGGBB.
	CreateLabel(ctx context.Context, name, color, description string) error

	// OpenIssues and ChangedIssues may include pull requests, and may list an issue more than once.
	OpenIssues(ctx context.Context) ([]Issue, error)
	ChangedIssues(ctx context.Context, since time.Time) ([]Issue, error)
	// Lag is how long a change may take to show in ChangedIssues.
	Lag() time.Duration
	Issue(ctx context.Context, number int) (Issue, error)
	// History and Comments are oldest first.
	History(ctx context.Context, number int) ([]Event, error)
	Comments(ctx context.Context, number int) ([]Comment, error)
	// Dependencies returns the issues that an issue depends on, including closed ones.
	Dependencies(ctx context.Context, number int) ([]Issue, error)

	// AddLabel returns all labels that the issue has afterwards.
	AddLabel(ctx context.Context, number int, label Label) ([]Label, error)
	RemoveLabel(ctx context.Context, number int, label Label) error
	// Assign replaces the assignees.
	Assign(ctx context.Context, number int, login string) error
	SetClosed(ctx context.Context, number int, closed bool) error
	AddComment(ctx context.Context, number int, body string) error
	DeleteComment(ctx context.Context, id int64) error
}

// Directory is the part of a server's API that deals with accounts.
type Directory interface {
	// Self is the login of the token's user.
	Self(ctx context.Context) (string, error)
	// Writers are the logins of those who can write to the repository.
	Writers(ctx context.Context) ([]string, error)
	// FindAccount fails with a 404 if there is no such account.
	FindAccount(ctx context.Context, login string) error
}

// Repository describes a repository as the token sees it.
type Repository struct {
	// Name is owner/name. It differs from the config if the repository has been renamed.
	Name                          string
	DefaultBranch                 string
	HasIssues, Writable, Archived bool
}

// Issue is an issue or a pull request.
type Issue struct {
	// Repository is owner/name, or empty if the server did not say.
	Repository          string
	Number              int
	Title, Body, URL    string
	Author              string
	Closed, PullRequest bool
	Labels              []Label
	Assignees           []string
	Comments            int
	Updated             time.Time
}

// Label is a label of a repository. On Gitea, two labels may have the same name.
type Label struct {
	ID   int64
	Name string
}

// Comment is a comment on an issue, as the server stores it.
type Comment struct {
	ID           int64
	Author, Body string
}

// Event is something that was done to an issue.
type Event struct {
	Kind  EventKind
	Actor string
	At    time.Time
	// Label is the name of the label that a Labeled event added.
	Label string
}

// EventKind tells apart the events that matter.
type EventKind int

// The kinds of event.
const (
	OtherEvent EventKind = iota
	Labeled
	Assigned
	Retitled
)
