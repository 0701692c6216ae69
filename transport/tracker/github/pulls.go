package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"time"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

// Tip treats a renamed branch as missing, although GitHub redirects to the new name.
func (s *server) Tip(ctx context.Context, branch string) (string, error) {
	address := url.URL{Path: fmt.Sprintf("repos/%s/%s/branches/%s", s.owner, s.repo, branch)}
	found, _, err := get[*sdk.Branch](ctx, s, address.EscapedPath(), "")
	if forge.HasStatus(err, http.StatusNotFound) {
		return "", nil
	}
	if err = forge.Validated(err, found.GetCommit().GetSHA() != ""); err != nil || found.GetName() != branch {
		return "", err
	}
	return found.GetCommit().GetSHA(), nil
}

func (s *server) Pull(ctx context.Context, number int) (forge.Pull, error) {
	return onePull(s.api.PullRequests.Get(ctx, s.owner, s.repo, number))
}

func (s *server) OpenPulls(ctx context.Context, search forge.Search) ([]forge.Pull, error) {
	return s.search(ctx, search, "state=open")
}

func (s *server) EndedPulls(ctx context.Context, search forge.Search) ([]forge.Pull, error) {
	return s.search(ctx, search, "state=closed")
}

func (s *server) search(ctx context.Context, search forge.Search, state string) ([]forge.Pull, error) {
	head := url.QueryEscape(path.Dir(search.Repository) + ":" + search.Branch)
	return pullsOf(list[sdk.PullRequest](ctx, s, s.path("pulls", state, "head="+head)))
}

// RecentPulls always starts at the same URL, so an idle poll gets a 304, which does not count against the hourly limit.
func (s *server) RecentPulls(ctx context.Context, since time.Time) ([]forge.Pull, error) {
	first := fmt.Sprintf("repos/%s/%s/pulls?state=all&sort=updated&direction=desc&per_page=%d", s.owner, s.repo, fewChanges)
	return pullsOf(forge.Pages(first, func(address string) (_ []*sdk.PullRequest, _ string, err error) {
		var p page[sdk.PullRequest]
		if address == first {
			p, err = s.reread(ctx, address)
		} else {
			p, err = readPage[sdk.PullRequest](ctx, s, address, "")
		}
		if len(p.entries) > 0 && forge.ReachesBack(p.entries[len(p.entries)-1].GetUpdatedAt().Time, since) {
			p.next = ""
		}
		return p.entries, p.next, err
	}))
}

// reread reads a page with its last ETag. After a 304 it returns the cached page, not an empty one, because this caller's
// `since` may be earlier than the last caller's.
func (s *server) reread(ctx context.Context, address string) (page[sdk.PullRequest], error) {
	var last page[sdk.PullRequest]
	if stored := s.recent.Load(); stored != nil {
		last = *stored
	}
	current, err := readPage[sdk.PullRequest](ctx, s, address, last.etag)
	if last.etag != "" && forge.HasStatus(err, http.StatusNotModified) {
		return last, nil
	}
	if err == nil {
		s.recent.Store(&current)
	}
	return current, err
}

func (s *server) OpenPull(ctx context.Context, wanted forge.NewPull) (forge.Pull, error) {
	pull, err := onePull(s.api.PullRequests.Create(ctx, s.owner, s.repo,
		sdk.CreatePullRequest{Head: wanted.Branch, Base: wanted.Base, Title: &wanted.Title, Body: &wanted.Body, Draft: &wanted.Draft}))
	switch {
	case forge.Says(err, http.StatusUnprocessableEntity, "already exists"):
		err = forge.ErrPullExists
	case forge.Says(err, http.StatusUnprocessableEntity, "no commits between"):
		err = forge.ErrNoCommits
	}
	return pull, err
}

func (s *server) SetPullBody(ctx context.Context, number int, body string) (forge.Pull, error) {
	return onePull(s.api.PullRequests.Edit(ctx, s.owner, s.repo, number, &sdk.PullRequest{Body: &body}))
}

func (s *server) ClosePull(ctx context.Context, number int) error {
	_, err := onePull(s.api.PullRequests.Edit(ctx, s.owner, s.repo, number, &sdk.PullRequest{State: new("closed")}))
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
	state := map[string]issue.PullState{"open": issue.PullOpen, "closed": issue.PullClosed}[found.GetState()]
	// Entries in a list have the time of the merge, but not the `merged` flag.
	if !found.GetMergedAt().IsZero() {
		state = issue.PullMerged
	}
	head, base := found.GetHead(), found.GetBase()
	ours := forge.Pull{
		PullRequest: issue.PullRequest{Number: found.GetNumber(), URL: found.GetHTMLURL(), State: state},
		Author:      found.GetUser().GetLogin(), Body: found.GetBody(), Head: head.GetSHA(), Base: base.GetRef(), Updated: found.GetUpdatedAt().Time,
	}
	if head.GetRepo().GetID() == base.GetRepo().GetID() {
		ours.Branch = head.GetRef()
	}
	return ours, ours.Number > 0 && state != "" && head != nil && base.GetRepo().GetID() != 0 && !ours.Updated.IsZero()
}
