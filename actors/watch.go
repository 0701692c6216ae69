package actors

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

// propose can be cut short anywhere: the pull request is found again by its branch or its key.
func (d desk) propose(ctx context.Context, key string, proposal issue.Proposal) error {
	if err := d.Confirm(ctx); err != nil {
		return err
	}
	asked := proposal
	asked.Key = d.ours(proposal.Key)
	failpoint.Reach("before-pull-request")
	found, err := d.forge.Propose(ctx, asked)
	if err != nil && !fault.Is(err, fault.Refused) {
		return err
	}
	failpoint.Reach("after-pull-request")
	return d.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) {
		m.Proposed(proposal.Key, d.settings.PullRequest.Forge, found, fault.From(err))
	})
}

// vigil is where the watching of a project's pull requests stands. Losing it costs a look at each.
type vigil struct {
	since  time.Time
	listed []tracker.Changed
	// looked holds when each item's was last inspected, and owed the numbers of those that are to be.
	looked map[string]time.Time
	owed   map[string]int
}

// watch inspects the pull requests that are new or have changed, and no more than one other.
// So an idle poll costs the same however many are open.
func (d desk) watch(ctx context.Context, v *vigil) error {
	changed, next, err := d.forge.Changed(tracker.For(ctx, tracker.Polling), v.since)
	if err == nil {
		err = d.View(func(tx *cluster.Tx) error { d.choose(tx, v, changed); return nil })
	}
	if err != nil {
		return err
	}
	v.since, v.listed = next, changed
	for _, key := range slices.Sorted(maps.Keys(v.owed)) {
		began := time.Now()
		if failed := d.inspect(ctx, key, v.owed[key]); failed != nil {
			err = cmp.Or(err, failed)
			continue
		}
		v.looked[key] = began
		delete(v.owed, key)
	}
	return err
}

func (d desk) choose(tx *cluster.Tx, v *vigil, changed []tracker.Changed) {
	for _, pull := range changed {
		if key, is := issue.OwnerOf(pull.Branch); is && !slices.Contains(v.listed, pull) {
			if m := d.LoadIssue(tx, key); m.Issue.Project == d.name && m.Has(pull.Number) {
				v.owed[key] = pull.Number
			}
		}
	}
	if v.since.IsZero() { // No list will show what became of a closed one while nobody watched.
		for key, i := range store.Issues.Scan(tx, store.OfProject(d.name)) {
			if i.Pull.State == issue.PullClosed && !i.Item.State.Closed() && d.LoadIssue(tx, key).Has(i.Pull.Number) {
				v.owed[key] = i.Pull.Number
			}
		}
	}
	looked, overdue, longest, number := map[string]time.Time{}, "", time.Now(), 0
	for key, digest := range store.LiveIssues.Scan(tx, store.OfProject(d.name)) {
		watch := digest.Watch
		if watch.Number == 0 {
			continue
		}
		looked[key] = v.looked[key]
		if due := watch.Due(looked[key], d.settings.Poll.Duration); looked[key].Before(watch.Since) {
			v.owed[key] = watch.Number
		} else if due.Before(longest) {
			overdue, longest, number = key, due, watch.Number
		}
	}
	if v.looked = looked; overdue != "" {
		v.owed[overdue] = number
	}
}

func (d desk) inspect(ctx context.Context, key string, number int) error {
	seen, err := d.forge.Inspect(ctx, number)
	if err != nil {
		return err
	}
	return d.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) { m.Inspected(seen) })
}
