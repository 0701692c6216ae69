package planefake

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

var priorities = []string{"urgent", "high", "medium", "low", "none"}

type itemJSON struct {
	ID          string   `json:"id"`
	Number      int      `json:"sequence_id"`
	Name        string   `json:"name"`
	Description string   `json:"description_html"`
	Priority    string   `json:"priority"`
	State       string   `json:"state"`
	Assignees   []string `json:"assignees"`
	Labels      []string `json:"labels"`
	Parent      nullable `json:"parent"`
	Project     string   `json:"project"`
	CreatedBy   string   `json:"created_by"`
	CreatedAt   nullable `json:"created_at"`
	UpdatedAt   nullable `json:"updated_at"`
	ArchivedAt  nullable `json:"archived_at"`
	IsDraft     bool     `json:"is_draft"`
	external
}

func (c *call) whole(i *Item) itemJSON {
	return itemJSON{
		ID: i.ID, Number: i.Number, Name: i.name, Description: i.description, Priority: cmp.Or(i.priority, "none"), State: i.state.ID,
		Assignees: each(i.assignees, func(u *User) string { return u.ID }), Labels: each(i.labels, func(l *label) string { return l.ID }),
		Project: i.project.ID, CreatedBy: i.creator.ID, external: i.external,
		CreatedAt: c.stamp(i.created), UpdatedAt: c.stamp(i.updated), ArchivedAt: c.stamp(i.archived),
	}
}

func (c *call) shaped(i *Item) object {
	return c.shape(c.whole(i), func() object {
		return object{
			"state": encode(i.state), "parent": encode(object{}),
			"assignees": encode(each(i.assignees, (*User).json)), "labels": encode(append([]*label{}, i.labels...)),
		}
	})
}

// item returns the one in the path, even if it is archived or deleted.
func (c *call) item(p *Project) *Item {
	if i := c.server.items[c.PathValue("item")]; i != nil && i.project == p {
		return i
	}
	return nil
}

var orders = map[string]func(a, b *Item) int{
	"created_at":  func(a, b *Item) int { return a.created.Compare(b.created) },
	"updated_at":  func(a, b *Item) int { return a.updated.Compare(b.updated) },
	"sequence_id": func(a, b *Item) int { return a.Number - b.Number },
	"priority": func(a, b *Item) int {
		return slices.Index(priorities, cmp.Or(a.priority, "none")) - slices.Index(priorities, cmp.Or(b.priority, "none"))
	},
}

// listItems ignores every filter but the external id.
func (c *call) listItems(p *Project) {
	query := c.URL.Query()
	items := slices.DeleteFunc(slices.Clone(p.items), func(i *Item) bool { return !i.visible() })
	if wanted := (external{nullable(query.Get("external_source")), nullable(query.Get("external_id"))}); wanted.complete() {
		c.sendItem(find(items, func(i *Item) bool { return i.external == wanted }))
		return
	}
	field, descending := strings.CutPrefix(cmp.Or(query.Get("order_by"), "-created_at"), "-")
	if orders[field] == nil {
		c.crash()
		return
	}
	slices.SortFunc(items, orders[field])
	if descending {
		slices.Reverse(items)
	}
	sendPage(c, items, c.shaped)
}

func (c *call) sendItem(i *Item) {
	if !i.visible() {
		c.notFound()
		return
	}
	c.send(http.StatusOK, c.shaped(i))
}

func (c *call) getItem(p *Project) { c.sendItem(c.item(p)) }

func (c *call) getItemByKey() {
	identifier, digits, _ := strings.Cut(c.PathValue("key"), "-")
	p := find(c.server.projects, func(p *Project) bool { return p.Identifier == identifier })
	if p == nil || !p.members[c.user] {
		c.forbid()
		return
	}
	number, _ := strconv.Atoi(digits)
	c.sendItem(p.item(number))
}

// edit is a POST or PATCH of an item that was found valid. A nil list is left alone.
type edit struct {
	row
	assignees []*User
	labels    []*label
	external  external
}

