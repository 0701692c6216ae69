package plane

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
)

// itemFields keeps replies small, which matters twice: Plane stores each in its own request log.
const itemFields = "id,sequence_id,name,state,assignees,labels,priority,created_by,updated_at"

type workItem struct {
	ID          string    `json:"id"`
	Number      int       `json:"sequence_id"`
	Name        string    `json:"name"`
	Description string    `json:"description_html"`
	State       stateID   `json:"state"`
	Assignees   []string  `json:"assignees"`
	Labels      []string  `json:"labels"`
	Priority    string    `json:"priority"`
	Creator     string    `json:"created_by"`
	Updated     time.Time `json:"updated_at"`
}

func (w workItem) valid() bool {
	return w.ID != "" && w.Number > 0 && w.State.sent && w.Assignees != nil && w.Labels != nil && !w.Updated.IsZero()
}

// stateID distinguishes a null state, which an issue can have, from a reply that lacks the field.
type stateID struct {
	id   string
	sent bool
}

func (s *stateID) UnmarshalJSON(data []byte) error {
	s.sent = true
	return json.Unmarshal(data, &s.id)
}

var priorities = map[string]issue.Priority{"low": issue.Low, "medium": issue.Medium, "high": issue.High, "urgent": issue.Urgent}

// Item implements tracker.Tracker.
func (t *Tracker) Item(ctx context.Context, ref issue.Ref) (issue.Item, string, error) {
	w, found, err := t.read(ctx, ref, itemFields+",description_html")
	if err != nil {
		return issue.Item{}, "", err
	}
	if !found {
		return gone(ref), "", nil
	}
	description := parse(w.Description)
	who, err := t.people.covering(ctx, description.mentioned(), people.has)
	if err != nil {
		return issue.Item{}, "", err
	}
	item, err := t.translateOne(ctx, w)
	return item, description.markdown(who), err
}

func gone(ref issue.Ref) issue.Item {
	return issue.Item{Ref: ref, State: issue.Gone, StateName: "deleted or archived"}
}

func (t *Tracker) read(ctx context.Context, ref issue.Ref, fields string) (w workItem, found bool, err error) {
	p, err := t.project(ctx)
	if err != nil {
		return w, false, err
	}
	r := get(t.inWorkspace("projects", p.ID, "work-items", ref.ID), fields)
	if ref.ID == "" {
		r.path = t.inWorkspace("work-items", p.key(ref.Number))
	}
	switch w, err = call[workItem](ctx, t.api, r); {
	case answeredWith(err, http.StatusNotFound):
		return w, false, t.checkReadable(ctx)
	case err == nil && !w.is(ref):
		return w, false, t.api.nonsense(r)
	}
	return w, err == nil, err
}

func (w workItem) is(ref issue.Ref) bool {
	return w.ID == ref.ID || ref.ID == "" && w.Number == ref.Number
}

// readExisting reads an issue, and fails with fault.Refused if the issue is gone.
func (t *Tracker) readExisting(ctx context.Context, ref issue.Ref) (workItem, error) {
	w, found, err := t.read(ctx, ref, itemFields)
	if err == nil && !found {
		return w, fault.New(fault.Refused, "Plane has no issue %s-%d; it may have been deleted or archived", t.config.Tracker.Project, ref.Number)
	}
	return w, err
}

// inItem returns an API path under an issue. If ref has no ID, it makes a request to find the ID.
func (t *Tracker) inItem(ctx context.Context, ref issue.Ref, parts ...string) (path, error) {
	if ref.ID == "" {
		w, err := t.readExisting(ctx, ref)
		if err != nil {
			return "", err
		}
		ref.ID = w.ID
	}
	p, err := t.inProject(ctx, "work-items", ref.ID)
	return p.join(parts...), err
}

func (t *Tracker) translateOne(ctx context.Context, w workItem) (issue.Item, error) {
	items, err := t.translate(ctx, []workItem{w})
	if err != nil {
		return issue.Item{}, err
	}
	return items[0], nil
}

// translate converts Plane's issues to ours, replacing ids with names.
func (t *Tracker) translate(ctx context.Context, all []workItem) ([]issue.Item, error) {
	if len(all) == 0 {
		return nil, nil
	}
	var stateIDs, labelIDs, userIDs []string
	for _, w := range all {
		stateIDs = append(stateIDs, w.State.id)
		labelIDs = append(labelIDs, w.Labels...)
		userIDs = append(append(userIDs, w.Creator), w.Assignees...)
	}
	p, err := t.project(ctx)
	if err != nil {
		return nil, err
	}
	known, err := t.states.covering(ctx, stateIDs, states.has)
	if err != nil {
		return nil, err
	}
	who, err := t.people.covering(ctx, userIDs, people.has)
	if err != nil {
		return nil, err
	}
	var labelNames labels
	if len(labelIDs) > 0 {
		if labelNames, err = t.labels.covering(ctx, labelIDs, labels.has); err != nil {
			return nil, err
		}
	}

	items := make([]issue.Item, len(all))
	for i, w := range all {
		in, _ := known.withID(w.State.id)
		items[i] = issue.Item{
			Ref:       issue.Ref{Number: w.Number, ID: w.ID},
			Title:     w.Name,
			URL:       t.site() + string(path("").join(t.config.Tracker.Workspace, "browse", p.key(w.Number))) + "/",
			State:     in.meaning(t.config.States),
			StateName: cmp.Or(in.Name, "no state"),
			Assignees: sortedNames(w.Assignees, who.name),
			Labels:    sortedNames(w.Labels, func(id string) string { return labelNames[id] }),
			Priority:  priorities[w.Priority],
			Outsider:  !who.trusted[w.Creator],
			Version:   w.Updated.UTC().Format(time.RFC3339Nano),
		}
	}
	return items, nil
}

func sortedNames(ids []string, nameOf func(string) string) (names []string) {
	for _, id := range ids {
		if name := nameOf(id); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
