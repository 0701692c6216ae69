package plane

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"agentsctl/domain/issue"
)

// change is the body of a PATCH. Omitted fields are left alone, and an empty list clears the assignees.
type change struct {
	State     string   `json:"state,omitzero"`
	Assignees []string `json:"assignees,omitzero"`
}

// Move implements tracker.Tracker.
func (t *Tracker) Move(ctx context.Context, item issue.Item, move issue.StateChange) (issue.Item, error) {
	p, err := t.inItem(ctx, item.Ref)
	if err != nil {
		return issue.Item{}, err
	}
	w, err := t.move(ctx, p, item, move)
	if answeredWith(err, http.StatusNotFound) {
		if err = t.checkReadable(ctx); err == nil {
			return gone(item.Ref), nil
		}
	}
	if err != nil {
		return issue.Item{}, refusal(err)
	}
	return t.translateOne(ctx, w)
}

func (t *Tracker) move(ctx context.Context, p path, item issue.Item, move issue.StateChange) (w workItem, err error) {
	var wanted change
	var former []string
	wanted.State, err = t.stateFor(ctx, move.To)
	if err != nil {
		return w, err
	}
	if move.Assignee != "" {
		wanted.Assignees, former, err = t.assigneesFor(ctx, item, move.Assignee)
		if err != nil {
			return w, err
		}
	}
	patch := func(c change) (workItem, error) { return call[workItem](ctx, t.api, write(http.MethodPatch, p, c)) }

	w, err = patch(wanted)
	if blames(err, "state") { // The state was deleted after we cached it, and perhaps created again.
		if err = t.checkReadable(ctx); err != nil {
			return w, err
		}
		wanted.State, err = t.stateFor(ctx, move.To)
		if err != nil {
			return w, err
		}
		w, err = patch(wanted)
	}
	switch {
	case wanted.Assignees == nil:
	case blames(err, "assignee"):
		return patch(change{State: wanted.State})
	case err == nil && !slices.Contains(w.Assignees, wanted.Assignees[0]) && len(former) > 0:
		// Plane takes the old assignees off before it finds that it cannot put the new one on.
		return patch(change{Assignees: former})
	}
	return w, err
}

func (t *Tracker) stateFor(ctx context.Context, to issue.State) (id string, err error) {
	for _, look := range []func(context.Context) (states, error){t.states.get, t.states.fresh} {
		known, err := look(ctx)
		if err != nil {
			return "", err
		}
		if s, ok := known.standingFor(to, t.config.States); ok {
			return s.ID, nil
		}
	}
	return "", fmt.Errorf("the Plane project %s has no state %q; run `agentsctl project setup %s` to create it",
		t.config.Tracker.Project, cmp.Or(issue.Named(t.config.States, to), string(to)), t.config.Name)
}

// assigneesFor returns the assignee ids to ask for, and the ids of the issue's current assignees. Both are nil for an account
// that Plane is known not to assign.
func (t *Tracker) assigneesFor(ctx context.Context, item issue.Item, account string) (wanted, former []string, err error) {
	for _, look := range []func(context.Context) (people, error){t.people.get, t.people.fresh} {
		who, err := look(ctx)
		if err != nil {
			return nil, nil, err
		}
		if u, unfit := who.assignable(account); unfit == nil {
			return []string{u.ID}, who.ids(item.Assignees), nil
		}
	}
	return nil, nil, nil
}
