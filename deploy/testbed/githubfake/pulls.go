package githubfake

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const maxTitle = 256

// pull is what an issue has in addition, if it is a pull request.
type pull struct {
	branch, base, head string
	// A fork is its author's.
	fromFork, draft bool
	merged          time.Time
	reviews         []*review
}

type (
	pullJSON struct {
		ID      int64      `json:"id"`
		Number  int        `json:"number"`
		HTMLURL string     `json:"html_url"`
		Title   string     `json:"title"`
		Body    *string    `json:"body"`
		State   string     `json:"state"`
		Draft   bool       `json:"draft"`
		User    *userJSON  `json:"user"`
		Head    sideJSON   `json:"head"`
		Base    sideJSON   `json:"base"`
		Created time.Time  `json:"created_at"`
		Updated time.Time  `json:"updated_at"`
		Closed  *time.Time `json:"closed_at"`
		Merged  *time.Time `json:"merged_at"`
	}
	sideJSON struct {
		Label string `json:"label"`
		Ref   string `json:"ref"`
		SHA   string `json:"sha"`
		Repo  struct {
			ID       int64  `json:"id"`
			FullName string `json:"full_name"`
		} `json:"repo"`
	}
	pullInput struct {
		MergeMethod string `json:"merge_method"`
		issueInput
		Head, Base string
		Draft      bool
	}
)

// OpenFromFork opens a pull request for a branch of an account's fork, and returns its number. The fork has no code.
func (s *Server) OpenFromFork(repo, login, branch, title, body string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := &call{server: s, user: s.account(login), repo: s.repository(repo)}
	head := fmt.Sprintf("%.20x", sha256.Sum256([]byte(title)))
	c.open(issueInput{Title: title, Body: &body}, &pull{branch: branch, base: defaultBranch, head: head, fromFork: true})
	return c.issue.number
}

func (r *repository) pulls() []*issue {
	return where(r.present(), func(i *issue) bool { return i.pull != nil })
}

func (c *call) showPull(i *issue) pullJSON {
	side := func(id int64, owner, branch, commit string) sideJSON {
		shown := sideJSON{Label: owner + ":" + branch, Ref: branch, SHA: commit}
		shown.Repo.ID, shown.Repo.FullName = id, owner+"/"+path.Base(i.repo.name)
		return shown
	}
	p, owner := i.pull, path.Dir(i.repo.name)
	shown := pullJSON{
		ID: i.id, Number: i.number, HTMLURL: fmt.Sprint(c.site(), "/", i.repo.name, "/pull/", i.number),
		Title: i.title, Body: nullIfZero(i.body), State: i.state(), Draft: p.draft, User: showUser(i.author),
		Head: side(i.repo.id, owner, p.branch, p.head), Base: side(i.repo.id, owner, p.base, i.repo.branches[p.base]),
		Created: i.created, Updated: i.updated, Closed: nullIfZero(i.closed), Merged: nullIfZero(p.merged),
	}
	if p.fromFork {
		shown.Head = side(i.author.id, i.author.login, p.branch, p.head)
	}
	return shown
}

func onPull(serve handler) handler {
	return withCode(func(c *call) reply {
		c.issue = find(c.repo.pulls(), func(i *issue) bool { return fmt.Sprint(i.number) == c.PathValue("number") })
		if c.issue == nil {
			return notFound()
		}
		return serve(c)
	})
}

func getPull(c *call) reply { return answer(http.StatusOK, c.showPull(c.issue)) }

// listPulls has no since, and ignores a head that is not owner:branch.
func listPulls(c *call) reply {
	query := c.URL.Query()
	state, head := cmp.Or(query.Get("state"), "open"), query.Get("head")
	pulls := where(c.repo.pulls(), func(i *issue) bool {
		return (state == "all" || state == i.state()) && (!strings.Contains(head, ":") || c.showPull(i).Head.Label == head)
	})
	// Only the order of creation is descending unless asked otherwise.
	order := ordering{by: cmp.Or(query.Get("sort"), "created")}
	order.ascending = query.Get("direction") == "asc" || !query.Has("direction") && order.by != "created"
	slices.SortFunc(pulls, func(a, b *issue) int { return order.compare(order.position(a), order.position(b)) })
	return numberedPage(c, each(pulls, c.showPull))
}

