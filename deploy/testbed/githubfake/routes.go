package githubfake

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

func (s *Server) route() {
	s.handle("/", func(*call) reply { return notFound() })
	s.handle("GET "+Prefix+"/user", getSelf)
	s.handle("GET "+Prefix+"/users/{login}", getUser)

	// Links and redirects name a repository by its id.
	repo := func(method, path string, serve handler) {
		s.handle(method+" "+Prefix+"/repos/{owner}/{repo}"+path, inRepository(serve))
		s.handle(method+" "+Prefix+"/repositories/{repoID}"+path, inRepository(serve))
	}
	repo("GET", "", getRepository)
	repo("GET", "/collaborators", needs(Write, listCollaborators))
	repo("GET", "/collaborators/{login}/permission", needs(Write, getPermission))
	repo("GET", "/assignees", listAssignable)
	repo("GET", "/assignees/{login}", checkAssignable)
	repo("GET", "/labels", listLabels)
	repo("POST", "/labels", needs(Write, createLabel))
	repo("GET", "/labels/{name}", getLabel)
	repo("GET", "/issues", listIssues)
	repo("POST", "/issues", createIssue)
	repo("GET", "/issues/comments", listAllComments)
	// ServeMux would find /issues/comments/{id} in conflict with /issues/{number}/labels and the like.
	repo("GET", "/issues/{number}/{id}", onComment(getComment))
	repo("PATCH", "/issues/{number}/{id}", onComment(editComment))
	repo("DELETE", "/issues/{number}/{id}", onComment(deleteComment))

	issue := func(method, path string, serve handler) { repo(method, "/issues/{number}"+path, onIssue(serve)) }
	issue("GET", "", getIssue)
	issue("PATCH", "", editIssue)
	issue("GET", "/comments", listComments)
	issue("POST", "/comments", createComment)
	issue("GET", "/labels", listIssueLabels)
	issue("POST", "/labels", needs(Triage, addLabels))
	issue("PUT", "/labels", needs(Triage, replaceLabels))
	issue("DELETE", "/labels/{name}", needs(Triage, removeLabel))
	issue("POST", "/assignees", addAssignees)
	issue("DELETE", "/assignees", removeAssignees)
	issue("GET", "/events", listEvents)
	issue("GET", "/timeline", listTimeline)
	issue("GET", "/dependencies/blocked_by", listBlockers)
	issue("POST", "/dependencies/blocked_by", needs(Triage, addBlocker))
	issue("GET", "/dependencies/blocking", listBlocked)

	repo("GET", "/branches/{branch...}", withCode(getBranch))
	repo("DELETE", "/git/refs/heads/{branch...}", needs(Write, withCode(deleteBranch)))
	repo("POST", "/statuses/{commit}", needs(Write, createStatus))
	repo("GET", "/commits/{commit}/status", permitted(Statuses, getCombinedStatus))
	repo("GET", "/commits/{commit}/check-runs", permitted(Checks, listCheckRuns))
	repo("GET", "/pulls", withCode(listPulls))
	repo("POST", "/pulls", withCode(createPull))

	pull := func(method, path string, serve handler) { repo(method, "/pulls/{number}"+path, onPull(serve)) }
	pull("GET", "", getPull)
	pull("PATCH", "", needs(Write, editPull))
	pull("PUT", "/merge", needs(Write, mergePull))
	pull("GET", "/reviews", listReviews)
	pull("POST", "/reviews", createReview)
	pull("PUT", "/reviews/{id}/dismissals", needs(Write, dismissReview))
	pull("GET", "/comments", listRemarks)
}

// inRepository does not tell a hidden repository from one that does not exist.
func inRepository(serve handler) handler {
	return func(c *call) reply {
		c.repo = c.server.repository(c.PathValue("owner") + "/" + c.PathValue("repo"))
		if id := c.PathValue("repoID"); id != "" {
			c.repo = find(c.server.repositories, func(r *repository) bool { return fmt.Sprint(r.id) == id })
		}
		if c.repo == nil || !c.can(Read) {
			return notFound()
		}
		return serve(c)
	}
}

func needs(role Role, serve handler) handler {
	return func(c *call) reply {
		if !c.can(role) {
			return forbidden()
		}
		return serve(c)
	}
}

func onIssue(serve handler) handler {
	return func(c *call) reply {
		number, err := strconv.Atoi(c.PathValue("number"))
		if err != nil || number < 1 || number > len(c.repo.issues) {
			return notFound()
		}
		c.issue = c.repo.issues[number-1]
		switch {
		case c.issue.deleted:
			return failure(http.StatusGone, "This issue was deleted")
		case c.issue.repo.roles[c.user] == None:
			return notFound()
		case c.issue.repo != c.repo:
			return redirect(c)
		}
		return serve(c)
	}
}

func redirect(c *call) reply {
	_, rest, _ := strings.Cut(c.URL.RequestURI(), "/issues/"+c.PathValue("number"))
	c.header.Set("Location", fmt.Sprintf("%s%s/repositories/%d/issues/%d%s", c.site(), Prefix, c.issue.repo.id, c.issue.number, rest))
	if c.Method == http.MethodGet {
		return failure(http.StatusMovedPermanently, "Moved Permanently")
	}
	return failure(http.StatusTemporaryRedirect, "Moved Permanently")
}
