package gitea

import (
	"context"
	"fmt"
	"net/http"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/transport/tracker/forge"
)

func (s *server) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	// Gitea gives all of them on the first page.
	comments, err := linked(func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return s.api(ctx).ListIssueComments(s.owner, s.repo, int64(number), sdk.ListIssueCommentOptions{ListOptions: page})
	})
	if err != nil {
		return nil, s.orMissing(ctx, number, err)
	}
	return forge.Translate(comments, func(c *sdk.Comment) (forge.Comment, bool) {
		return forge.Comment{ID: c.ID, Author: authorOf(c.Poster, c.OriginalAuthor), Body: c.Body}, c.ID != 0
	})
}

func (s *server) AddComment(ctx context.Context, number int, body string) error {
	comment, _, err := s.api(ctx).CreateIssueComment(s.owner, s.repo, int64(number), sdk.CreateIssueCommentOption{Body: body})
	return s.orMissing(ctx, number, forge.Validated(err, comment != nil && comment.ID != 0))
}

func (s *server) DeleteComment(ctx context.Context, id int64) error {
	return noContent(s.api(ctx).DeleteIssueComment(s.owner, s.repo, id))
}

// orMissing returns a 404 in place of the 500 that Gitea answers when asked for the comments of an issue that does not exist.
func (s *server) orMissing(ctx context.Context, number int, err error) error {
	if forge.HasStatus(err, http.StatusInternalServerError) {
		if _, readErr := s.Issue(ctx, number); forge.HasStatus(readErr, http.StatusNotFound) {
			return readErr
		}
	}
	return err
}

// event replaces the SDK's timeline type. That type declares the label as a list, and so fails to decode any event that has a
// label.
type event struct {
	Type            string     `json:"type"`
	User            *sdk.User  `json:"user"`
	Created         time.Time  `json:"created_at"`
	Body            string     `json:"body"`
	Label           *sdk.Label `json:"label"`
	RemovedAssignee bool       `json:"removed_assignee"`
	Review          int64      `json:"review_id"`
}

func (s *server) History(ctx context.Context, number int) ([]forge.Event, error) {
	events, err := s.events(ctx, number)
	if err != nil {
		return nil, s.orMissing(ctx, number, err)
	}
	return forge.Translate(events, eventOf)
}

func (s *server) events(ctx context.Context, number int) ([]*event, error) {
	return unlinked(func(page sdk.ListOptions) ([]*event, *sdk.Response, error) {
		events, header, err := get[[]*event](ctx, s, fmt.Sprintf("issues/%d/timeline", number), paging(page.Page, page.PageSize))
		// Unlike other lists, this one is null when it is empty. The count confirms that it is empty.
		if events == nil && header.Get("X-Total-Count") == "0" {
			events = []*event{}
		}
		return events, nil, err
	})
}

func eventOf(e *event) (forge.Event, bool) {
	actor, _ := loginOf(e.User)
	ours := forge.Event{Actor: actor, At: e.Created}
	switch {
	case e.Type == "label" && e.Body == "1" && e.Label != nil: // The body is empty for a removal.
		ours.Kind, ours.Label = forge.Labeled, e.Label.Name
	case e.Type == "assignees" && !e.RemovedAssignee:
		ours.Kind = forge.Assigned
	case e.Type == "change_title":
		ours.Kind = forge.Retitled
	}
	return ours, e.Type != ""
}
