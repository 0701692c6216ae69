package githubfake

import (
	"net/http"
	"slices"
)

const maxAssignees = 10

type assigneesInput struct {
	Assignees []string `json:"assignees"`
}

// listAssignable includes those who can only read, so it does not tell who can write.
func listAssignable(c *call) reply { return numberedPage(c, each(c.holders(Read), showUser)) }

func checkAssignable(c *call) reply {
	if len(c.assignable([]string{c.PathValue("login")})) == 0 {
		return notFound()
	}
	return reply{status: http.StatusNoContent}
}

func addAssignees(c *call) reply {
	return withBody(c, func(input assigneesInput) reply {
		if c.can(Write) {
			c.setAssignees(slices.Concat(c.issue.assignees, c.assignable(input.Assignees)))
		}
		return answer(http.StatusCreated, c.showIssue(c.issue))
	})
}

func removeAssignees(c *call) reply {
	return withBody(c, func(input assigneesInput) reply {
		if c.can(Write) {
			c.setAssignees(without(c.issue.assignees, each(input.Assignees, c.server.account)))
		}
		return getIssue(c)
	})
}

// assignable drops the others, and says nothing.
func (c *call) assignable(logins []string) []*account {
	return where(each(logins, c.server.account), func(a *account) bool { return c.repo.roles[a] >= Read })
}

func (c *call) setAssignees(accounts []*account) {
	dropped := without(c.issue.assignees, accounts)
	c.issue.assignees = without(c.issue.assignees, dropped)
	for _, a := range dropped {
		c.record(event{kind: "unassigned", assignee: a})
	}
	for _, a := range accounts {
		if !slices.Contains(c.issue.assignees, a) && len(c.issue.assignees) < maxAssignees {
			c.issue.assignees = append(c.issue.assignees, a)
			c.record(event{kind: "assigned", assignee: a})
		}
	}
}
