package github

import (
	"cmp"
	"context"
	"slices"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/transport/tracker/forge"
)

func (s *server) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	comments, err := list[sdk.IssueComment](ctx, s, s.issuePath(number, "comments"))
	if err != nil {
		return nil, err
	}
	return forge.Translate(comments, func(c *sdk.IssueComment) (forge.Comment, bool) {
		return forge.Comment{ID: c.GetID(), Author: c.GetUser().GetLogin(), Body: c.GetBody()}, c.GetID() != 0
	})
}

func (s *server) AddComment(ctx context.Context, number int, body string) error {
	comment, _, err := s.api.Issues.CreateComment(ctx, s.owner, s.repo, number, sdk.IssueCommentRequest{Body: body})
	return forge.Validated(err, comment.GetID() != 0)
}

func (s *server) DeleteComment(ctx context.Context, id int64) error {
	return noContent(s.api.Issues.DeleteComment(ctx, s.owner, s.repo, id))
}

// ignoredEvents change nothing in an issue, and so cannot explain its update time. For the first two, the actor is the person
// who was mentioned, who did nothing.
var ignoredEvents = []string{"mentioned", "subscribed", "unsubscribed", "cross-referenced", "referenced"}

func (s *server) History(ctx context.Context, number int) ([]forge.Event, error) {
	events, err := list[sdk.Timeline](ctx, s, s.issuePath(number, "timeline"))
	if err != nil {
		return nil, err
	}
	return forge.Translate(slices.DeleteFunc(events, func(e *sdk.Timeline) bool { return slices.Contains(ignoredEvents, e.GetEvent()) }), eventOf)
}

func eventOf(e *sdk.Timeline) (forge.Event, bool) {
	ours := forge.Event{Actor: cmp.Or(e.Assigner, e.Actor, e.User).GetLogin(), At: e.GetCreatedAt().Time}
	switch e.GetEvent() {
	case "labeled":
		ours.Kind, ours.Label = forge.Labeled, e.GetLabel().GetName()
	case "assigned":
		ours.Kind = forge.Assigned
	case "renamed":
		ours.Kind = forge.Retitled
	}
	return ours, e.GetEvent() != ""
}
