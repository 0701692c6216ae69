package githubfake

import (
	"cmp"
	"net/http"
	"path"
	"slices"
)

type permissions struct {
	Pull     bool `json:"pull"`
	Triage   bool `json:"triage"`
	Push     bool `json:"push"`
	Maintain bool `json:"maintain"`
	Admin    bool `json:"admin"`
}

type collaboratorJSON struct {
	*userJSON
	Permissions permissions `json:"permissions"`
	RoleName    string      `json:"role_name"`
}

func (r Role) permissions() permissions {
	return permissions{r >= Read, r >= Triage, r >= Write, r >= Maintain, r >= Admin}
}

func getSelf(c *call) reply { return answer(http.StatusOK, showUser(c.user)) }

func getUser(c *call) reply {
	if a := c.server.account(c.PathValue("login")); a != nil {
		return answer(http.StatusOK, showUser(a))
	}
	return notFound()
}

func getRepository(c *call) reply {
	return answer(http.StatusOK, struct {
		ID          int64       `json:"id"`
		Name        string      `json:"name"`
		FullName    string      `json:"full_name"`
		Owner       userJSON    `json:"owner"`
		HTMLURL     string      `json:"html_url"`
		Private     bool        `json:"private"`
		HasIssues   bool        `json:"has_issues"`
		Branch      string      `json:"default_branch"`
		Archived    bool        `json:"archived"`
		Permissions permissions `json:"permissions"`
	}{
		ID: c.repo.id, Name: path.Base(c.repo.name), FullName: c.repo.name,
		Owner:   userJSON{ID: 1, Login: path.Dir(c.repo.name), Type: "Organization"},
		HTMLURL: c.site() + "/" + c.repo.name, Private: true, HasIssues: !c.repo.issuesOff,
		Branch: defaultBranch, Permissions: c.repo.roles[c.user].permissions(),
	})
}

func listCollaborators(c *call) reply {
	roles := map[string]Role{"pull": Read, "triage": Triage, "push": Write, "maintain": Maintain, "admin": Admin}
	least, known := roles[cmp.Or(c.URL.Query().Get("permission"), "pull")]
	if !known {
		return invalid(fieldError{Resource: "Repository", Field: "permission", Code: "invalid"})
	}
	return numberedPage(c, each(c.holders(least), c.showCollaborator))
}

func getPermission(c *call) reply {
	a := c.server.account(c.PathValue("login"))
	if a == nil {
		return failure(http.StatusNotFound, c.PathValue("login")+" is not a user")
	}
	role := c.repo.roles[a]
	// The permission is older than two of the roles.
	base := cmp.Or(map[Role]Role{Triage: Read, Maintain: Write}[role], role)
	return answer(http.StatusOK, struct {
		Permission string           `json:"permission"`
		RoleName   string           `json:"role_name"`
		User       collaboratorJSON `json:"user"`
	}{base.String(), role.String(), c.showCollaborator(a)})
}

func (c *call) holders(least Role) []*account {
	return where(c.server.accounts, func(a *account) bool { return c.repo.roles[a] >= least })
}

func (c *call) showCollaborator(a *account) collaboratorJSON {
	return collaboratorJSON{showUser(a), c.repo.roles[a].permissions(), c.repo.roles[a].String()}
}

// Permission is one that a fine-grained token may lack.
type Permission int

// The permissions that can be withheld.
const (
	Checks Permission = iota
	Statuses
)

// Withhold takes a permission from an account's token.
func (s *Server) Withhold(login string, permission Permission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.account(login)
	a.withheld = append(a.withheld, permission)
}

func permitted(permission Permission, serve handler) handler {
	return func(c *call) reply {
		if slices.Contains(c.user.withheld, permission) {
			return failure(http.StatusForbidden, "Resource not accessible by personal access token")
		}
		return serve(c)
	}
}

// SwitchOffIssues has a repository say that it has none.
func (s *Server) SwitchOffIssues(repo string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repository(repo).issuesOff = true
}