func invalidPull(format string, args ...any) reply {
	return invalid(fieldError{Resource: "PullRequest", Code: "custom", Message: fmt.Sprintf(format, args...)})
}

func withPullInput(c *call, serve func(pullInput) reply) reply {
	return withBody(c, func(input pullInput) reply {
		switch {
		case utf8.RuneCountInString(input.Title) > maxTitle:
			return invalidPull("title is too long (maximum is %d characters)", maxTitle)
		case input.Body != nil && utf8.RuneCountInString(*input.Body) > maxComment:
			return invalidPull("body is too long (maximum is %d characters)", maxComment)
		case input.Base != "" && c.repo.branches[input.Base] == "":
			return invalid(fieldError{Resource: "PullRequest", Field: "base", Code: "invalid"})
		}
		return serve(input)
	})
}

func createPull(c *call) reply {
	return withPullInput(c, func(input pullInput) reply {
		branch := strings.TrimPrefix(input.Head, path.Dir(c.repo.name)+":")
		p := &pull{branch: branch, base: input.Base, head: c.repo.branches[branch], draft: input.Draft}
		switch {
		case strings.TrimSpace(input.Title) == "" || p.base == "":
			return invalid(fieldError{Resource: "PullRequest", Field: "title or base", Code: "missing_field"})
		case p.head == "":
			return invalid(fieldError{Resource: "PullRequest", Field: "head", Code: "invalid"})
		case slices.ContainsFunc(c.repo.pulls(), func(i *issue) bool {
			return i.state() == "open" && !i.pull.fromFork && i.pull.branch == p.branch && i.pull.base == p.base
		}):
			return invalidPull("A pull request already exists for %s:%s.", path.Dir(c.repo.name), branch)
		case c.repo.holds(p.base, p.head):
			return invalidPull("No commits between %s and %s", p.base, branch)
		}
		c.open(input.issueInput, p)
		return answer(http.StatusCreated, c.showPull(c.issue))
	})
}

func editPull(c *call) reply {
	return withPullInput(c, func(input pullInput) reply {
		p := c.issue.pull
		if input.State == "open" && (!p.merged.IsZero() || c.repo.branches[p.branch] == "") {
			return invalidPull("state cannot be changed. The pull request was merged, or its branch has been deleted.")
		}
		if input.Base != "" {
			p.base, c.issue.updated = input.Base, c.server.now()
		}
		c.apply(input.issueInput)
		return getPull(c)
	})
}

var closing = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:https?://[^/\s]+/([\w.-]+/[\w.-]+)/issues/|([\w.-]+/[\w.-]+)?#|GH-)(\d+)`)

// mergePull closes the issues that the body says it does, and the title too, which goes into the commit.
func mergePull(c *call) reply {
	return withPullInput(c, func(input pullInput) reply { return c.mergePull(input.MergeMethod == "squash") })
}

func (c *call) mergePull(squash bool) reply {
	i, p := c.issue, c.issue.pull
	message := fmt.Sprintf("Merge pull request #%d from %s\n\n%s", i.number, p.branch, i.title)
	if i.state() != "open" || p.draft || c.repo.merge(p.base, p.head, message, squash) != nil {
		return failure(http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	}
	p.merged = c.server.now()
	c.apply(issueInput{State: "closed"})
	for _, match := range closing.FindAllStringSubmatch(i.title+"\n\n"+i.body, -1) {
		repo := c.server.repository(cmp.Or(match[1], match[2], c.repo.name))
		if number, _ := strconv.Atoi(match[3]); repo != nil && p.base == defaultBranch && number >= 1 && number <= len(repo.issues) {
			c.issue = repo.issues[number-1]
			c.apply(issueInput{State: "closed"})
		}
	}
	return answer(http.StatusOK, map[string]bool{"merged": true})
}
