package gitea

import (
	"context"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/transport/tracker/forge"
)

// Lag allows for a change that is stamped some time before its transaction commits.
func (s *server) Lag() time.Duration { return 5 * time.Second }

func (s *server) OpenIssues(ctx context.Context) ([]forge.Issue, error) {
	return s.list(ctx, sdk.StateOpen, time.Time{})
}

func (s *server) ChangedIssues(ctx context.Context, since time.Time) ([]forge.Issue, error) {
	return s.list(ctx, sdk.StateAll, since.UTC())
}

func (s *server) list(ctx context.Context, state sdk.StateType, since time.Time) ([]forge.Issue, error) {
	issues, err := linked(func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return s.api(ctx).ListRepoIssues(s.owner, s.repo, sdk.ListIssueOption{ListOptions: page, Type: sdk.IssueTypeIssue, State: state, Since: since})
	})
	if err != nil {
		return nil, err
	}
	return forge.Translate(issues, issueOf)
}

func (s *server) Issue(ctx context.Context, number int) (forge.Issue, error) {
	found, _, err := s.api(ctx).GetIssue(s.owner, s.repo, int64(number))
	if err != nil {
		return forge.Issue{}, err
	}
	ours, valid := issueOf(found)
	return ours, forge.Validated(nil, valid)
}

func (s *server) Dependencies(ctx context.Context, number int) ([]forge.Issue, error) {
	issues, err := unlinked(func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return s.api(ctx).ListIssueDependencies(s.owner, s.repo, int64(number), sdk.ListIssueDependenciesOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	// A dependency that the token may not see comes with few or no fields. It still blocks the issue.
	return forge.Translate(issues, func(found *sdk.Issue) (forge.Issue, bool) {
		ours, _ := issueOf(found)
		return ours, true
	})
}

func (s *server) AddLabel(ctx context.Context, number int, label forge.Label) ([]forge.Label, error) {
	labels, _, err := s.api(ctx).AddIssueLabels(s.owner, s.repo, int64(number), sdk.IssueLabelsOption{Labels: []int64{label.ID}})
	return labelsOf(labels, forge.Validated(err, labels != nil))
}

func (s *server) RemoveLabel(ctx context.Context, number int, label forge.Label) error {
	return noContent(s.api(ctx).DeleteIssueLabel(s.owner, s.repo, int64(number), label.ID))
}

func (s *server) Assign(ctx context.Context, number int, login string) error {
	return s.edit(ctx, number, sdk.EditIssueOption{Assignees: []string{login}})
}

func (s *server) SetClosed(ctx context.Context, number int, closed bool) error {
	state := sdk.StateOpen
	if closed {
		state = sdk.StateClosed
	}
	return s.edit(ctx, number, sdk.EditIssueOption{State: &state})
}

func (s *server) edit(ctx context.Context, number int, change sdk.EditIssueOption) error {
	edited, _, err := s.api(ctx).EditIssue(s.owner, s.repo, int64(number), change)
	return forge.Validated(err, edited != nil && edited.Index != 0)
}

func issueOf(found *sdk.Issue) (forge.Issue, bool) {
	labels, badLabel := labelsOf(found.Labels, nil)
	assignees, badAssignee := forge.Translate(found.Assignees, loginOf)
	ours := forge.Issue{
		Number: int(found.Index), Title: found.Title, Body: found.Body, URL: found.HTMLURL,
		Author: authorOf(found.Poster, found.OriginalAuthor), Labels: labels, Assignees: assignees,
		Closed: found.State == sdk.StateClosed, PullRequest: found.PullRequest != nil,
		Comments: found.Comments, Updated: found.Updated,
	}
	if found.Repository != nil {
		ours.Repository = found.Repository.FullName
	}
	return ours, ours.Number > 0 && (ours.Closed || found.State == sdk.StateOpen) && badLabel == nil && badAssignee == nil
}

// authorOf returns the author's login. Gitea credits migrated content to the account that ran the migration, so for such
// content authorOf returns the original author, marked as migrated.
func authorOf(poster *sdk.User, original string) string {
	if original != "" {
		return original + " (migrated)"
	}
	login, _ := loginOf(poster)
	return login
}
