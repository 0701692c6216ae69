package plane

import (
	"context"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/issue"
)

type state struct {
	ID    string `json:"id,omitempty"`
	Name  string `json:"name"`
	Group string `json:"group"`
	Color string `json:"color"`
}

func (s state) valid() bool { return s.ID != "" && s.Name != "" }

func (s state) closes() bool { return s.Group == "completed" || s.Group == "cancelled" }

func (s state) meaning(names config.States) issue.State {
	if named, ok := issue.StateNamed(names, s.Name); ok {
		return named
	}
	if s.closes() {
		return issue.Done
	}
	return issue.Backlog
}

// states lists a project's states.
type states []state

func (t *Tracker) fetchStates(ctx context.Context) (states, error) {
	p, err := t.inProject(ctx, "states")
	if err != nil {
		return nil, err
	}
	all, err := readAll[state](ctx, t.api, p, maxPage, "id,name,group")
	if err == nil && len(all) == 0 {
		return nil, t.archived() // A project that is not archived has at least its default state.
	}
	return all, err
}

func (all states) find(matches func(state) bool) (state, bool) {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], true
	}
	return state{}, false
}

func (all states) withID(id string) (state, bool) {
	return all.find(func(s state) bool { return s.ID == id })
}

func (all states) has(id string) bool {
	_, ok := all.withID(id)
	return ok
}

// standingFor returns the Plane state that represents one of our states.
func (all states) standingFor(wanted issue.State, names config.States) (state, bool) {
	name := issue.Named(names, wanted)
	if name == "" {
		group := map[issue.State]string{issue.Backlog: "backlog", issue.Done: "completed"}[wanted]
		return all.find(func(s state) bool { return s.Group == group && s.meaning(names) == wanted })
	}
	if exact, ok := all.find(func(s state) bool { return s.Name == name }); ok {
		return exact, true
	}
	return all.find(func(s state) bool { return strings.EqualFold(s.Name, name) })
}

type label struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (l label) valid() bool { return l.ID != "" && l.Name != "" }

// labels maps the ids of a project's labels to their names.
type labels map[string]string

func (t *Tracker) fetchLabels(ctx context.Context) (labels, error) {
	p, err := t.inProject(ctx, "labels")
	if err != nil {
		return nil, err
	}
	all, err := readAll[label](ctx, t.api, p, maxPage, "id,name")
	names := labels{}
	for _, l := range all {
		names[l.ID] = l.Name
	}
	return names, err
}

func (all labels) has(id string) bool { return all[id] != "" }
