package forge

import (
	"context"
	"maps"
	"slices"
	"time"

	"agentsctl/transport/tracker"
)

// List implements tracker.Tracker. If since is zero, it reads every open issue without filtering by label. Gitea ignores a
// filter for a label that it does not know, and neither product can filter for any one of several labels.
func (t *Tracker) List(ctx context.Context, since time.Time) (tracker.Listing, error) {
	ctx, tally := withTally(ctx)
	issues, err := t.issues(ctx, since)
	if err == nil && tally.began.IsZero() {
		err = errNoClock
	}
	if err != nil {
		return tracker.Listing{}, failed(t.project, "list the issues", err)
	}
	latest := map[int]Issue{}
	for _, found := range issues {
		if !found.PullRequest {
			latest[found.Number] = found
		}
	}
	listing := tracker.Listing{Next: tally.began.Add(-t.server.Lag()).Truncate(time.Second)}
	for _, number := range slices.Sorted(maps.Keys(latest)) {
		item, err := t.item(ctx, latest[number])
		if err != nil {
			return tracker.Listing{}, failed(t.project, "list the issues", err)
		}
		listing.Items = append(listing.Items, item)
	}
	listing.Pages = tally.requests
	return listing, nil
}

func (t *Tracker) issues(ctx context.Context, since time.Time) ([]Issue, error) {
	if since.IsZero() {
		return t.server.OpenIssues(ctx)
	}
	return t.server.ChangedIssues(ctx, since)
}
