package gitea

import (
	"context"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

func (s *server) Self(ctx context.Context) (string, error) {
	user, _, err := s.api(ctx).GetMyUserInfo()
	login, valid := loginOf(user)
	return login, forge.Validated(err, valid)
}

func (s *server) FindAccount(ctx context.Context, login string) error {
	user, _, err := s.api(ctx).GetUserInfo(login)
	_, valid := loginOf(user)
	return forge.Validated(err, valid)
}

func (s *server) Code(ctx context.Context) (forge.Repository, error) {
	found, _, err := s.api(ctx).GetRepo(s.owner, s.repo)
	if err = forge.Validated(err, found != nil && found.FullName != ""); err != nil {
		return forge.Repository{}, err
	}
	return forge.Repository{
		Name: found.FullName, DefaultBranch: found.DefaultBranch, Archived: found.Archived,
		Writable: found.Permissions != nil && found.Permissions.Push,
	}, nil
}

func (s *server) Repository(ctx context.Context) (forge.Repository, error) {
	repository, err := s.Code(ctx)
	if err != nil {
		return forge.Repository{}, err
	}
	// The has_issues field would be true even if the token's team can see the code but not the issues, so try to list them.
	_, _, err = s.api(ctx).ListRepoIssues(s.owner, s.repo, sdk.ListIssueOption{Type: sdk.IssueTypeIssue, ListOptions: sdk.ListOptions{PageSize: 1}})
	if err != nil && !forge.HasStatus(err, http.StatusNotFound) {
		return forge.Repository{}, err
	}
	repository.HasIssues = err == nil
	return repository, nil
}

// Writers returns the accounts that Gitea offers as assignees. It cannot ask for permissions, because only an administrator
// may.
func (s *server) Writers(ctx context.Context) ([]string, error) {
	users, _, err := s.api(ctx).GetAssignees(s.owner, s.repo)
	if err = forge.Validated(err, users != nil); err != nil {
		return nil, err
	}
	return forge.Translate(users, loginOf)
}

// Assignable accepts only writers. Gitea also accepts some readers, but the only way to learn which is to try.
func (s *server) Assignable(ctx context.Context, login string) (bool, error) {
	writers, err := s.Writers(ctx)
	return slices.ContainsFunc(writers, func(writer string) bool { return strings.EqualFold(writer, login) }), err
}

// Labels returns the repository's labels. If a state's label is not among them, it adds the organization's labels.
func (s *server) Labels(ctx context.Context) ([]forge.Label, error) {
	own, err := labelsOf(unlinked(func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return s.api(ctx).ListRepoLabels(s.owner, s.repo, sdk.ListLabelsOptions{ListOptions: page})
	}))
	if err != nil || s.hasEveryState(own) {
		return own, err
	}
	shared, err := labelsOf(unlinked(func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return s.api(ctx).ListOrgLabels(s.owner, sdk.ListOrgLabelsOptions{ListOptions: page})
	}))
	// The owner is a person, or the token lacks read:organization, which it need not have.
	if forge.HasStatus(err, http.StatusNotFound, http.StatusForbidden) {
		return own, nil
	}
	return append(own, shared...), err
}

func (s *server) hasEveryState(labels []forge.Label) bool {
	for _, state := range issue.Workflow {
		if _, exists := forge.LabelNamed(labels, issue.Named(s.states, state)); !exists {
			return false
		}
	}
	return true
}

func (s *server) CreateLabel(ctx context.Context, name, color, description string) error {
	label, _, err := s.api(ctx).CreateLabel(s.owner, s.repo,
		sdk.CreateLabelOption{Name: name, Color: "#" + color, Description: description, Exclusive: true})
	return forge.Validated(err, label != nil && label.ID != 0)
}

func loginOf(user *sdk.User) (string, bool) {
	if user == nil {
		return "", false
	}
	return user.UserName, user.UserName != ""
}

func labelsOf(labels []*sdk.Label, err error) ([]forge.Label, error) {
	if err != nil {
		return nil, err
	}
	return forge.Translate(labels, func(label *sdk.Label) (forge.Label, bool) {
		return forge.Label{ID: label.ID, Name: label.Name}, label.ID != 0
	})
}
