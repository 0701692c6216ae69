package forge

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/issue"
)

// stampGap is how much later an issue's update time may be than the time of the event that changed the issue. The server takes
// the two timestamps one after the other, and in whole seconds.
const stampGap = time.Second

// Queueing implements tracker.Tracker.
func (t *Tracker) Queueing(ctx context.Context, ref issue.Ref) (issue.Queueing, error) {
	queueing, err := t.queueing(ctx, ref.Number)
	return queueing, t.explain(ctx, "read the history of", ref, err)
}

// queueing has to infer edits of the description, because the history does not show them. An edit leaves the issue's update
// time later than its last event, but the next event hides that sign. So any event after the queueing counts as an edit, unless
// it is by the person who queued the issue, who often goes on to comment.
func (t *Tracker) queueing(ctx context.Context, number int) (issue.Queueing, error) {
	// The issue is read before its history, so that a comment that lands between the two reads is not mistaken for an edit.
	found, err := t.issue(ctx, number)
	if err != nil {
		return issue.Queueing{}, err
	}
	history, err := t.server.History(ctx, number)
	if err != nil {
		return issue.Queueing{}, err
	}
	events := sinceQueued(history, t.project.States.Todo)
	if len(events) == 0 {
		return issue.Queueing{}, nil
	}
	queuer := events[0].Actor
	trusted, err := t.people.trusts(ctx, queuer)
	last := slices.MaxFunc(events, func(a, b Event) int { return a.At.Compare(b.At) })
	altered := found.Updated.Sub(last.At) > stampGap ||
		slices.ContainsFunc(events, func(event Event) bool { return event.Kind == Retitled || event.Actor != queuer })
	return issue.Queueing{Trusted: trusted, Altered: altered}, err
}

// sinceQueued returns the last event that put an issue in Todo or assigned it, and those after.
func sinceQueued(history []Event, todo string) []Event {
	for i, event := range slices.Backward(history) {
		if event.Kind == Assigned || event.Kind == Labeled && strings.EqualFold(event.Label, todo) {
			return history[i:]
		}
	}
	return nil
}

// addedLast returns the label, of those given, that was added last. If the history has none of them, as when they have been
// renamed, it prefers a label other than todo, so that no work starts.
func addedLast(history []Event, labels []string, todo string) string {
	for _, event := range slices.Backward(history) {
		i := slices.IndexFunc(labels, func(label string) bool { return strings.EqualFold(label, event.Label) })
		if event.Kind == Labeled && i >= 0 {
			return labels[i]
		}
	}
	return labels[max(0, slices.IndexFunc(labels, func(label string) bool { return !strings.EqualFold(label, todo) }))]
}
