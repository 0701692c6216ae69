package githubfake

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// listIssues mixes in pull requests. It refuses a page number without a cursor,
// which GitHub does only deep in a long list.
func listIssues(c *call) reply {
	query := c.URL.Query()
	since, err := c.since()
	if err != nil {
		return invalid(fieldError{Resource: "Issue", Field: "since", Code: "invalid"})
	}
	state := cmp.Or(query.Get("state"), "open")
	if !slices.Contains([]string{"open", "closed", "all"}, state) {
		return invalid(fieldError{Resource: "Issue", Field: "state", Code: "invalid"})
	}
	issues := where(c.repo.present(), func(i *issue) bool {
		return (state == "all" || state == i.state()) && !i.updated.Before(since) &&
			i.hasLabels(query.Get("labels")) && i.hasAssignee(query.Get("assignee"))
	})
	order := ordering{by: query.Get("sort"), ascending: query.Get("direction") == "asc"}
	slices.SortFunc(issues, func(a, b *issue) int { return order.compare(order.position(a), order.position(b)) })

	page := c.positive("page", 1)
	if query.Has("after") {
		after, err := parseCursor(query.Get("after"))
		if err != nil {
			return invalid(fieldError{Resource: "Issue", Field: "after", Code: "invalid"})
		}
		issues = where(issues, func(i *issue) bool { return order.compare(order.position(i), after) > 0 })
	} else if page > 1 {
		return failure(http.StatusUnprocessableEntity,
			"Pagination with the page parameter is not supported for large datasets, please use cursor based pagination (after/before)")
	}
	if size := c.pageSize(); len(issues) > size {
		issues = issues[:size]
		query.Set("after", order.position(issues[size-1]).cursor())
		c.header.Set("Link", c.link("next", page+1, query))
	}
	return answer(http.StatusOK, each(issues, c.showIssue))
}

func (c *call) since() (time.Time, error) {
	if since := c.URL.Query().Get("since"); since != "" {
		return time.Parse(time.RFC3339, since)
	}
	return time.Time{}, nil
}

// hasLabels wants all of those in a list with commas.
func (i *issue) hasLabels(names string) bool {
	return names == "" || !slices.ContainsFunc(strings.Split(names, ","), func(name string) bool {
		return !slices.Contains(i.labels, i.repo.label(name))
	})
}

func (i *issue) hasAssignee(login string) bool {
	switch login {
	case "":
		return true
	case "*":
		return len(i.assignees) > 0
	case "none":
		return len(i.assignees) == 0
	}
	return slices.ContainsFunc(i.assignees, func(a *account) bool { return strings.EqualFold(a.login, login) })
}

type ordering struct {
	by        string
	ascending bool
}

func (o ordering) position(i *issue) position {
	switch o.by {
	case "updated":
		return position{i.updated.Unix(), i.id}
	case "comments":
		return position{int64(len(i.comments)), i.id}
	}
	return position{i.created.Unix(), i.id}
}

func (o ordering) compare(a, b position) int {
	if o.ascending {
		return a.compare(b)
	}
	return b.compare(a)
}