// readEdit answers a request that is not valid. Unknown keys are ignored.
func (c *call) readEdit(p *Project, from row) (e edit, ok bool) {
	asked := struct {
		Name        string          `json:"name"`
		Description *string         `json:"description_html"`
		Priority    string          `json:"priority"`
		State       string          `json:"state"`
		Assignees   json.RawMessage `json:"assignees"`
		Labels      []string        `json:"labels"`
		external
	}{Name: from.name, Priority: from.priority}
	if !c.decode(&asked) {
		return e, false
	}
	e = edit{row: row{asked.Name, from.description, asked.Priority, from.state}, external: asked.external}
	if asked.Description != nil {
		e.description = sanitize(*asked.Description)
	}
	if asked.State != "" {
		e.state = find(p.states, func(s *state) bool { return s.ID == asked.State })
	}
	var assignees []string
	if asked.Assignees != nil && json.Unmarshal(asked.Assignees, &assignees) == nil && assignees != nil {
		e.assignees = each(assignees, c.server.user)
	}
	if asked.Labels != nil {
		e.labels = each(asked.Labels, c.server.label)
	}
	switch {
	case e.name == "" || hasNUL(e.name) || asked.Description != nil && hasNUL(*asked.Description):
		c.reject("name", "Blank text and null characters are not allowed.")
	case e.priority != "" && !slices.Contains(priorities, e.priority):
		c.reject("priority", "Not a valid choice.")
	case asked.State != "" && e.state == nil:
		c.reject("state", "Invalid pk - object does not exist.")
	case asked.Assignees != nil && e.assignees == nil:
		c.reject("assignees", "Expected a list of items.")
	case slices.Contains(e.assignees, nil):
		c.rejectEntry("assignees", slices.Index(e.assignees, nil))
	case slices.Contains(e.labels, nil):
		c.rejectEntry("labels", slices.Index(e.labels, nil))
	default:
		return e, true
	}
	return e, false
}

func (c *call) rejectEntry(field string, index int) {
	c.send(http.StatusBadRequest, map[string]map[int][]string{field: {index: {"Invalid pk - object does not exist."}}})
}

func (s *Server) label(id string) *label {
	for _, p := range s.projects {
		if found := find(p.labels, func(l *label) bool { return l.ID == id }); found != nil {
			return found
		}
	}
	return nil
}

func (e edit) applyLists(by *User, i *Item) {
	if e.assignees != nil {
		i.assign(by, e.assignees)
	}
	if e.labels != nil {
		i.labels = slices.DeleteFunc(e.labels, func(l *label) bool { return !slices.Contains(i.project.labels, l) })
	}
}

func (c *call) createItem(p *Project) {
	if e, ok := c.readEdit(p, row{description: "<p></p>"}); ok {
		i := p.create(c.user, e.row, c.server.now())
		i.external = e.external
		e.applyLists(c.user, i)
		c.send(http.StatusCreated, c.whole(i))
	}
}

func (c *call) patchItem(p *Project) {
	i := c.item(p)
	if i == nil || i.deleted {
		c.notFound()
		return
	}
	read := i.row
	if e, ok := c.readEdit(p, read); ok {
		c.meet()
		i.save(c.user, read, e.row)
		e.applyLists(c.user, i)
		c.send(http.StatusOK, c.whole(i))
	}
}

func (c *call) listActivities(p *Project) {
	type activityJSON struct {
		ID        string   `json:"id"`
		Verb      string   `json:"verb"`
		Field     nullable `json:"field"`
		Old       nullable `json:"old_value"`
		New       nullable `json:"new_value"`
		OldID     nullable `json:"old_identifier"`
		NewID     nullable `json:"new_identifier"`
		Actor     string   `json:"actor"`
		CreatedAt nullable `json:"created_at"`
	}
	var activities []activity
	if i := c.item(p); i != nil && !i.deleted {
		activities = i.activities
	}
	sendPage(c, activities, func(a activity) object {
		return c.shape(activityJSON{
			a.id, a.verb, nullable(a.field), nullable(a.from), nullable(a.to), nullable(a.fromID), nullable(a.toID), a.actor.ID, c.stamp(a.at),
		}, nil)
	})
}

func (c *call) listRelations(p *Project) { c.sendRelations(http.StatusOK, c.item(p)) }

func (c *call) sendRelations(status int, i *Item) {
	type related struct {
		Project string `json:"project_id"`
		Item    string `json:"issue_id"`
	}
	byKind := map[string][]related{}
	for kind := range opposite {
		byKind[kind] = []related{}
	}
	if i != nil {
		for _, r := range i.relations {
			if !r.to.deleted {
				byKind[r.kind] = append(byKind[r.kind], related{r.to.project.ID, r.to.ID})
			}
		}
	}
	c.send(status, byKind)
}

func (c *call) createRelations(p *Project) {
	var asked struct {
		Kind  string   `json:"relation_type"`
		Items []string `json:"issues"`
	}
	if !c.decode(&asked) {
		return
	}
	switch i, others := c.item(p), each(asked.Items, func(id string) *Item { return c.server.items[id] }); {
	case opposite[asked.Kind] == "":
		c.reject("relation_type", "Not a valid choice.")
	case i == nil || slices.Contains(others, nil):
		c.send(http.StatusBadRequest, failure{Error: "The payload is not valid"})
	default:
		for _, other := range others {
			i.relate(asked.Kind, other)
		}
		c.sendRelations(http.StatusCreated, i)
	}
}
