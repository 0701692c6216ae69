// Package github is the tracker adapter for the issues and pull requests of a repository on GitHub or GitHub Enterprise Server.
package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/forge"
)

// Tracker is one repository.
type Tracker struct{ *forge.Tracker }

// New returns the project's tracker, and makes no request. The client adds the token, and keeps within the rate limit.
func New(project config.Project, client *http.Client) *Tracker {
	return &Tracker{forge.New(project, newServer(project, client))}
}

// NewForge is like New, for pull requests. The project must come from Project.AtForge.
func NewForge(project config.Project, client *http.Client) tracker.Forge {
	return forge.NewPulls(project, newServer(project, client))
}

func newServer(project config.Project, client *http.Client) *server {
	s := &server{}
	s.owner, s.repo, _ = strings.Cut(project.Tracker.Repo, "/")
	root := apiRoot(project.Tracker.URL).String()
	// Only an address that does not parse can fail, and this one was made by parsing.
	s.api, _ = sdk.NewClient(sdk.WithHTTPClient(forge.Checked(client)), sdk.WithURLs(&root, &root), sdk.WithDisableRateLimitCheck())
	return s
}

// apiRoot returns the root URL of the API, given either the API's address or the web site's.
func apiRoot(address string) *url.URL {
	root, err := url.Parse(cmp.Or(address, "https://github.com"))
	if err != nil {
		return &url.URL{Path: "/"} // Every request fails, and none goes to a host that nobody named.
	}
	root.Path = strings.TrimSuffix(strings.TrimSuffix(root.Path, "/"), "/api/v3")
	site := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(root.Host), "www."), "api.")
	if site == "github.com" || strings.HasSuffix(site, ".ghe.com") {
		root.Host, root.Path = "api."+site, "/"
	} else {
		root.Path += "/api/v3/"
	}
	return root
}

// server implements forge.Server and forge.PullServer.
type server struct {
	api         *sdk.Client
	owner, repo string
	poll        poll
	// recent is the first page of RecentPulls, as it was last read.
	recent atomic.Pointer[page[sdk.PullRequest]]
}

// path returns the path of one of the repository's lists, with the largest page size. A filter is name=value.
func (s *server) path(list string, filters ...string) string {
	return fmt.Sprintf("repos/%s/%s/%s?%s", s.owner, s.repo, list, strings.Join(append(filters, "per_page=100"), "&"))
}

func (s *server) issuePath(number int, list string) string {
	return s.path(fmt.Sprintf("issues/%d/%s", number, list))
}

// list reads every page of a list. It avoids the SDK's list methods, which keep only the parameters of a Link header that they
// know.
func list[Entry any](ctx context.Context, s *server, path string) ([]*Entry, error) {
	return forge.Pages(path, func(address string) ([]*Entry, string, error) {
		p, err := readPage[Entry](ctx, s, address, "")
		return p.entries, p.next, err
	})
}

type page[Entry any] struct {
	entries []*Entry
	pageInfo
}

// pageInfo holds what a reply's headers say: the next page's URL, and the ETag.
type pageInfo struct{ next, etag string }

func readPage[Entry any](ctx context.Context, s *server, address, etag string) (p page[Entry], err error) {
	p.entries, p.pageInfo, err = get[[]*Entry](ctx, s, address, etag)
	return p, err
}

// get reads one reply. If etag is set and the reply has not changed, it fails with a 304.
func get[Reply any](ctx context.Context, s *server, address, etag string) (reply Reply, at pageInfo, err error) {
	request, err := s.api.NewRequest(ctx, http.MethodGet, address, nil)
	if err != nil {
		return reply, at, err
	}
	if etag != "" {
		request.Header.Set("If-None-Match", etag)
	}
	response, err := s.api.Do(request, &reply)
	if err != nil {
		return reply, at, err
	}
	at.etag = response.Header.Get("ETag")
	at.next, err = nextPage(request.URL, response.Header)
	return reply, at, err
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)

// nextPage returns the next page's URL from the Link header. It never returns another host, because every request carries the
// token.
func nextPage(current *url.URL, header http.Header) (string, error) {
	link := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	next, err := current.Parse(link[1])
	if err != nil {
		return "", forge.ErrNonsense
	}
	if next.Scheme != current.Scheme || next.Host != current.Host {
		// A server behind a proxy gives its own internal name, so take only the query.
		here := *current
		here.RawQuery = next.RawQuery
		next = &here
	}
	return next.String(), nil
}

// noContent checks an answer that should have none.
func noContent(response *sdk.Response, err error) error {
	return forge.Validated(err, err == nil && response.StatusCode == http.StatusNoContent)
}
