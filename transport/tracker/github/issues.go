package github

import (
	"context"
	"net/url"
	"strings"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/transport/tracker/forge"
)

func (s *server) OpenIssues(ctx context.Context) ([]forge.Issue, error) {
	return issuesOf(list[sdk.Issue](ctx, s, s.path("issues", "state=open")))
}

func (s *server) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, _, err := s.api.Issues.Get(ctx, s.owner, s.repo, number)
	if err = forge.Validated(err, found != nil); err != nil {
		return forge.Issue{}, err
	}
	ours, valid := issueOf(found)
	return ours, forge.Validated(nil, valid)
}

func (s *server) Dependencies(ctx context.Context, number int) ([]forge.Issue, error) {
	return issuesOf(list[sdk.Issue](ctx, s, s.issuePath(number, "dependencies/blocked_by")))
}

func (s *server) AddLabel(ctx context.Context, number int, label forge.Label) ([]forge.Label, error) {
	labels, _, err := s.api.Issues.AddLabelsToIssue(ctx, s.owner, s.repo, number, []string{label.Name})
	return labelsOf(labels, forge.Validated(err, labels != nil))
}

func (s *server) RemoveLabel(ctx context.Context, number int, label forge.Label) error {
	// The SDK puts the name into the path as it is, slash and all.
	_, err := s.api.Issues.RemoveLabelForIssue(ctx, s.owner, s.repo, number, url.PathEscape(label.Name))
	return err
}

func (s *server) Assign(ctx context.Context, number int, login string) error {
	return s.update(ctx, number, sdk.UpdateIssueRequest{Assignees: []string{login}})
}

func (s *server) SetClosed(ctx context.Context, number int, closed bool) error {
	state := "open"
	if closed {
		state = "closed"
	}
	return s.update(ctx, number, sdk.UpdateIssueRequest{State: &state})
}

func (s *server) update(ctx context.Context, number int, change sdk.UpdateIssueRequest) error {
	updated, _, err := s.api.Issues.Update(ctx, s.owner, s.repo, number, change)
	return forge.Validated(err, updated.GetNumber() != 0)
}

func issuesOf(issues []*sdk.Issue, err error) ([]forge.Issue, error) {
	if err != nil {
		return nil, err
	}
	return forge.Translate(issues, issueOf)
}

func issueOf(found *sdk.Issue) (forge.Issue, bool) {
	labels, badLabel := labelsOf(found.Labels, nil)
	assignees, badAssignee := forge.Translate(found.Assignees, loginOf)
	_, repository, _ := strings.Cut(found.GetRepositoryURL(), "/repos/")
	ours := forge.Issue{
		Repository: repository, Number: found.GetNumber(), Title: found.GetTitle(), Body: found.GetBody(), URL: found.GetHTMLURL(),
		Author: found.GetUser().GetLogin(), Labels: labels, Assignees: assignees,
		Closed: found.GetState() == "closed", PullRequest: found.IsPullRequest(),
		Comments: found.GetComments(), Updated: found.GetUpdatedAt().Time,
	}
	return ours, ours.Number > 0 && (ours.Closed || found.GetState() == "open") && badLabel == nil && badAssignee == nil
}
