package plane

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/issue"
)

// relations is Plane's answer about the issues that one issue is related to.
type relations struct {
	BlockedBy list[relation] `json:"blocked_by"`
}

func (r relations) valid() bool { return r.BlockedBy.valid() }

type relation struct {
	Item string `json:"issue_id"`
	// Project is empty in Plane 1.3.0, whose entries are bare ids.
	Project string `json:"project_id"`
}

func (r relation) valid() bool { return r.Item != "" }

func (r *relation) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &r.Item)
	}
	type fields relation
	return json.Unmarshal(data, (*fields)(r))
}

// relatedItem is a related issue. It is read with its state expanded, because the state may belong to another project.
type relatedItem struct {
	Number int    `json:"sequence_id"`
	State  *state `json:"state"`
}

func (r relatedItem) valid() bool { return r.Number > 0 && r.State != nil }

// Blockers implements tracker.Tracker.
func (t *Tracker) Blockers(ctx context.Context, ref issue.Ref) (open []issue.Blocker, err error) {
	p, err := t.inItem(ctx, ref, "relations")
	if err != nil {
		return nil, err
	}
	related, err := call[relations](ctx, t.api, get(p, ""))
	if err != nil {
		return nil, err
	}
	for _, r := range related.BlockedBy {
		blocker, blocks, err := t.blocker(ctx, r)
		if err != nil {
			return nil, err
		}
		if blocks {
			open = append(open, blocker)
		}
	}
	slices.SortFunc(open, func(a, b issue.Blocker) int { return cmp.Or(a.Number-b.Number, cmp.Compare(a.Name, b.Name)) })
	return open, nil
}

// blocker reads a related issue to learn whether it still blocks, since Plane also lists blockers that are done.
func (t *Tracker) blocker(ctx context.Context, r relation) (blocker issue.Blocker, blocks bool, err error) {
	w, err := t.workspace.covering(ctx, []string{r.Project}, workspace.has)
	if err != nil {
		return blocker, false, err
	}
	for _, p := range w.candidates(r.Project) {
		item, err := call[relatedItem](ctx, t.api, get(t.inWorkspace("projects", p.ID, "work-items", r.Item), "sequence_id,state").with("expand", "state"))
		switch {
		case answeredWith(err, http.StatusNotFound):
			continue
		case answeredWith(err, http.StatusForbidden) && p.ID != w.ours.ID:
			// Whether it is done cannot be known, and waiting is the lesser harm.
			return issue.Blocker{Name: "an issue of " + cmp.Or(p.Identifier, "a project") + " that the token cannot read"}, true, nil
		case err != nil:
			return blocker, false, err
		case p.ID == w.ours.ID:
			blocker.Number = item.Number
		}
		blocker.Name = p.key(item.Number)
		return blocker, !item.State.closes(), nil
	}
	return blocker, false, t.checkReadable(ctx) // No project has the issue. It was deleted, unless ours is archived.
}

func (w workspace) has(id string) bool {
	return slices.ContainsFunc(w.all, func(p project) bool { return p.ID == id })
}

// candidates returns the project with the given id. If id is empty, it returns all projects that can be read, ours first.
func (w workspace) candidates(id string) []project {
	if id == "" {
		others := slices.DeleteFunc(slices.Clone(w.all), func(p project) bool { return !p.IsMember || p.ID == w.ours.ID })
		return append([]project{w.ours}, others...)
	}
	if i := slices.IndexFunc(w.all, func(p project) bool { return p.ID == id }); i >= 0 {
		return w.all[i : i+1]
	}
	return []project{{ID: id}}
}
