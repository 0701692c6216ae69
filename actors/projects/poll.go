package projects

import (
	"context"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// pollsBetweenSweeps is the least number of polls between two sweeps. If a sweep takes many requests, the number is twice that of
// its requests.
const pollsBetweenSweeps = 30

// cursor is where a project's polling stands. Most polls ask only what has changed. A sweep
// asks for everything, and so finds what has been deleted, and whatever a page has skipped.
type cursor struct {
	since time.Time
	// untilSweep counts polls.
	untilSweep int
	// unsure holds the issues that have to be seen in the next poll, or else be read one by one.
	unsure []issue.Ref
}

// poll asks the tracker for changes, and returns the next cursor. It uses only a complete answer. After an error the cursor is
// unchanged, so the next poll asks the same again.
func (s trackerSync) poll(ctx context.Context, from cursor) (cursor, error) {
	ctx = tracker.For(ctx, tracker.Polling)
	since, expected, began := from.since, from.unsure, time.Now().UTC()
	sweep := from.untilSweep <= 0
	if sweep {
		followed, err := s.followed()
		since = time.Time{}
		expected = append(followed, expected...)
		if err != nil {
			return from, err
		}
	}
	listing, err := s.tracker.List(ctx, since)
	if err != nil {
		return from, err
	}
	next := cursor{since: listing.Next, untilSweep: from.untilSweep - 1}
	if sweep {
		next.untilSweep = max(pollsBetweenSweeps, 2*listing.Pages)
	}
	next.unsure, err = s.see(listing.Items, began)
	if err != nil {
		return from, err
	}
	seen := map[int]bool{}
	for _, item := range listing.Items {
		seen[item.Number] = true
	}
	for _, ref := range expected {
		if !seen[ref.Number] {
			seen[ref.Number] = true
			next.unsure = append(next.unsure, s.confirm(ctx, ref)...)
		}
	}
	return next, nil
}

// followed returns the issues that a sweep should show, unless they have changed.
func (s trackerSync) followed() (refs []issue.Ref, err error) {
	err = s.View(func(tx *cluster.Tx) error {
		for _, i := range store.Issues.Scan(tx, store.OfProject(s.name)) {
			if i.Known() && slices.Contains(issue.Workflow[:], i.Item.State) {
				refs = append(refs, i.Item.Ref)
			}
		}
		return nil
	})
	return refs, err
}

// confirm reads an issue that a listing lacks, since being absent from a listing proves nothing. It returns the issue's ref if
// the read has to be repeated.
func (s trackerSync) confirm(ctx context.Context, ref issue.Ref) (unsure []issue.Ref) {
	began := time.Now().UTC()
	item, _, err := s.tracker.Item(ctx, ref)
	item.Number = ref.Number
	if err == nil {
		unsure, err = s.see([]issue.Item{item}, began)
	}
	if err != nil {
		return []issue.Ref{ref}
	}
	return unsure
}

// see commits the issues as they were read, and returns the issues whose reads may be stale.
func (s trackerSync) see(items []issue.Item, began time.Time) (unsure []issue.Ref, err error) {
	// With this order, the first batch to be committed holds the issues that should start first.
	slices.SortFunc(items, func(a, b issue.Item) int { return a.Rank().Before(b.Rank()) })
	var keys []string
	sighted, taken, done := map[string]issue.Item{}, map[string]bool{}, map[int]bool{}
	for _, item := range items {
		key := issue.Key(s.name, item.Number)
		keys = append(keys, key)
		sighted[key] = item
		if item.State.Closed() {
			done[item.Number] = true
		}
	}
	if err := s.ChangeIssues(keys, func(key string, m *issue.Machine) { taken[key] = m.See(s.name, sighted[key], began) }); err != nil {
		return nil, err
	}
	for _, key := range keys {
		if !taken[key] {
			unsure = append(unsure, sighted[key].Ref)
		}
	}
	return unsure, s.unblock(done)
}

func (s trackerSync) unblock(done map[int]bool) error {
	if len(done) == 0 {
		return nil
	}
	isDone := func(number int) bool { return done[number] }
	keys, err := s.LiveKeys(s.name, func(digest issue.Digest) bool { return slices.ContainsFunc(digest.BlockedBy, isDone) })
	if err != nil {
		return err
	}
	return s.ChangeIssues(keys, func(_ string, m *issue.Machine) { m.Unblock(isDone) })
}
