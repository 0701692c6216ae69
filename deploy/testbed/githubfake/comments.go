package githubfake

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxComment is the bound, in characters, that GitHub states. It is said to accept more.
const maxComment = 65536

func listComments(c *call) reply { return c.commentPage(c.issue.comments) }

func listAllComments(c *call) reply { return c.commentPage(c.repo.comments()) }

func (r *repository) comments() (all []*comment) {
	for _, i := range r.present() {
		all = append(all, i.comments...)
	}
	slices.SortFunc(all, func(a, b *comment) int { return cmp.Compare(a.id, b.id) })
	return all
}

func (c *call) commentPage(comments []*comment) reply {
	since, err := c.since()
	if err != nil {
		return invalid(fieldError{Resource: "IssueComment", Field: "since", Code: "invalid"})
	}
	return numberedPage(c, each(where(comments, func(m *comment) bool { return !m.updated.Before(since) }), c.showComment))
}

func createComment(c *call) reply {
	return withCommentBody(c, func(body string) reply {
		now := c.server.now()
		m := &comment{id: c.server.newID(), issue: c.issue, author: c.user, body: body, created: now, updated: now}
		c.issue.comments = append(c.issue.comments, m)
		c.issue.updated = now
		return answer(http.StatusCreated, c.showComment(m))
	})
}

func withCommentBody(c *call, serve func(body string) reply) reply {
	return withBody(c, func(input struct{ Body string }) reply {
		switch {
		case strings.TrimSpace(input.Body) == "":
			return invalid(fieldError{"IssueComment", "body", "unprocessable", "Body cannot be blank"})
		case utf8.RuneCountInString(input.Body) > maxComment:
			return invalid(fieldError{"IssueComment", "body", "unprocessable", fmt.Sprintf("Body is too long (maximum is %d characters)", maxComment)})
		}
		return serve(input.Body)
	})
}

func onComment(serve func(*call, *comment) reply) handler {
	return func(c *call) reply {
		m := find(c.repo.comments(), func(m *comment) bool { return fmt.Sprint(m.id) == c.PathValue("id") })
		switch {
		case m == nil || c.PathValue("number") != "comments":
			return notFound()
		case c.Method != http.MethodGet && m.author != c.user && !c.can(Write):
			return forbidden()
		}
		return serve(c, m)
	}
}

func getComment(c *call, m *comment) reply { return answer(http.StatusOK, c.showComment(m)) }

func editComment(c *call, m *comment) reply {
	return withCommentBody(c, func(body string) reply {
		m.body, m.updated = body, c.server.now()
		return getComment(c, m)
	})
}

func deleteComment(c *call, m *comment) reply {
	m.issue.comments, m.issue.updated = without(m.issue.comments, []*comment{m}), c.server.now()
	return reply{status: http.StatusNoContent}
}
