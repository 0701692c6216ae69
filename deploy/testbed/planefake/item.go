package planefake

import (
	"slices"
	"strings"
	"time"

	"github.com/microcosm-cc/bluemonday"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// Item is a work item.
type Item struct {
	ID     string
	Number int

	row
	project          *Project
	creator          *User
	created, updated time.Time
	archived         time.Time
	deleted          bool
	external         external
	assignees        []*User
	labels           []*label
	// comments and activities are oldest first.
	comments   []*comment
	activities []activity
	relations  []relation
}

// row is what a PATCH saves whole, whichever part of it was changed.
type row struct {
	name, description, priority string
	state                       *state
}

type external struct {
	Source nullable `json:"external_source"`
	Key    nullable `json:"external_id"`
}

func (e external) complete() bool { return e.Source != "" && e.Key != "" }

type comment struct {
	id, html         string
	actor            *User
	createdBy        string
	external         external
	created, updated time.Time
}

type activity struct {
	id, verb, field string
	from, to        string
	fromID, toID    string
	actor           *User
	at              time.Time
}

type relation struct {
	kind string
	to   *Item
}

// opposite has each kind of relation, and what it is from the other side.
var opposite = map[string]string{
	"blocked_by": "blocking", "blocking": "blocked_by", "duplicate": "duplicate", "relates_to": "relates_to",
	"start_after": "start_before", "start_before": "start_after", "finish_after": "finish_before", "finish_before": "finish_after",
}

func (i *Item) lock() (unlock func()) { return i.project.server.lock() }

func (i *Item) visible() bool {
	return i != nil && !i.deleted && i.archived.IsZero() && i.project.archived.IsZero()
}

func (i *Item) touch() { i.updated = i.project.server.now() }

func (i *Item) record(by *User, a activity) {
	i.touch()
	a.id, a.verb, a.actor, a.at = newID(), "updated", by, i.updated
	i.activities = append(i.activities, a)
}

// save stores a row that was made from an earlier reading.
func (i *Item) save(by *User, read, next row) {
	if next.name != read.name {
		i.record(by, activity{field: "name", from: read.name, to: next.name})
	}
	if next.description != read.description {
		i.record(by, activity{field: "description", from: read.description, to: next.description})
	}
	if next.priority != read.priority {
		i.record(by, activity{field: "priority", from: read.priority, to: next.priority})
	}
	if next.state != read.state {
		i.record(by, activity{field: "state", from: read.state.Name, fromID: read.state.ID, to: next.state.Name, toID: next.state.ID})
	}
	i.row = next
	i.touch()
}

func (i *Item) change(by *User, edit func(*row)) {
	next := i.row
	edit(&next)
	i.save(by, i.row, next)
}

// Edit replaces the name and the description.
func (i *Item) Edit(by *User, name, descriptionHTML string) {
	defer i.lock()()
	i.change(by, func(r *row) { r.name, r.description = name, sanitize(descriptionHTML) })
}

// Move takes a state's name.
func (i *Item) Move(by *User, stateName string) error {
	defer i.lock()()
	to, err := i.project.stateNamed(stateName)
	if err == nil {
		i.change(by, func(r *row) { r.state = to })
	}
	return err
}

// Prioritize takes urgent, high, medium, low or none.
func (i *Item) Prioritize(by *User, priority string) {
	defer i.lock()()
	i.change(by, func(r *row) { r.priority = priority })
}

// Assign replaces the assignees. Those who cannot write to the project are dropped, though the activities name them.
func (i *Item) Assign(by *User, users ...*User) {
	defer i.lock()()
	i.assign(by, users)
}

func (i *Item) assign(by *User, users []*User) {
	for _, u := range users {
		if !slices.Contains(i.assignees, u) {
			i.record(by, activity{field: "assignees", to: u.name, toID: u.ID})
		}
	}
	for _, u := range i.assignees {
		if !slices.Contains(users, u) {
			i.record(by, activity{field: "assignees", from: u.name, fromID: u.ID})
		}
	}
	i.assignees = slices.DeleteFunc(slices.Clone(users), func(u *User) bool { return !i.project.canWrite(u) })
}

// Label replaces the labels, and creates any that are new.
func (i *Item) Label(names ...string) {
	defer i.lock()()
	i.labels = nil
	for _, name := range names {
		l := i.project.labelNamed(name)
		if l == nil {
			l = i.project.addLabel(name)
		}
		i.labels = append(i.labels, l)
	}
	i.touch()
}

// Comment adds one, byte for byte.
func (i *Item) Comment(by *User, commentHTML string) {
	defer i.lock()()
	i.comment(by, commentHTML)
}

func (i *Item) comment(by *User, commentHTML string) *comment {
	i.touch()
	added := &comment{id: newID(), html: commentHTML, actor: by, createdBy: by.ID, created: i.updated, updated: i.updated}
	i.comments = append(i.comments, added)
	return added
}

// BlockedBy takes an item of any project.
func (i *Item) BlockedBy(blocker *Item) {
	defer i.lock()()
	i.relate("blocked_by", blocker)
}

func (i *Item) relate(kind string, other *Item) {
	if !slices.Contains(i.relations, relation{kind, other}) {
		i.relations = append(i.relations, relation{kind, other})
		other.relations = append(other.relations, relation{opposite[kind], i})
		i.touch()
		other.touch()
	}
}

// Archive hides the item from GET but not from PATCH, as being a draft or in triage does.
func (i *Item) Archive() {
	defer i.lock()()
	i.archived = i.project.server.now()
}

// Delete leaves the item open only to new comments.
func (i *Item) Delete() {
	defer i.lock()()
	i.deleted = true
}

// View is an item's page. People go by display name.
type View struct {
	Name, State string
	Assignees   []string
	// Comments are oldest first.
	Comments []CommentView
}

// CommentView is a comment in a View.
type CommentView struct{ Author, HTML string }

// View returns the item as it is now.
func (i *Item) View() View {
	defer i.lock()()
	view := View{Name: i.name, State: i.state.Name}
	for _, u := range i.assignees {
		view.Assignees = append(view.Assignees, u.name)
	}
	slices.Sort(view.Assignees)
	for _, c := range i.comments {
		view.Comments = append(view.Comments, CommentView{c.actor.name, c.html})
	}
	return view
}

var descriptionPolicy = func() *bluemonday.Policy {
	p := bluemonday.UGCPolicy().RequireNoFollowOnLinks(false)
	p.AllowAttrs("id", "entity_identifier", "entity_name", "label", "src").OnElements("mention-component", "image-component")
	p.AllowAttrs("class", "data-type", "data-checked").Globally()
	return p
}()

// sanitize is applied to descriptions, and not to comments.
func sanitize(description string) string {
	clean := descriptionPolicy.Sanitize(description)
	top, _ := html.ParseFragment(strings.NewReader(clean), &html.Node{Type: html.ElementNode, Data: "body", DataAtom: atom.Body})
	if len(top) > 1 {
		return "<div>" + clean + "</div>"
	}
	return clean
}
