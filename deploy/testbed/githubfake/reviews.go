package githubfake

import (
	"fmt"
	"net/http"
	"time"
)

type review struct {
	ID        int64     `json:"id"`
	User      *userJSON `json:"user"`
	State     string    `json:"state"`
	Body      string    `json:"body"`
	Commit    string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
	remarks   []remark
}

type remark struct {
	ID     int64     `json:"id"`
	Review int64     `json:"pull_request_review_id"`
	User   *userJSON `json:"user"`
	Path   string    `json:"path"`
	Body   string    `json:"body"`
	// Line is null once the branch has moved on, as if that line had changed.
	Line         *int `json:"line"`
	OriginalLine *int `json:"original_line"`
}

func listReviews(c *call) reply { return numberedPage(c, c.issue.pull.reviews) }

func createReview(c *call) reply {
	type input struct {
		Event, Body string
		Comments    []remark
	}
	return withBody(c, func(input input) reply {
		state := map[string]string{"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}[input.Event]
		if state == "" || state != "COMMENTED" && c.user == c.issue.author {
			return failure(http.StatusUnprocessableEntity, "Unprocessable Entity")
		}
		p := c.issue.pull
		r := &review{ID: c.server.newID(), User: showUser(c.user), State: state, Body: input.Body, Commit: p.head, Submitted: c.server.now()}
		for _, m := range input.Comments {
			m.ID, m.Review, m.User, m.OriginalLine = c.server.newID(), r.ID, r.User, m.Line
			r.remarks = append(r.remarks, m)
		}
		p.reviews = append(p.reviews, r)
		c.issue.updated = r.Submitted
		return answer(http.StatusOK, r)
	})
}

func dismissReview(c *call) reply {
	r := find(c.issue.pull.reviews, func(r *review) bool { return fmt.Sprint(r.ID) == c.PathValue("id") })
	if r == nil {
		return notFound()
	}
	r.State, c.issue.updated = "DISMISSED", c.server.now()
	return answer(http.StatusOK, r)
}

func listRemarks(c *call) reply {
	var all []remark
	for _, r := range c.issue.pull.reviews {
		for _, m := range r.remarks {
			if r.Commit != c.issue.pull.head {
				m.Line = nil
			}
			all = append(all, m)
		}
	}
	return numberedPage(c, all)
}
