// Package plane is the tracker adapter for Plane, 1.3.0 and later.
//
// Plane allows a key 60 requests a minute and filters nothing, and its issues name their states,
// labels and people only by id. So the adapter asks for few fields, and remembers what ids mean.
package plane

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Tracker is one project of a Plane workspace.
type Tracker struct {
	config config.Project
	api    api

	workspace cache[workspace]
	states    cache[states]
	labels    cache[labels]
	people    cache[people]
}

var _ tracker.Tracker = (*Tracker)(nil)

// New makes no request. The client is to add the token, as one from tracker.Clients does.
func New(project config.Project, client *http.Client) *Tracker {
	t := &Tracker{config: project, api: api{client: client, server: project.Tracker.URL}}
	t.workspace.fetch = t.fetchWorkspace
	t.states.fetch = t.fetchStates
	t.labels.fetch = t.fetchLabels
	t.people.fetch = t.fetchPeople
	return t
}

// workspace is the projects that the token can see, and the configured one among them.
type workspace struct {
	ours project
	all  []project
}

type project struct {
	ID         string `json:"id"`
	Identifier string `json:"identifier"`
	IsMember   bool   `json:"is_member"`
	Role       role   `json:"member_role"`
	ArchivedAt string `json:"archived_at"`
}

func (p project) valid() bool { return p.ID != "" && p.Identifier != "" }

func (p project) key(number int) string { return fmt.Sprintf("%s-%d", p.Identifier, number) }

func (t *Tracker) fetchWorkspace(ctx context.Context) (w workspace, err error) {
	w.all, err = readAll[project](ctx, t.api, t.inWorkspace("projects"), maxPage, "id,identifier,is_member,member_role,archived_at")
	if err != nil {
		return w, err
	}
	settings := t.config.Tracker
	for _, p := range w.all {
		switch {
		case !strings.EqualFold(p.Identifier, settings.Project):
		case p.ArchivedAt != "":
			return w, t.archived()
		case !p.IsMember:
			return w, fmt.Errorf("the token's user is not in the Plane project %s; add that user to it as a member", p.Identifier)
		default:
			w.ours = p
			return w, nil
		}
	}
	return w, fmt.Errorf("the Plane workspace %s shows the token no project %s; check `project` in the config, "+
		"which is the prefix of its issues' keys, and that the token's user is a member", settings.Workspace, settings.Project)
}

func (t *Tracker) archived() error {
	return fmt.Errorf("the Plane project %s is archived; restore it there, or take it out of the config", t.config.Tracker.Project)
}

func (t *Tracker) project(ctx context.Context) (project, error) {
	w, err := t.workspace.get(ctx)
	return w.ours, err
}

// checkReadable fails if the project cannot be read. Call it before believing that something is missing, because an archived
// project also appears to have no issues.
func (t *Tracker) checkReadable(ctx context.Context) error {
	_, err := t.states.fresh(ctx)
	return err
}

// path is a path in the API, with no slash at its end.
type path string

func (p path) join(parts ...string) path {
	for _, part := range parts {
		p += "/" + path(url.PathEscape(part))
	}
	return p
}

func (t *Tracker) inWorkspace(parts ...string) path {
	return path("/workspaces").join(t.config.Tracker.Workspace).join(parts...)
}

func (t *Tracker) inProject(ctx context.Context, parts ...string) (path, error) {
	p, err := t.project(ctx)
	return t.inWorkspace("projects", p.ID).join(parts...), err
}

// site returns the address of Plane's web pages. On Plane's hosted service, that differs from the API's address.
func (t *Tracker) site() string {
	return cmp.Or(map[string]string{"https://api.plane.so": "https://app.plane.so"}[t.api.server], t.api.server)
}
