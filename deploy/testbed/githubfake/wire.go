package githubfake

import (
	"fmt"
	"strings"
	"time"
)

type userJSON struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
	Type  string `json:"type"`
}

type issueJSON struct {
	ID            int64            `json:"id"`
	Number        int              `json:"number"`
	URL           string           `json:"url"`
	RepositoryURL string           `json:"repository_url"`
	HTMLURL       string           `json:"html_url"`
	Title         string           `json:"title"`
	Body          *string          `json:"body"`
	State         string           `json:"state"`
	StateReason   *string          `json:"state_reason"`
	User          *userJSON        `json:"user"`
	Association   string           `json:"author_association"`
	Labels        []*label         `json:"labels"`
	Assignee      *userJSON        `json:"assignee"`
	Assignees     []*userJSON      `json:"assignees"`
	Comments      int              `json:"comments"`
	Created       time.Time        `json:"created_at"`
	Updated       time.Time        `json:"updated_at"`
	Closed        *time.Time       `json:"closed_at"`
	PullRequest   *pullRequestJSON `json:"pull_request,omitempty"`
}

type pullRequestJSON struct {
	URL string `json:"url"`
}

type commentJSON struct {
	ID          int64     `json:"id"`
	IssueURL    string    `json:"issue_url"`
	HTMLURL     string    `json:"html_url"`
	Body        string    `json:"body"`
	BodyHTML    string    `json:"body_html,omitempty"`
	User        *userJSON `json:"user"`
	Association string    `json:"author_association"`
	Created     time.Time `json:"created_at"`
	Updated     time.Time `json:"updated_at"`
}

func showUser(a *account) *userJSON {
	if a == nil {
		return nil
	}
	return &userJSON{a.id, a.login, "User"}
}

func (c *call) showIssue(i *issue) issueJSON {
	repoURL := c.site() + Prefix + "/repos/" + i.repo.name
	shown := issueJSON{
		ID: i.id, Number: i.number, RepositoryURL: repoURL, URL: fmt.Sprint(repoURL, "/issues/", i.number),
		HTMLURL: fmt.Sprint(c.site(), "/", i.repo.name, "/issues/", i.number),
		Title:   i.title, Body: nullIfZero(i.body), State: i.state(), StateReason: nullIfZero(i.stateReason),
		User: showUser(i.author), Association: i.repo.association(i.author),
		Labels: append([]*label{}, i.labels...), Assignees: each(i.assignees, showUser), Comments: len(i.comments),
		Created: i.created, Updated: i.updated, Closed: nullIfZero(i.closed),
	}
	if len(shown.Assignees) > 0 {
		shown.Assignee = shown.Assignees[0]
	}
	if i.pull != nil {
		shown.PullRequest = &pullRequestJSON{fmt.Sprint(repoURL, "/pulls/", i.number)}
	}
	return shown
}

func (c *call) showComment(m *comment) commentJSON {
	parent := c.showIssue(m.issue)
	shown := commentJSON{
		ID: m.id, IssueURL: parent.URL, HTMLURL: fmt.Sprint(parent.HTMLURL, "#issuecomment-", m.id), Body: m.body,
		User: showUser(m.author), Association: m.issue.repo.association(m.author), Created: m.created, Updated: m.updated,
	}
	if strings.Contains(c.Header.Get("Accept"), ".full+json") {
		shown.BodyHTML = c.server.render(m.body)
	}
	return shown
}

// association is the same for one who can only read as for one who can write.
func (r *repository) association(a *account) string {
	if r.roles[a] == None {
		return "NONE"
	}
	return "COLLABORATOR"
}

func nullIfZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
