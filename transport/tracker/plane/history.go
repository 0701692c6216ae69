package plane

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/issue"
)

type activity struct {
	Verb  string `json:"verb"`
	Field string `json:"field"`
	// Value is the name that the new value had at the time, and ID is its id. Both are empty for a removal.
	Value string    `json:"new_value"`
	ID    string    `json:"new_identifier"`
	Actor string    `json:"actor"`
	At    time.Time `json:"created_at"`
}

func (a activity) valid() bool { return a.Verb != "" && !a.At.IsZero() }

func (a activity) queues(todo state) bool {
	switch a.Field {
	case "":
		return a.Verb == "created"
	case "assignees":
		return a.ID+a.Value != ""
	case "state":
		return a.ID != "" && a.ID == todo.ID || a.ID == "" && a.Value != "" && strings.EqualFold(a.Value, todo.Name)
	}
	return false
}

// Queueing implements tracker.Tracker.
func (t *Tracker) Queueing(ctx context.Context, ref issue.Ref) (q issue.Queueing, err error) {
	p, err := t.inItem(ctx, ref, "activities")
	if err != nil {
		return q, err
	}
	known, err := t.states.get(ctx)
	if err != nil {
		return q, err
	}
	history, err := readAll[activity](ctx, t.api, p, maxPage, "verb,field,new_value,new_identifier,actor,created_at")
	if err != nil {
		return q, err
	}
	slices.SortStableFunc(history, func(a, b activity) int { return a.At.Compare(b.At) })
	todo, _ := known.standingFor(issue.Todo, t.config.States)
	by, queued := "", false
	for _, a := range history {
		if a.queues(todo) {
			by = a.Actor
			queued = true
			q.Altered = false
		}
		q.Altered = q.Altered || a.Field == "name" || a.Field == "description"
	}
	if !queued { // An imported issue has no history of its creation.
		w, err := t.readExisting(ctx, ref)
		if err != nil {
			return issue.Queueing{}, err
		}
		by = w.Creator
	}
	who, err := t.people.covering(ctx, []string{by}, people.has)
	q.Trusted = who.trusted[by]
	return q, err
}
