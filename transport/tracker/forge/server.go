package forge

import (
	"context"
	"time"
)

// Server is one repository in one product's API. It asks and translates, and decides nothing.
// Its requests go through a Checked client, and an answer that makes no sense is ErrNonsense.
type Server interface {
	Directory
	Repository(ctx context.Context) (Repository, error)
	Assignable(ctx context.Context, login string) (bool, error)

	// Labels are those that an issue can be given.
	Labels(ctx context.Context) ([]Label, error)
	// CreateLabel makes one that excludes the other states, if the product can. The color is RRGGBB.
	CreateLabel(ctx context.Context, name, color, description string) error

	// OpenIssues and ChangedIssues may add pull requests, and repeat themselves.
	OpenIssues(ctx context.Context) ([]Issue, error)
	ChangedIssues(ctx context.Context, since time.Time) ([]Issue, error)
	// Lag is how long a change may take to show in ChangedIssues.
	Lag() time.Duration
	Issue(ctx context.Context, number int) (Issue, error)
	// History and Comments are oldest first.
	History(ctx context.Context, number int) ([]Event, error)
	Comments(ctx context.Context, number int) ([]Comment, error)
	// Dependencies has the closed ones too.
	Dependencies(ctx context.Context, number int) ([]Issue, error)

	// AddLabel returns all that the issue then has.
	AddLabel(ctx context.Context, number int, label Label) ([]Label, error)
	RemoveLabel(ctx context.Context, number int, label Label) error
	// Assign replaces the assignees.
	Assign(ctx context.Context, number int, login string) error
	SetClosed(ctx context.Context, number int, closed bool) error
	AddComment(ctx context.Context, number int, body string) error
	DeleteComment(ctx context.Context, id int64) error
}

// Directory is the part of a server that knows people.
type Directory interface {
	// Self is the login of the token's user.
	Self(ctx context.Context) (string, error)
	// Writers are the logins of those who can write to the repository.
	Writers(ctx context.Context) ([]string, error)
	// FindAccount fails with a 404 if there is none.
	FindAccount(ctx context.Context, login string) error
}

// Repository is one as the token sees it.
type Repository struct {
	// Name is owner/name, which is not the config's after a renaming.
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

// Label is one of a repository's. On Gitea, two may have the same name.
type Label struct {
	ID   int64
	Name string
}

// Comment is one as it is stored.
type Comment struct {
	ID           int64
	Author, Body string
}

// Event is something that was done to an issue.
type Event struct {
	Kind  EventKind
	Actor string
	At    time.Time
	// Label is the name of the one that was added.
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
