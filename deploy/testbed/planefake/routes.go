package planefake

import (
	"net/http"
	"slices"
	"strings"
)

const (
	inWorkspace = "/api/v1/workspaces/{slug}"
	inProject   = inWorkspace + "/projects/{project}"
)

func (s *Server) route() {
	s.routes = http.NewServeMux()
	s.routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.(*call).notFound() })
	s.handle("GET", "/api/v1/users/me", func(c *call) { c.send(http.StatusOK, c.user.json()) })
	s.handle("GET", inWorkspace+"/projects", (*call).listProjects)
	s.handle("GET", inWorkspace+"/members", (*call).listWorkspaceMembers)
	s.handleProject("GET", "/members", Guest, (*call).listMembers)
	s.handleProject("GET", "/states", Guest, (*call).listStates)
	s.handleProject("POST", "/states", Member, (*call).createState)
	s.handleProject("GET", "/labels", Guest, (*call).listLabels)
	s.handleProject("POST", "/labels", Member, (*call).createLabel)
	s.handleProject("GET", "/work-items/{item}/relations", Guest, (*call).listRelations)
	s.handleProject("POST", "/work-items/{item}/relations", Member, (*call).createRelations)
	for _, items := range []string{"/work-items", "/issues"} {
		s.handle("GET", inWorkspace+items+"/{key}", (*call).getItemByKey)
		s.handleProject("GET", items, Guest, (*call).listItems)
		s.handleProject("POST", items, Member, (*call).createItem)
		s.handleProject("GET", items+"/{item}", Guest, (*call).getItem)
		s.handleProject("PATCH", items+"/{item}", Member, (*call).patchItem)
		s.handleProject("GET", items+"/{item}/activities", Guest, (*call).listActivities)
		s.handleProject("GET", items+"/{item}/comments", Guest, (*call).listComments)
		s.handleProject("POST", items+"/{item}/comments", Guest, (*call).createComment)
		s.handleProject("GET", items+"/{item}/comments/{comment}", Guest, (*call).getComment)
		s.handleProject("PATCH", items+"/{item}/comments/{comment}", Member, (*call).patchComment)
		s.handleProject("DELETE", items+"/{item}/comments/{comment}", Member, (*call).deleteComment)
	}
}

func (s *Server) handle(method, path string, serve func(*call)) {
	s.routes.HandleFunc(method+" "+path, func(w http.ResponseWriter, r *http.Request) {
		slashed := *r.URL
		slashed.Path += "/"
		http.Redirect(w, r, slashed.RequestURI(), http.StatusMovedPermanently)
	})
	s.routes.HandleFunc(method+" "+path+"/{$}", func(w http.ResponseWriter, _ *http.Request) {
		switch c := w.(*call); {
		case !c.admit():
		case strings.HasPrefix(path, inWorkspace) && c.PathValue("slug") != s.workspace:
			c.forbid()
		default:
			serve(c)
		}
	})
}

func (s *Server) handleProject(method, path string, least Role, serve func(*call, *Project)) {
	s.handle(method, inProject+path, func(c *call) {
		p := find(s.projects, func(p *Project) bool { return p.ID == c.PathValue("project") })
		if p == nil || !p.members[c.user] || c.user.role < least {
			c.forbid()
			return
		}
		serve(c, p)
	})
}

type userJSON struct {
	ID          string   `json:"id"`
	DisplayName string   `json:"display_name"`
	Email       string   `json:"email"`
	FirstName   string   `json:"first_name"`
	LastName    string   `json:"last_name"`
	Avatar      string   `json:"avatar"`
	AvatarURL   nullable `json:"avatar_url"`
	Role        Role     `json:"role,omitempty"`
}

func (u *User) json() userJSON { return userJSON{ID: u.ID, DisplayName: u.name, Email: u.Email} }

func (c *call) listWorkspaceMembers() {
	c.send(http.StatusOK, each(c.server.users, func(u *User) userJSON {
		member := u.json()
		member.Role = u.role
		return member
	}))
}

func (c *call) listMembers(p *Project) {
	ever := slices.DeleteFunc(slices.Clone(c.server.users), func(u *User) bool {
		_, joined := p.members[u]
		return !joined
	})
	c.send(http.StatusOK, each(ever, (*User).json))
}

func (c *call) listProjects() {
	type projectJSON struct {
		ID         string   `json:"id"`
		Identifier string   `json:"identifier"`
		Name       string   `json:"name"`
		IsMember   bool     `json:"is_member"`
		MemberRole *Role    `json:"member_role"`
		ArchivedAt nullable `json:"archived_at"`
	}
	sendPage(c, c.server.projects, func(p *Project) object {
		shown := projectJSON{ID: p.ID, Identifier: p.Identifier, Name: p.Identifier, IsMember: p.members[c.user], ArchivedAt: c.stamp(p.archived)}
		if shown.IsMember {
			shown.MemberRole = &c.user.role
		}
		return c.shape(shown, nil)
	})
}

func (c *call) listStates(p *Project) {
	states := p.states
	if !p.archived.IsZero() {
		states = nil
	}
	sendPage(c, states, func(s *state) object { return c.shape(s, nil) })
}

func (c *call) createState(p *Project) {
	var asked state
	if !c.decode(&asked) {
		return
	}
	switch existing, _ := p.stateNamed(asked.Name); {
	case asked.Name == "":
		c.reject("name", "This field is required.")
	case asked.Color == "":
		c.reject("color", "This field is required.")
	case !slices.Contains([]string{"backlog", "unstarted", "started", "completed", "cancelled"}, asked.Group):
		c.reject("group", "Not a valid choice.")
	case existing != nil:
		c.send(http.StatusConflict, failure{Error: "State with the same name already exists in the project", ID: existing.ID})
	default:
		added := p.addState(asked.Name, asked.Group)
		added.Color = asked.Color
		c.send(http.StatusOK, added)
	}
}

func (c *call) listLabels(p *Project) {
	sendPage(c, p.labels, func(l *label) object { return c.shape(l, nil) })
}

func (c *call) createLabel(p *Project) {
	var asked label
	if !c.decode(&asked) {
		return
	}
	switch existing := p.labelNamed(asked.Name); {
	case asked.Name == "":
		c.reject("name", "This field is required.")
	case existing != nil:
		c.send(http.StatusConflict, failure{Error: "Label with the same name already exists in the project", ID: existing.ID})
	default:
		added := p.addLabel(asked.Name)
		added.Color = asked.Color
		c.send(http.StatusCreated, added)
	}
}
