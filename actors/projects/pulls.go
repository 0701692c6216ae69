package projects

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/tracker"
)

// propose asks the forge to open or update a pull request. It can safely be interrupted anywhere, because the pull request is
// found again by its branch or its key.
func (s trackerSync) propose(ctx context.Context, key string, proposal issue.Proposal) error {
	if err := s.Confirm(ctx); err != nil {
		return err
	}
	asked := proposal
	asked.Key = s.ours(proposal.Key)
	failpoint.Reach("before-pull-request")
	found, err := s.forge.Propose(ctx, asked)
	if err != nil && !fault.Is(err, fault.Refused) {
		return err
	}
	failpoint.Reach("after-pull-request")
	return s.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) {
		m.Proposed(proposal.Key, s.settings.PullRequest.Forge, found, fault.From(err))
	})
}

// pullWatcher holds the state of polling a project's pull requests. If it is lost, each pull request is just inspected once more.
type pullWatcher struct {
	since  time.Time
	listed []tracker.Changed
	// looked holds when each issue's pull request was last inspected. owed holds the numbers of the pull requests that are still
	// to be inspected. Both are by issue key.
	looked map[string]time.Time
	owed   map[string]int
}

// watch inspects the pull requests that are new or have changed, and at most one other. So an idle poll costs the same however
// many pull requests are open.
func (s trackerSync) watch(ctx context.Context, w *pullWatcher) error {
	changed, next, err := s.forge.Changed(tracker.For(ctx, tracker.Polling), w.since)
	if err == nil {
		err = s.View(func(tx *cluster.Tx) error { s.choose(tx, w, changed); return nil })
	}
	if err != nil {
		return err
	}
	w.since, w.listed = next, changed
	for _, key := range slices.Sorted(maps.Keys(w.owed)) {
		began := time.Now()
		if failed := s.inspect(ctx, key, w.owed[key]); failed != nil {
			err = cmp.Or(err, failed)
			continue
		}
		w.looked[key] = began
		delete(w.owed, key)
	}
	return err
}

func (s trackerSync) choose(tx *cluster.Tx, w *pullWatcher, changed []tracker.Changed) {
	for _, pull := range changed {
		if key, ok := issue.OwnerOf(pull.Branch); ok && !slices.Contains(w.listed, pull) {
			s.oweIfOurs(tx, w, key, pull.Number)
		}
	}
	if w.since.IsZero() { // No list of changes will show what happened to a closed pull request while nobody watched.
		for key, i := range store.Issues.Scan(tx, store.OfProject(s.name)) {
			if i.Pull.State == issue.PullClosed && !i.Item.State.Closed() {
				s.oweIfOurs(tx, w, key, i.Pull.Number)
			}
		}
	}
	looked, overdue, longest, number := map[string]time.Time{}, "", time.Now(), 0
	for key, digest := range store.LiveIssues.Scan(tx, store.OfProject(s.name)) {
		watch := digest.Watch
		if watch.Number == 0 {
			continue
		}
		looked[key] = w.looked[key]
		if due := watch.Due(looked[key], s.settings.Poll.Duration); looked[key].Before(watch.Since) {
			w.owed[key] = watch.Number
		} else if due.Before(longest) {
			overdue = key
			longest = due
			number = watch.Number
		}
	}
	w.looked = looked
	if overdue != "" {
		w.owed[overdue] = number
	}
}

// oweIfOurs schedules an inspection of a pull request, if it belongs to an issue of this project.
func (s trackerSync) oweIfOurs(tx *cluster.Tx, w *pullWatcher, key string, number int) {
	_ = s.Guard(tx, key, func() { // An issue that panics is parked.
		if m := s.LoadIssue(tx, key); m.Issue.Project == s.name && m.Has(number) {
			w.owed[key] = number
		}
	})
}

func (s trackerSync) inspect(ctx context.Context, key string, number int) error {
	seen, err := s.forge.Inspect(ctx, number)
	if err != nil {
		return err
	}
	return s.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) { m.Inspected(seen) })
}
