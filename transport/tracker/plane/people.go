package plane

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/config"
)

type role int

// memberRole is the lowest role that can change an issue, or be assigned one.
const memberRole role = 15

type user struct {
	ID    string `json:"id"`
	Name  string `json:"display_name"`
	Email string `json:"email"`
	// Role and Active are only in the workspace's list, and Active only in some versions.
	Role   role  `json:"role"`
	Active *bool `json:"is_active"`
}

func (u user) valid() bool { return u.ID != "" && u.Name+u.Email != "" }

func (u user) shownAs() string { return oneLine(u.Name, 100) }

// people maps user ids to names, and records who is trusted. Plane has no login names, and anyone can take any display name. So
// trust goes by id, and no two users are ever given the same name here.
type people struct {
	me user
	// inProject and inWorkspace are by id. The second includes the first.
	inProject, inWorkspace map[string]user
	names                  map[string]string
	trusted                map[string]bool
}

func (t *Tracker) fetchPeople(ctx context.Context) (people, error) {
	p, err := t.inProject(ctx, "members")
	if err != nil {
		return people{}, err
	}
	me, err := t.fetchMe(ctx)
	if err != nil {
		return people{}, err
	}
	members, err := call[list[user]](ctx, t.api, get(p, ""))
	if err != nil {
		return people{}, err
	}
	r := get(t.inWorkspace("members"), "")
	everyone, err := call[list[user]](ctx, t.api, r)
	if err != nil {
		return people{}, err
	}
	if len(members) == 0 || len(everyone) == 0 { // Both lists must at least have the token's user.
		return people{}, t.api.nonsense(r)
	}
	return newPeople(t.config, me, members, everyone), nil
}

func (t *Tracker) fetchMe(ctx context.Context) (user, error) {
	return call[user](ctx, t.api, get("/users/me", ""))
}

func newPeople(project config.Project, me user, members, everyone []user) people {
	p := people{me: me, inProject: map[string]user{}, inWorkspace: map[string]user{}, names: map[string]string{}, trusted: map[string]bool{me.ID: true}}
	for _, u := range slices.Concat(members, everyone) {
		p.inWorkspace[u.ID] = u
	}
	for _, u := range members {
		p.inProject[u.ID] = p.inWorkspace[u.ID]
		if project.Trusted == nil && p.canWrite(u.ID) {
			p.trusted[u.ID] = true
		}
	}
	for _, account := range project.Trusted {
		if u, err := p.resolve(account); err == nil {
			p.trusted[u.ID] = true
		}
	}

	claims := map[string]int{}
	for _, account := range accounts(project) {
		claims[strings.ToLower(account)]++
		if u, err := p.resolve(account); err == nil && p.names[u.ID] == "" {
			p.names[u.ID] = account
		}
	}
	for _, u := range p.inWorkspace {
		claims[strings.ToLower(u.shownAs())]++
	}
	for id, u := range p.inWorkspace {
		switch name := u.shownAs(); {
		case p.names[id] != "":
		case claims[strings.ToLower(name)] > 1 || name == "" || unforgeable.MatchString(name):
			p.names[id] = strings.TrimSpace(fmt.Sprintf("%s (%.8s)", name, id))
		default:
			p.names[id] = name
		}
	}
	return p
}

// accounts lists the accounts that a config names, each once. If two of them name the same user, that user is reported under
// the earlier one.
func accounts(project config.Project) (all []string) {
	for _, account := range slices.Concat(slices.Sorted(maps.Keys(project.Routes)), []string{project.Owner, project.Reviewer}, project.Trusted) {
		if account != "" && !slices.Contains(all, account) {
			all = append(all, account)
		}
	}
	return all
}

// unforgeable matches an email or an id. Those are never looked for among display names.
var unforgeable = regexp.MustCompile(`(?i)^\S+@\S+$|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// resolve finds the one user that an account of the config means.
func (p people) resolve(account string) (user, error) {
	exact := unforgeable.MatchString(account)
	for _, among := range []map[string]user{p.inProject, p.inWorkspace} {
		var found []user
		for _, u := range among {
			if exact && (strings.EqualFold(u.Email, account) || strings.EqualFold(u.ID, account)) || !exact && strings.EqualFold(u.Name, account) {
				found = append(found, u)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return user{}, fmt.Errorf("%d members have the display name %q, so it stands for none of them; name the right one by email in the config", len(found), account)
		}
	}
	return user{}, fmt.Errorf("no member of the workspace has the email, id or display name %q; invite that user, or correct the config", account)
}

// assignable is like resolve, but also fails if the user cannot be assigned issues. It can pass wrongly, because Plane goes on
// listing users who have been removed from a project.
func (p people) assignable(account string) (user, error) {
	u, err := p.resolve(account)
	if err == nil && !p.canWrite(u.ID) {
		return u, fmt.Errorf("%s cannot be assigned issues; add that user to the project as a member, not a guest", account)
	}
	return u, err
}

func (p people) canWrite(id string) bool {
	u := p.inProject[id]
	return u.Role >= memberRole && (u.Active == nil || *u.Active)
}

func (p people) has(id string) bool { return p.names[id] != "" }

func (p people) name(id string) string {
	if p.has(id) {
		return p.names[id]
	}
	return strings.TrimSpace("former member " + id)
}

// ids is the inverse of name. It leaves out names that no longer belong to anyone.
func (p people) ids(names []string) []string {
	ids := []string{}
	for id, name := range p.names {
		if slices.Contains(names, name) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
