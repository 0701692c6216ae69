package githubfake

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// issueInput has nil for what is to be left alone.
type issueInput struct {
	Title       string   `json:"title"`
	Body        *string  `json:"body"`
	State       string   `json:"state"`
	StateReason string   `json:"state_reason"`
	Labels      []string `json:"labels"`
	Assignees   []string `json:"assignees"`
}

func getIssue(c *call) reply { return answer(http.StatusOK, c.showIssue(c.issue)) }

func createIssue(c *call) reply {
	return withBody(c, func(input issueInput) reply {
		if input.Title == "" {
			return invalid(fieldError{Resource: "Issue", Field: "title", Code: "missing_field"})
		}
		c.open(input, nil)
		return answer(http.StatusCreated, c.showIssue(c.issue))
	})
}

// open makes an issue, which every pull request is too.
func (c *call) open(input issueInput, p *pull) {
	now := c.server.now()
	c.issue = &issue{
		id: c.server.newID(), repo: c.repo, number: len(c.repo.issues) + 1, author: c.user,
		title: input.Title, pull: p, created: now, updated: now,
	}
	c.repo.issues = append(c.repo.issues, c.issue)
	c.apply(input)
}

func editIssue(c *call) reply {
	if c.user != c.issue.author && !c.can(Triage) {
		return forbidden()
	}
	return withBody(c, func(input issueInput) reply {
		if !slices.Contains([]string{"", "open", "closed"}, input.State) {
			return invalid(fieldError{Resource: "Issue", Field: "state", Code: "invalid"})
		}
		c.apply(input)
		return getIssue(c)
	})
}

// apply drops labels and assignees, and says nothing, unless the user can push.
func (c *call) apply(input issueInput) {
	i := c.issue
	if input.Title != "" && input.Title != i.title {
		c.record(event{kind: "renamed", rename: &rename{i.title, input.Title}})
		i.title = input.Title
	}
	if input.Body != nil && *input.Body != i.body {
		i.body, i.updated = *input.Body, c.server.now() // No event tells of this.
	}
	if input.Labels != nil && c.can(Write) {
		c.setLabels(each(input.Labels, c.labelNamed))
	}
	if input.Assignees != nil && c.can(Write) {
		c.setAssignees(c.assignable(input.Assignees))
	}
	switch {
	case input.State == "closed" && i.state() == "open":
		i.closed, i.stateReason = c.server.now(), cmp.Or(input.StateReason, "completed")
		c.record(event{kind: "closed"})
	case input.State == "open" && i.state() == "closed":
		i.closed, i.stateReason = time.Time{}, "reopened"
		c.record(event{kind: "reopened"})
	}
}

// listBlockers includes those that are closed.
func listBlockers(c *call) reply {
	return numberedPage(c, each(where(c.issue.blockers, c.sees), c.showIssue))
}

func listBlocked(c *call) reply {
	blocked := where(c.visibleIssues(), func(i *issue) bool { return slices.Contains(i.blockers, c.issue) })
	return numberedPage(c, each(blocked, c.showIssue))
}

func addBlocker(c *call) reply {
	type input struct {
		ID int64 `json:"issue_id"`
	}
	return withBody(c, func(input input) reply {
		blocker := find(c.visibleIssues(), func(i *issue) bool { return i.id == input.ID })
		switch {
		case blocker == nil:
			return notFound()
		case blocker == c.issue || slices.Contains(c.issue.blockers, blocker):
			return invalid(fieldError{Resource: "Issue", Field: "issue_id", Code: "invalid"})
		}
		c.issue.blockers = append(c.issue.blockers, blocker)
		return answer(http.StatusCreated, c.showIssue(c.issue))
	})
}

func (c *call) sees(i *issue) bool { return !i.deleted && i.repo.roles[c.user] >= Read }

func (c *call) visibleIssues() (all []*issue) {
	for _, repo := range c.server.repositories {
		all = append(all, where(repo.present(), c.sees)...)
	}
	return all
}
