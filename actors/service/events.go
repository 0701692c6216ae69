package service

import (
	"context"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/event"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
)

const (
	maxEvents   = 1000
	longestWait = time.Minute
)

// poll reads a view after each commit, and returns the first result that is ready. If none is ready within wait, it returns the
// last result.
func poll[T any](ctx context.Context, s Service, wait time.Duration, read func(*cluster.Tx) (T, error), ready func(T) bool) (T, error) {
	timeout := time.After(min(wait, longestWait))
	for late := false; ; {
		commit := s.store().NextCommit()
		result, err := view(s, read)
		if err != nil || late || ready(result) {
			return result, err
		}
		select {
		case <-commit:
		case <-timeout:
			late = true
		case <-ctx.Done():
			late = true
		}
	}
}

// readEvents returns one page of an owner's events or, with no owner, of all events.
func readEvents(tx *cluster.Tx, owner string, after uint64) (events []event.Event, more bool) {
	for e := range store.EventsAfter(tx, owner, after) {
		if len(events) == maxEvents {
			return events, true
		}
		events = append(events, e)
	}
	return events, false
}

// FollowPlan implements api.Service.
func (s Service) FollowPlan(ctx context.Context, request api.Follow) (api.Progress, error) {
	progress, err := poll(ctx, s, request.Wait, with(s, request.ID, func(tx *cluster.Tx, m *plan.Machine) (api.Progress, error) {
		progress := api.Progress{Plan: s.describe(tx).summary(m), Launching: m.Run != nil && m.Run.Phase == run.Launching}
		if !request.NoEvents {
			progress.Events, progress.More = readEvents(tx, m.Plan.ID, request.After)
		}
		return progress, nil
	}), func(progress api.Progress) bool { return len(progress.Events) > 0 || !progress.Plan.Moving() })
	if progress.Launching {
		failpoint.Reach("seen-launching")
	}
	return progress, err
}

// ListEvents implements api.Service.
func (s Service) ListEvents(ctx context.Context, request api.ListEvents) (api.Events, error) {
	read := func(tx *cluster.Tx) (list api.Events, _ error) {
		list.Events, list.More = readEvents(tx, "", request.After)
		return list, nil
	}
	if request.Plan != nil {
		read = with(s, request.Plan.ID, func(tx *cluster.Tx, o work.Owner) (list api.Events, _ error) {
			list.Events, list.More = readEvents(tx, o.ID(), request.After)
			list.Ended = o.Ended()
			return list, nil
		})
	}
	return poll(ctx, s, request.Wait, read, func(list api.Events) bool { return len(list.Events) > 0 || list.Ended })
}
