package projects

import (
	"context"
	"errors"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/tracker"
)

// trackerSync makes a project's requests to its tracker, and commits what it learns. It runs outside
// any mailbox. Its errors are the tracker's, or say that this leadership is over.
type trackerSync struct {
	store.Store
	name     string
	settings config.Project
	tracker  tracker.Tracker
	// forge is nil for a project without pull requests.
	forge tracker.Forge
}

var errOutdated = errors.New("the issue changed while it was being read")

func (s trackerSync) do(ctx context.Context, key string, task issue.Task, doubtful bool) error {
	switch {
	case task.Write != nil:
		return s.deliver(tracker.For(ctx, tracker.Writing), key, *task.Write, doubtful)
	case task.Proposal == nil:
		return s.read(ctx, key, task)
	case s.forge == nil: // The config has changed, and this session is about to be replaced.
		return errOutdated
	}
	return s.propose(tracker.For(ctx, tracker.Writing), key, *task.Proposal)
}

// ours prefixes a key with the cluster's id. Another controller may have used this tracker before, and also counted its runs from
// 1.
func (s trackerSync) ours(key string) string { return s.ClusterID[:8] + ":" + key }

func (s trackerSync) current(key string) (i issue.Issue, err error) {
	err = s.View(func(tx *cluster.Tx) error { i, _ = store.Issues.Get(tx, key); return nil })
	return i, err
}

// deliver makes one write of an outbox. It can safely be interrupted anywhere: a comment that was posted is found again by its
// key, and a state change shows in the issue's state.
func (s trackerSync) deliver(ctx context.Context, key string, write issue.Write, doubtful bool) error {
	// Unlike a terminal, a tracker cannot refuse a deposed leader, so confirm the leadership first.
	if err := s.Confirm(ctx); err != nil {
		return err
	}
	i, err := s.current(key)
	if err != nil || len(i.Outbox) == 0 || i.Outbox[0].Key != write.Key {
		return err
	}
	delivery, existed := issue.Delivery{Key: write.Key, Doubtful: doubtful && len(write.Comment) > 0}, false
	skipRefused := func(err error) error {
		if !fault.Is(err, fault.Refused) {
			return err
		}
		delivery.Refusals = append(delivery.Refusals, err.Error())
		return nil
	}
	if len(write.Comment) > 0 {
		failpoint.Reach("before-comment")
		existed, err = s.tracker.Post(ctx, i.Item.Ref, s.ours(write.Key), write.Comment)
		if err = skipRefused(err); err != nil {
			return err
		}
		failpoint.Reach("after-comment")
	}
	if write.StateChange.To != "" {
		if err := skipRefused(s.move(ctx, key, write, existed && !doubtful, &delivery)); err != nil {
			return err
		}
		failpoint.Reach("after-move")
	}
	return s.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) { m.Delivered(delivery) })
}

func (s trackerSync) move(ctx context.Context, key string, write issue.Write, echo bool, delivery *issue.Delivery) error {
	i, err := s.current(key)
	if err != nil {
		return err
	}
	item, _, err := s.tracker.Item(ctx, i.Item.Ref)
	if fault.Is(err, fault.Refused) {
		delivery.Item, delivery.Moved = &i.Item, true
	}
	if err != nil {
		return err
	}
	if i, err = s.current(key); err != nil { // A poll may have seen a person's move meanwhile.
		return err
	}
	delivery.Item, delivery.Moved = &item, i.MayMove(write.Key, item, echo)
	if !delivery.Moved {
		return nil
	}
	moved, err := s.tracker.Move(ctx, item, write.StateChange)
	if err == nil {
		delivery.Item = &moved
	}
	return err
}

func (s trackerSync) read(ctx context.Context, key string, task issue.Task) error {
	i, err := s.current(key)
	if err != nil || !i.Known() {
		return err
	}
	r := issue.Reading{Task: task, Began: time.Now().UTC()}
	r.Item, r.Description, err = s.tracker.Item(ctx, i.Item.Ref)
	if err == nil && r.Item.State != issue.Gone {
		err = s.readAround(ctx, &r)
	}
	if err != nil {
		return err
	}
	current := false
	if err := s.ChangeIssues([]string{key}, func(_ string, m *issue.Machine) { current = m.Read(r) }); err != nil || current {
		return err
	}
	return errOutdated
}

func (s trackerSync) readAround(ctx context.Context, r *issue.Reading) (err error) {
	ref := r.Item.Ref
	if r.Queueing {
		r.Queued, err = s.tracker.Queueing(ctx, ref)
		if err != nil {
			return err
		}
	}
	if r.Blockers {
		r.BlockedBy, err = s.tracker.Blockers(ctx, ref)
		if err != nil {
			return err
		}
	}
	r.Comments, err = s.tracker.Comments(ctx, ref)
	if err != nil {
		return err
	}
	for _, duplicate := range issue.Duplicates(r.Comments) {
		if err := s.tracker.DeleteComment(tracker.For(ctx, tracker.Writing), ref, duplicate.ID); err != nil && !fault.Is(err, fault.Refused) {
			return err
		}
	}
	return nil
}
