package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/transport/tracker/forge"
)

func (s *server) Self(ctx context.Context) (string, error) {
	user, _, err := s.api.Users.Get(ctx, "")
	login, valid := loginOf(user)
	return login, forge.Validated(err, valid)
}

func (s *server) FindAccount(ctx context.Context, login string) error {
	user, _, err := s.api.Users.Get(ctx, url.PathEscape(login))
	return forge.Validated(err, user.GetLogin() != "")
}

func (s *server) Repository(ctx context.Context) (forge.Repository, error) {
	found, _, err := s.api.Repositories.Get(ctx, s.owner, s.repo)
	return forge.Repository{
		Name: found.GetFullName(), DefaultBranch: found.GetDefaultBranch(), HasIssues: found.GetHasIssues(), Archived: found.GetArchived(),
		Writable: found.GetPermissions().GetPush(),
	}, forge.Validated(err, found.GetFullName() != "")
}

func (s *server) Code(ctx context.Context) (forge.Repository, error) { return s.Repository(ctx) }

// Writers includes the accounts that can write through a team, or as owners of the organization.
func (s *server) Writers(ctx context.Context) ([]string, error) {
	users, err := list[sdk.User](ctx, s, s.path("collaborators"))
	if err != nil {
		return nil, err
	}
	return forge.Translate(slices.DeleteFunc(users, func(user *sdk.User) bool { return !user.GetPermissions().GetPush() }), loginOf)
}

func (s *server) Assignable(ctx context.Context, login string) (bool, error) {
	_, response, err := s.api.Issues.IsAssignee(ctx, s.owner, s.repo, url.PathEscape(login))
	if forge.HasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	err = noContent(response, err)
	return err == nil, err
}

func (s *server) Labels(ctx context.Context) ([]forge.Label, error) {
	return labelsOf(list[sdk.Label](ctx, s, s.path("labels")))
}

func (s *server) CreateLabel(ctx context.Context, name, color, description string) error {
	label, _, err := s.api.Issues.CreateLabel(ctx, s.owner, s.repo, sdk.CreateIssueLabelRequest{Name: name, Color: &color, Description: &description})
	return forge.Validated(err, label.GetName() != "")
}

func loginOf(user *sdk.User) (string, bool) { return user.GetLogin(), user.GetLogin() != "" }

func labelsOf(labels []*sdk.Label, err error) ([]forge.Label, error) {
	if err != nil {
		return nil, err
	}
	return forge.Translate(labels, func(label *sdk.Label) (forge.Label, bool) {
		return forge.Label{ID: label.ID, Name: label.Name}, label.Name != ""
	})
}
