package github

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	sdk "github.com/google/go-github/v93/github"

	"agentsctl/transport/tracker/forge"
)

// fewChanges is how many issues an answer may hold before the next poll starts from a later time.
const fewChanges = 30

// poll holds the last answer to ChangedIssues, if repeating that request is worthwhile. An ETag is valid for only one URL, and
// a 304 does not count against the hourly limit. So polls keep using an old `since` for as long as few issues change.
type poll = atomic.Pointer[answer]

type answer struct {
	since  time.Time
	etag   string
	issues []forge.Issue
}

// Lag allows for lists that are served from a replica.
func (s *server) Lag() time.Duration { return time.Minute }

func (s *server) ChangedIssues(ctx context.Context, since time.Time) ([]forge.Issue, error) {
	last := s.poll.Load()
	if last == nil || since.Before(last.since) {
		last = &answer{since: since}
	}
	// The list is in order of creation, so a change cannot move an issue onto a page that has already been read.
	first := s.path("issues", "state=all", "since="+last.since.UTC().Format(time.RFC3339))
	current := &answer{since: last.since}
	issues, err := issuesOf(forge.Pages(first, func(address string) ([]*sdk.Issue, string, error) {
		if address != first {
			current.etag = "" // The ETag covers only the first page.
			p, err := readPage[sdk.Issue](ctx, s, address, "")
			return p.entries, p.next, err
		}
		p, err := readPage[sdk.Issue](ctx, s, address, last.etag)
		current.etag = p.etag
		return p.entries, p.next, err
	}))
	if last.etag != "" && forge.HasStatus(err, http.StatusNotModified) {
		// Return the cached issues: the caller may never have used them, as when the rest of its call failed.
		return slices.DeleteFunc(slices.Clone(last.issues), func(found forge.Issue) bool { return found.Updated.Before(since) }), nil
	}
	if err != nil {
		return nil, err
	}
	current.issues = issues
	if current.etag == "" || len(issues) > fewChanges {
		current = nil
	}
	s.poll.Store(current)
	return issues, nil
}
