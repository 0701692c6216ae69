package githubfake_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed/githubfake"
)

const issues = "/repos/team/app/issues"

type site struct {
	*githubfake.Server
	t      *testing.T
	tokens map[string]string
}

// newSite has one issue, which the reader opened.
func newSite(t *testing.T) site {
	s := site{githubfake.New(), t, map[string]string{}}
	s.AddRepository("team/app")
	for login, role := range map[string]githubfake.Role{"writer": githubfake.Write, "reader": githubfake.Read, "stranger": githubfake.None} {
		s.tokens[login] = s.AddAccount(login)
		s.Grant("team/app", login, role)
	}
	s.want(201, "reader", "POST", issues, `{"title":"first"}`)
	return s
}

func (s site) request(login, method, path, body string) *http.Request {
	r := httptest.NewRequest(method, githubfake.Prefix+path, strings.NewReader(body))
	r.Header.Set("Authorization", "Bearer "+s.tokens[login])
	return r
}

func (s site) send(status int, r *http.Request) *httptest.ResponseRecorder {
	s.t.Helper()
	reply := httptest.NewRecorder()
	s.ServeHTTP(reply, r)
	if reply.Code != status {
		s.t.Fatalf("%s %s: got %d, want %d\n%s", r.Method, r.URL, reply.Code, status, reply.Body)
	}
	return reply
}

func (s site) want(status int, login, method, path, body string) *httptest.ResponseRecorder {
	s.t.Helper()
	return s.send(status, s.request(login, method, path, body))
}

func decode[T any](t *testing.T, reply *httptest.ResponseRecorder) (value T) {
	t.Helper()
	if err := json.Unmarshal(reply.Body.Bytes(), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestIssuesArePagedByCursorWithPullRequestsMixedIn(t *testing.T) {
	s := newSite(t)
	for range 100 {
		s.OpenFromFork("team/app", "reader", "change", "a change", "")
	}
	first := s.want(200, "writer", "GET", issues+"?per_page=500", "")
	if n := strings.Count(first.Body.String(), `"pull_request"`); n != 100 {
		t.Errorf("the first page has %d pull requests", n)
	}
	next := regexp.MustCompile(`/api/v3(.*)>; rel="next"`).FindStringSubmatch(first.Header().Get("Link"))[1]
	last := s.want(200, "writer", "GET", next, "")
	if got := decode[[]struct{ Number int }](t, last); len(got) != 1 || got[0].Number != 1 || last.Header().Get("Link") != "" {
		t.Errorf("the last page has %v, and the links %q", got, last.Header().Get("Link"))
	}
	s.want(422, "writer", "GET", issues+"?per_page=100&page=2", "")
}

func TestLimits(t *testing.T) {
	s := newSite(t)
	s.Ration("writer", 2, time.Minute)
	again := s.request("writer", "GET", issues, "")
	again.Header.Set("If-None-Match", s.want(200, "writer", "GET", issues, "").Header().Get("ETag"))
	if left := s.send(304, again).Header().Get("X-RateLimit-Remaining"); left != "1" {
		t.Errorf("after a 304, %s requests remain", left)
	}
	s.want(200, "writer", "GET", issues, "")
	s.want(403, "writer", "GET", issues, "")
	s.Advance(time.Minute)
	s.Refuse("writer", githubfake.SecondaryLimit{Status: 429, RetryAfter: 3 * time.Second}, githubfake.SecondaryLimit{Status: 403})
	if wait := s.want(429, "writer", "GET", issues, "").Header().Get("Retry-After"); wait != "3" {
		t.Errorf("Retry-After is %q", wait)
	}
	s.want(403, "writer", "GET", issues, "")
	s.want(200, "writer", "GET", issues, "")
}

func TestWhatIsNotAllowedIsDroppedSilently(t *testing.T) {
	s := newSite(t)
	for login, change := range map[string]string{"reader": `{"labels":["x"],"assignees":["writer"]}`, "writer": `{"assignees":["stranger"]}`} {
		got := decode[struct{ Labels, Assignees []struct{} }](t, s.want(200, login, "PATCH", issues+"/1", change))
		if len(got.Labels)+len(got.Assignees) > 0 {
			t.Errorf("%s was allowed %s", login, change)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	s.want(401, "nobody", "GET", issues, "")
	s.want(404, "stranger", "GET", issues, "")
	s.want(403, "reader", "GET", "/repos/team/app/collaborators", "")
	s.want(422, "writer", "POST", issues+"/1/comments", `{"body":"`+strings.Repeat("x", 65537)+`"}`)
	s.want(200, "writer", "POST", issues+"/1/labels", `["state/todo"]`)
	s.want(404, "writer", "DELETE", issues+"/1/labels/state/todo", "")
	s.want(200, "writer", "DELETE", issues+"/1/labels/state%2Ftodo", "")
	s.want(404, "writer", "DELETE", issues+"/1/labels/state%2Ftodo", "")

	s.AddRepository("team/other")
	s.Grant("team/other", "writer", githubfake.Read)
	number := s.Transfer("team/app", 1, "team/other")
	_, moved, _ := strings.Cut(s.want(301, "writer", "GET", issues+"/1", "").Header().Get("Location"), githubfake.Prefix)
	s.want(200, "writer", "GET", moved, "")
	s.Delete("team/other", number)
	s.want(410, "writer", "GET", moved, "")
}

func TestTimelineHasAllButAnEditOfTheBody(t *testing.T) {
	s := newSite(t)
	s.want(200, "writer", "PATCH", issues+"/1", `{"title":"new","body":"new","labels":["x"],"assignees":["reader"],"state":"closed"}`)
	s.want(201, "writer", "POST", issues+"/1/comments", `{"body":"hello"}`)
	s.want(200, "writer", "PATCH", issues+"/1", `{"labels":[],"assignees":[],"state":"open"}`)
	var got []string
	for _, e := range decode[[]struct{ Event string }](t, s.want(200, "writer", "GET", issues+"/1/timeline", "")) {
		got = append(got, e.Event)
	}
	if want := "renamed labeled assigned closed commented unlabeled unassigned reopened"; strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestOnlyCodeStopsAMention(t *testing.T) {
	s := newSite(t)
	for source, mentions := range map[string]bool{"@reader": true, "&#64;reader": true, "`@reader`": false, "me@reader": false} {
		r := s.request("writer", "POST", issues+"/1/comments", `{"body":"`+source+`"}`)
		r.Header.Set("Accept", "application/vnd.github.full+json")
		if reply := s.send(201, r).Body.String(); strings.Contains(reply, "user-mention") != mentions {
			t.Errorf("%s gives %s", source, reply)
		}
	}
}
