package gitea

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

const (
	// draftPrefix is the title prefix that marks a draft on Gitea, unless its operator has chosen other prefixes.
	draftPrefix = "WIP: "
	// recentPageSize is small because every poll reads a page, and each entry costs the server some work in git.
	recentPageSize = 20
)

func (s *server) Tip(ctx context.Context, branch string) (string, error) {
	found, _, err := s.api(ctx).GetRepoBranch(s.owner, s.repo, branch)
	if forge.HasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	if err = forge.Validated(err, found != nil && found.Commit != nil && found.Commit.ID != ""); err != nil {
		return "", err
	}
	return found.Commit.ID, nil
}

func (s *server) Pull(ctx context.Context, number int) (forge.Pull, error) {
	return onePull(s.api(ctx).GetPullRequest(s.owner, s.repo, int64(number)))
}

// OpenPulls reads all open pull requests. Gitea can look up a branch only together with a base, and then returns an arbitrary
// one of the matching pull requests.
func (s *server) OpenPulls(ctx context.Context, _ forge.Search) ([]forge.Pull, error) {
	return pullsOf(linked(func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return s.api(ctx).ListRepoPullRequests(s.owner, s.repo, sdk.ListPullRequestsOptions{ListOptions: page, State: sdk.StateOpen})
	}))
}

// EndedPulls reads the first page of the author's closed pull requests. It reads further only if the branch has ever had a pull
// request to the base, which is rare. So it misses a pull request that was retargeted and is also beyond the first page.
func (s *server) EndedPulls(ctx context.Context, search forge.Search) ([]forge.Pull, error) {
	return pullsOf(forge.Pages(1, func(page int) ([]*sdk.PullRequest, int, error) {
		pulls, next, err := s.latest(ctx, page, pageSize, "state=closed&poster="+url.QueryEscape(search.Author))
		if page == 1 && next != 0 {
			_, _, err = s.api(ctx).GetPullRequestByBaseHead(s.owner, s.repo, search.Base, search.Branch)
			if forge.HasStatus(err, http.StatusNotFound) {
				return pulls, 0, nil
			}
		}
		return pulls, next, err
	}))
}

func (s *server) RecentPulls(ctx context.Context, since time.Time) ([]forge.Pull, error) {
	return pullsOf(forge.Pages(1, func(page int) ([]*sdk.PullRequest, int, error) {
		pulls, next, err := s.latest(ctx, page, recentPageSize, "state=all")
		if len(pulls) > 0 {
			if last, _ := pullOf(pulls[len(pulls)-1]); forge.ReachesBack(last.Updated, since) {
				next = 0
			}
		}
		return pulls, next, err
	}))
}

// latest reads a page of pull requests, most recently updated first.
func (s *server) latest(ctx context.Context, page, size int, filter string) (pulls []*sdk.PullRequest, next int, err error) {
	pulls, header, err := get[[]*sdk.PullRequest](ctx, s, "pulls", filter, "sort=recentupdate", paging(page, size))
	if err == nil && strings.Contains(header.Get("Link"), `rel="next"`) {
		next = page + 1
	}
	return pulls, next, err
}

// OpenPull compares the branches first, because Gitea would open a pull request that has nothing to merge.
func (s *server) OpenPull(ctx context.Context, wanted forge.NewPull) (forge.Pull, error) {
	type comparison struct {
		Commits *int `json:"total_commits"`
	}
	compared, _, err := get[comparison](ctx, s, "compare/"+wanted.Base+"..."+wanted.Branch, "files=false", "verification=false")
	switch err = forge.Validated(err, compared.Commits != nil); {
	case forge.HasStatus(err, http.StatusNotFound): // A branch is missing, or the server is too old to compare.
	case err != nil:
		return forge.Pull{}, err
	case *compared.Commits == 0:
		return forge.Pull{}, forge.ErrNoCommits
	}
	if wanted.Draft {
		wanted.Title = draftPrefix + wanted.Title
	}
	pull, err := onePull(s.api(ctx).CreatePullRequest(s.owner, s.repo,
		sdk.CreatePullRequestOption{Head: wanted.Branch, Base: wanted.Base, Title: wanted.Title, Body: wanted.Body}))
	if forge.HasStatus(err, http.StatusConflict) {
		err = forge.ErrPullExists
	}
	return pull, err
}

func (s *server) SetPullBody(ctx context.Context, number int, body string) (forge.Pull, error) {
	return onePull(s.api(ctx).EditPullRequest(s.owner, s.repo, int64(number), sdk.EditPullRequestOption{Body: &body}))
}

func (s *server) ClosePull(ctx context.Context, number int) error {
	_, err := onePull(s.api(ctx).EditPullRequest(s.owner, s.repo, int64(number), sdk.EditPullRequestOption{State: new(sdk.StateClosed)}))
	return err
}

func onePull(found *sdk.PullRequest, _ *sdk.Response, err error) (forge.Pull, error) {
	pull, valid := pullOf(found)
	return pull, forge.Validated(err, valid)
}

func pullsOf(pulls []*sdk.PullRequest, err error) ([]forge.Pull, error) {
	if err != nil {
		return nil, err
	}
	return forge.Translate(pulls, pullOf)
}

func pullOf(found *sdk.PullRequest) (forge.Pull, bool) {
	if found == nil || found.Head == nil || found.Base == nil || found.Updated == nil {
		return forge.Pull{}, false
	}
	state := map[sdk.StateType]issue.PullState{sdk.StateOpen: issue.PullOpen, sdk.StateClosed: issue.PullClosed}[found.State]
	if found.HasMerged {
		state = issue.PullMerged
	}
	ours := forge.Pull{
		PullRequest: issue.PullRequest{Number: int(found.Index), URL: found.HTMLURL, State: state},
		Author:      authorOf(found.Poster, ""), Body: found.Body, Head: found.Head.Sha, Base: found.Base.Name, Updated: *found.Updated,
	}
	// The label still names a branch that has been deleted, and the ref does not.
	if found.Head.RepoID == found.Base.RepoID {
		ours.Branch = found.Head.Name
	}
	return ours, ours.Number > 0 && state != ""
}
