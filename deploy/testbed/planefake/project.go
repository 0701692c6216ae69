package planefake

import (
	"fmt"
	"slices"
	"time"
)

// Role is a user's, in the workspace and in each project that it joins.
type Role int

// The roles.
const (
	Guest  Role = 5
	Member Role = 15
	Admin  Role = 20
)

// User is a member of the workspace.
type User struct {
	ID, Email string

	server *Server
	name   string
	role   Role
	zone   *time.Location
}

// AddUser takes a display name, which need not be unique.
func (s *Server) AddUser(name, email string, role Role) *User {
	defer s.lock()()
	u := &User{ID: newID(), Email: email, server: s, name: name, role: role, zone: time.UTC}
	s.users = append(s.users, u)
	return u
}

func (s *Server) user(id string) *User {
	return find(s.users, func(u *User) bool { return u.ID == id })
}

// NewKey returns an API key that acts as the user.
func (u *User) NewKey() string {
	defer u.server.lock()()
	token := "plane_api_" + randomHex()
	u.server.keys[token] = &key{user: u}
	return token
}

// Revoke ends an API key.
func (s *Server) Revoke(token string) {
	defer s.lock()()
	delete(s.keys, token)
}

// Rename changes the display name.
func (u *User) Rename(name string) {
	defer u.server.lock()()
	u.name = name
}

// SetRole changes the role everywhere.
func (u *User) SetRole(role Role) {
	defer u.server.lock()()
	u.role = role
}

// SetZone changes the time zone of the replies to the user's keys.
func (u *User) SetZone(zone *time.Location) {
	defer u.server.lock()()
	u.zone = zone
}

// Project is a public project of the workspace.
type Project struct {
	ID, Identifier string

	server *Server
	// members are true while they are active.
	members  map[*User]bool
	states   []*state
	labels   []*label
	items    []*Item
	archived time.Time
}

type state struct {
	ID       string  `json:"id"`
	Name     string  `json:"name"`
	Group    string  `json:"group"`
	Color    string  `json:"color"`
	Default  bool    `json:"default"`
	Sequence float64 `json:"sequence"`
}

type label struct {
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Color  string   `json:"color"`
	Parent nullable `json:"parent"`
}

// AddProject returns one with the states that a new project has, which do not include Review or Waiting.
func (s *Server) AddProject(identifier string, members ...*User) *Project {
	p := &Project{ID: newID(), Identifier: identifier, server: s, members: map[*User]bool{}}
	p.addState("Backlog", "backlog").Default = true
	p.addState("Todo", "unstarted")
	p.addState("In Progress", "started")
	p.addState("Done", "completed")
	p.addState("Cancelled", "cancelled")
	p.Join(members...)
	defer s.lock()()
	s.projects = append(s.projects, p)
	return p
}

// Join adds members.
func (p *Project) Join(users ...*User) {
	defer p.server.lock()()
	for _, u := range users {
		p.members[u] = true
	}
}

// Deactivate removes a member, whom the API goes on listing.
func (p *Project) Deactivate(u *User) {
	defer p.server.lock()()
	p.members[u] = false
}

// Archive hides the project's items and states.
func (p *Project) Archive() {
	defer p.server.lock()()
	p.archived = p.server.now()
}

// AddState takes a group: backlog, unstarted, started, completed or cancelled.
func (p *Project) AddState(name, group string) {
	defer p.server.lock()()
	p.addState(name, group)
}

func (p *Project) addState(name, group string) *state {
	added := &state{ID: newID(), Name: name, Group: group, Color: "#60646C", Sequence: float64(15000 * (len(p.states) + 1))}
	p.states = append(p.states, added)
	return added
}

// RenameState does not count as a change of the items in it.
func (p *Project) RenameState(from, to string) error {
	defer p.server.lock()()
	renamed, err := p.stateNamed(from)
	if err == nil {
		renamed.Name = to
	}
	return err
}

// DeleteState removes one that no item is in.
func (p *Project) DeleteState(name string) error {
	defer p.server.lock()()
	deleted, err := p.stateNamed(name)
	if slices.ContainsFunc(p.items, func(item *Item) bool { return item.state == deleted && !item.deleted }) {
		return fmt.Errorf("the state %q is in use", name)
	}
	p.states = slices.DeleteFunc(p.states, func(s *state) bool { return s == deleted })
	return err
}

func (p *Project) stateNamed(name string) (*state, error) {
	if found := find(p.states, func(s *state) bool { return s.Name == name }); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("project %s has no state %q", p.Identifier, name)
}

func (p *Project) labelNamed(name string) *label {
	return find(p.labels, func(l *label) bool { return l.Name == name })
}

func (p *Project) addLabel(name string) *label {
	added := &label{ID: newID(), Name: name}
	p.labels = append(p.labels, added)
	return added
}

func (p *Project) canWrite(u *User) bool { return p.members[u] && u.role >= Member }

// Create opens an item in Backlog.
func (p *Project) Create(by *User, name, descriptionHTML string) *Item {
	defer p.server.lock()()
	return p.create(by, row{name: name, description: sanitize(descriptionHTML)}, p.server.now())
}

// Seed opens n items in a state, as if that had been done a day ago.
func (p *Project) Seed(by *User, n int, stateName string) error {
	defer p.server.lock()()
	in, err := p.stateNamed(stateName)
	if err != nil {
		return err
	}
	for range n {
		p.create(by, row{name: fmt.Sprintf("Item %d", len(p.items)+1), description: "<p></p>", state: in}, p.server.now().Add(-24*time.Hour))
	}
	return nil
}

func (p *Project) create(by *User, content row, at time.Time) *Item {
	if content.state == nil {
		content.state = p.states[0]
	}
	item := &Item{ID: newID(), Number: len(p.items) + 1, project: p, row: content, creator: by, created: at, updated: at}
	item.activities = []activity{{id: newID(), verb: "created", actor: by, at: at}}
	p.items = append(p.items, item)
	p.server.items[item.ID] = item
	return item
}

// Item returns nil for a number that was never given out.
func (p *Project) Item(number int) *Item {
	defer p.server.lock()()
	return p.item(number)
}

func (p *Project) item(number int) *Item {
	if number < 1 || number > len(p.items) {
		return nil
	}
	return p.items[number-1]
}
