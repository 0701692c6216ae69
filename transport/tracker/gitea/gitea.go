// Package gitea is the tracker adapter for a Gitea repository's issues and pull requests.
package gitea

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/forge"
)

const (
	// pageSize is the most that Gitea gives, unless its operator has changed that.
	pageSize = 50
	// maxListAttempts is how many times the reading of a list is started, if the list keeps shrinking.
	maxListAttempts = 3
)

// Tracker is one repository.
type Tracker struct{ *forge.Tracker }

// New returns the project's tracker, and makes no request. The client adds the token.
func New(project config.Project, client *http.Client) *Tracker {
	return &Tracker{forge.New(project, newServer(project, client))}
}

// NewForge is like New, for pull requests. The project must come from Project.AtForge.
func NewForge(project config.Project, client *http.Client) tracker.Forge {
	return forge.NewPulls(project, newServer(project, client))
}

func newServer(project config.Project, client *http.Client) *server {
	s := &server{url: strings.TrimSuffix(project.Tracker.URL, "/api/v1"), states: project.States, client: forge.Checked(client)}
	s.owner, s.repo, _ = strings.Cut(project.Tracker.Repo, "/")
	return s
}

// server implements forge.Server and forge.PullServer.
type server struct {
	url, owner, repo string
	states           config.States
	client           *http.Client
}

// api returns a new SDK client for each call, because the SDK keeps the context in the client.
func (s *server) api(ctx context.Context) *sdk.Client {
	// Only asking for the server's version can fail, and an empty one turns that off.
	api, _ := sdk.NewClient(s.url, sdk.SetHTTPClient(s.client), sdk.SetContext(ctx), sdk.SetGiteaVersion(""))
	return api
}

// linked reads a list whose Link header names the next page. Only the page's number is taken
// from it: the rest is the server's ROOT_URL, which need not be the address that we were given.
func linked[Entry any](read func(sdk.ListOptions) ([]*Entry, *sdk.Response, error)) (all []*Entry, err error) {
	for range maxListAttempts {
		total := 0
		all, err = forge.Pages(1, func(page int) ([]*Entry, int, error) {
			entries, response, err := read(sdk.ListOptions{Page: page, PageSize: pageSize})
			if err != nil {
				return nil, 0, err
			}
			before := total
			total, _ = strconv.Atoi(response.Header.Get("X-Total-Count"))
			if total < before {
				return nil, 0, errShrunk
			}
			return entries, response.NextPage, nil
		})
		if !errors.Is(err, errShrunk) {
			break
		}
	}
	return all, err
}

// errShrunk means that a list got shorter while it was read. Pages are offsets, so an entry may have moved onto a page that had
// already been read.
var errShrunk = errors.New("the list kept getting shorter while it was read; this should pass")

// unlinked reads a list that has no Link header. Only an empty page ends the list. A page can be short because the server hid
// some entries, or because its operator set a smaller page size.
func unlinked[Entry any](read func(sdk.ListOptions) ([]*Entry, *sdk.Response, error)) ([]*Entry, error) {
	return forge.Pages(1, func(page int) ([]*Entry, int, error) {
		entries, _, err := read(sdk.ListOptions{Page: page, PageSize: pageSize})
		if len(entries) == 0 {
			return entries, 0, err
		}
		return entries, page + 1, err
	})
}

// noContent checks the answer to a DELETE.
func noContent(response *sdk.Response, err error) error {
	return forge.Validated(err, err == nil && response.StatusCode == http.StatusNoContent)
}
