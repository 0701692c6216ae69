package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
)

// Move implements tracker.Tracker. Done means that the issue is closed, and Backlog that it has no state label.
func (t *Tracker) Move(ctx context.Context, item issue.Item, move issue.StateChange) (issue.Item, error) {
	moved, err := t.move(ctx, item, move)
	return moved, t.explain(ctx, "move", item.Ref, err)
}

func (t *Tracker) move(ctx context.Context, item issue.Item, move issue.StateChange) (issue.Item, error) {
	took, err := t.setState(ctx, item, move.To)
	// An issue left in its old state must not reach the new assignee, who may be an agent.
	if err == nil && took && move.Assignee != "" {
		err = t.assign(ctx, item, move.Assignee)
	}
	if err != nil {
		return issue.Item{}, err
	}
	found, err := t.issue(ctx, item.Number)
	if err != nil {
		return issue.Item{}, err
	}
	return t.item(ctx, found)
}

func (t *Tracker) setState(ctx context.Context, item issue.Item, to issue.State) (took bool, err error) {
	switch to {
	case issue.Done:
		return true, t.server.SetClosed(ctx, item.Number, true)
	case issue.Backlog:
		var found Issue
		if found, err = t.issue(ctx, item.Number); err == nil {
			took, err = true, t.removeStates(ctx, item, found.Labels)
		}
	case issue.Todo, issue.InProgress, issue.Waiting, issue.Review:
		took, err = t.relabel(ctx, item, issue.Named(t.project.States, to))
	default:
		err = fault.New(fault.Refused, "an issue cannot be moved to %q", to)
	}
	if err == nil && took && item.State == issue.Done {
		err = t.server.SetClosed(ctx, item.Number, false)
	}
	return took, err
}

// relabel adds the new state label before it removes the old ones. The label added last decides the state, so the issue is
// always in either its old state or its new one.
func (t *Tracker) relabel(ctx context.Context, item issue.Item, name string) (took bool, err error) {
	known, err := t.server.Labels(ctx)
	if err != nil {
		return false, failed(t.project, "list the labels", err)
	}
	label, exists := LabelNamed(known, name)
	if !exists {
		return false, fault.New(fault.Failed, "%s has no label %q; run `agentsctl project setup %s` to create it", t.project.Tracker, name, t.project.Name)
	}
	labels, err := t.server.AddLabel(ctx, item.Number, label)
	if err != nil || !slices.Contains(labels, label) {
		return false, err
	}
	return true, t.removeStates(ctx, item, slices.DeleteFunc(labels, func(other Label) bool { return other == label }))
}

// removeStates removes state labels. It removes the effective label last, or else an older label would decide the state for a
// moment.
func (t *Tracker) removeStates(ctx context.Context, item issue.Item, labels []Label) error {
	var older, effective []Label
	for _, label := range labels {
		if label.Name == item.StateName {
			effective = append(effective, label)
		} else {
			older = append(older, label)
		}
	}
	for _, label := range slices.Concat(older, effective) {
		if !t.isState(label) {
			continue
		}
		// A 404 means that someone else has removed the label. If the issue itself is gone, the next request will show that.
		if err := t.server.RemoveLabel(ctx, item.Number, label); err != nil && !HasStatus(err, http.StatusNotFound) {
			return err
		}
	}
	return nil
}

// assign first checks that the account can be assigned, because both products remove the old assignees before they reject the
// new one.
func (t *Tracker) assign(ctx context.Context, item issue.Item, login string) error {
	if len(item.Assignees) == 1 && strings.EqualFold(item.Assignees[0], login) {
		return nil
	}
	assignable, err := t.server.Assignable(ctx, login)
	if err != nil || !assignable {
		return failed(t.project, "learn who can be assigned", err)
	}
	return t.server.Assign(ctx, item.Number, login)
}

// LabelNamed finds a label, whatever the case.
func LabelNamed(labels []Label, name string) (Label, bool) {
	i := slices.IndexFunc(labels, func(label Label) bool { return strings.EqualFold(label.Name, name) })
	if i < 0 {
		return Label{}, false
	}
	return labels[i], true
}
