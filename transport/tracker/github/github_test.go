package github

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
)

var (
	noon  = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	first = issue.Ref{Number: 1}
)

// routes are by patterns of http.ServeMux, where R is the repository.
type routes map[string]http.HandlerFunc

// serve returns the adapter for a server that gives answers which a well-behaved fake would not.
func serve(t *testing.T, particular routes) *Tracker {
	all := routes{
		"/user":           reply(http.StatusOK, `{"login": "controller"}`),
		"R":               reply(http.StatusOK, `{"full_name": "team/app", "has_issues": true}`),
		"R/collaborators": reply(http.StatusOK, `[{"login": "maintainer", "permissions": {"push": true}}, {"login": "reader", "permissions": {"pull": true}}]`),
	}
	for pattern, handler := range particular {
		all[pattern] = handler
	}
	mux := http.NewServeMux()
	for pattern, handler := range all {
		mux.Handle(strings.Replace(pattern, "R", "/repos/team/app", 1), handler)
	}
	server := httptest.NewServer(http.StripPrefix("/api/v3", mux))
	t.Cleanup(server.Close)
	settings := config.Tracker{Kind: Kind, URL: server.URL, Repo: "team/app"}
	return New(config.Project{Tracker: settings, States: Driver.DefaultStates()}, server.Client())
}

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func issueJSON(repo string, number int, updated time.Time) string {
	return fmt.Sprintf(`{"number": %d, "state": "open", "user": {"login": "maintainer"}, "updated_at": %q, "repository_url": "/repos/%s"}`,
		number, updated.Format(time.RFC3339), repo)
}

func TestTheAPIIsFoundFromEitherAddress(t *testing.T) {
	for want, addresses := range map[string][]string{
		"https://api.github.com/":          {"", "https://api.github.com", "https://github.com", "https://www.GitHub.com/"},
		"https://api.acme.ghe.com/":        {"https://acme.ghe.com", "https://api.acme.ghe.com"},
		"https://git.example.test/api/v3/": {"https://git.example.test", "https://git.example.test/api/v3"},
		"https://api.example.test/api/v3/": {"https://api.example.test"},
	} {
		for _, address := range addresses {
			if got := apiRoot(address).String(); got != want {
				t.Errorf("%q gives %s, want %s", address, got, want)
			}
		}
	}
}

func TestIdlePollsAreNotModifiedAndLoseNothing(t *testing.T) {
	now, issues, statuses := noon, []string{issueJSON("team/app", 1, noon)}, []int{}
	var asked string
	tracker := serve(t, routes{"R/issues": func(w http.ResponseWriter, r *http.Request) {
		body := "[" + strings.Join(issues, ",") + "]"
		etag, status := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(r.URL.RawQuery+body))), http.StatusOK
		if r.Header.Get("If-None-Match") == etag {
			status = http.StatusNotModified
		}
		statuses, asked = append(statuses, status), r.URL.Query().Get("since")
		w.Header().Set("ETag", etag)
		w.Header().Set("Date", now.Format(http.TimeFormat))
		reply(status, body)(w, r)
	}})
	poll := func(since time.Time, wantItems int) time.Time {
		t.Helper()
		now = now.Add(time.Hour)
		listing, err := tracker.List(t.Context(), since)
		if lag := now.Sub(listing.Next); err != nil || len(listing.Items) != wantItems || lag < time.Minute || lag > 2*time.Minute {
			t.Fatalf("at %v, got %+v: %v", now, listing, err)
		}
		return listing.Next
	}
	poll(noon, 1)
	since := poll(poll(noon, 1), 0) // As if the first answer had been lost.
	for number := range fewChanges {
		issues = append(issues, issueJSON("team/app", number+2, now))
	}
	since = poll(since, fewChanges+1)
	issues = nil
	poll(poll(since, 0), 0)
	if want := []int{200, 304, 304, 200, 200, 304}; !slices.Equal(statuses, want) || asked != since.Format(time.RFC3339) {
		t.Errorf("got %v, the last since %s; want %v, since %v", statuses, asked, want, since)
	}
}

func TestLinksAreFollowedOnThisHostAndNotForEver(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was asked") }))
	defer elsewhere.Close()
	linking := func(number int, next string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", fmt.Sprintf(`</nowhere>; rel="prev", <%s>; rel="next"`, next))
			reply(http.StatusOK, "["+issueJSON("team/app", number, noon)+"]")(w, r)
		}
	}
	last := reply(http.StatusOK, "["+issueJSON("team/app", 3, noon)+"]")
	tracker := serve(t, routes{
		"R/issues": linking(1, "/api/v3/repositories/7/issues?after=a,b"),
		"/repositories/7/issues": func(w http.ResponseWriter, r *http.Request) {
			map[string]http.HandlerFunc{"after=a,b": linking(2, elsewhere.URL+"/issues?after=c"), "after=c": last}[r.URL.RawQuery](w, r)
		},
		"R/issues/1/comments": func(w http.ResponseWriter, r *http.Request) { linking(1, "?"+r.URL.RawQuery+"0")(w, r) },
	})
	if listing, err := tracker.List(t.Context(), time.Time{}); err != nil || len(listing.Items) != 3 {
		t.Errorf("got %+v: %v", listing, err)
	}
	if _, err := tracker.Comments(t.Context(), first); err == nil || !strings.Contains(err.Error(), "pages") {
		t.Errorf("an endless list gave %v", err)
	}
}

func TestWhatIsGone(t *testing.T) {
	moved := http.RedirectHandler("/api/v3/moved", http.StatusMovedPermanently).ServeHTTP
	for name, tc := range map[string]struct {
		routes routes
		want   issue.State // None for an error that may pass.
	}{
		"deleted":      {routes{"R/issues/1": reply(http.StatusGone, "{}")}, issue.Gone},
		"transferred":  {routes{"R/issues/1": moved, "/moved": reply(http.StatusOK, issueJSON("team/other", 1, noon))}, issue.Gone},
		"pull request": {routes{"R/issues/1": reply(http.StatusOK, `{"number": 1, "state": "open", "pull_request": {}}`)}, issue.Gone},
		"its repository renamed": {routes{
			"R/issues/1": moved, "/moved": reply(http.StatusOK, issueJSON("team/new", 1, noon)),
			"R": reply(http.StatusOK, `{"full_name": "team/new", "has_issues": true}`),
		}, issue.Backlog},
		"its repository hidden": {routes{"R": http.NotFound}, ""},
		"issues switched off":   {routes{"R/issues/1": reply(http.StatusGone, "{}"), "R": reply(http.StatusOK, `{"full_name": "team/app"}`)}, ""},
		"the writers hidden":    {routes{"R/issues/1": reply(http.StatusOK, issueJSON("team/app", 1, noon)), "R/collaborators": http.NotFound}, ""},
		"no number":             {routes{"R/issues/1": reply(http.StatusOK, `{"state": "open"}`)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			item, _, err := serve(t, tc.routes).Item(t.Context(), first)
			if item.State != tc.want || (err == nil) != (tc.want != "") || fault.Is(err, fault.Refused) {
				t.Errorf("got %+v: %v", item, err)
			}
		})
	}
}

func TestOnlyWhatWouldNotPassIsRefused(t *testing.T) {
	for _, tc := range []struct {
		status  int
		body    string
		refused bool
		says    string
	}{
		{403, `{"message": "Unable to create comment because issue is locked."}`, true, "locked"},
		{403, `{"message": "Repository was archived so is read-only."}`, true, "archived"},
		{404, `{"message": "Not Found"}`, true, "deleted"},
		{413, "<html>", true, "413"},
		{422, `{"message": "Validation Failed", "errors": [{"message": "Body is too long"}]}`, true, "too long"},
		{422, `{"message": "Validation Failed", "errors": [{"message": "was submitted too quickly"}]}`, false, "too quickly"},
		{401, `{"message": "Bad credentials"}`, false, "replace it"},
		{403, `{"message": "Resource not accessible by personal access token"}`, false, "scopes"},
		{403, `{"message": "Request blocked"}`, false, "403"},
		{502, `{"message": "` + strings.Repeat(`long\n\u001b`, 5000) + `"}`, false, "502"},
		{201, "{}", false, "url"},
		{200, `{"id": 1, "created_at": "` + strings.Repeat("x", 5000) + `"}`, false, "issue #1"},
	} {
		tracker := serve(t, routes{"GET R/issues/1/comments": reply(http.StatusOK, "[]"), "POST R/issues/1/comments": reply(tc.status, tc.body)})
		_, err := tracker.Post(t.Context(), first, "key", []string{"text"})
		if message := fmt.Sprint(err); fault.Is(err, fault.Refused) != tc.refused || !strings.Contains(message, tc.says) ||
			len(message) > 400 || strings.ContainsAny(message, "\n\x1b") {
			t.Errorf("%d %.60s gave %v", tc.status, tc.body, err)
		}
	}
}

func TestASpentAllowanceIsLeftToTheClient(t *testing.T) {
	tracker := serve(t, routes{"R/issues/1/comments": func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
		reply(http.StatusOK, "[]")(w, r)
	}})
	for range 2 {
		if _, err := tracker.Comments(t.Context(), first); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBlockersMayBeElsewhereOrUnsupported(t *testing.T) {
	tracker := serve(t, routes{"R/issues/1/dependencies/blocked_by": reply(http.StatusOK,
		"["+issueJSON("Team/App", 2, noon)+","+issueJSON("team/other", 3, noon)+`, {"number": 4, "state": "closed"}]`)})
	want := []issue.Blocker{{Number: 2, Name: "#2"}, {Name: "team/other#3"}}
	if got, err := tracker.Blockers(t.Context(), first); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v: %v", got, err)
	}
	if got, err := serve(t, nil).Blockers(t.Context(), first); err != nil || got != nil {
		t.Errorf("with no such endpoint, got %v: %v", got, err)
	}
}

func TestBeingMentionedIsNotActing(t *testing.T) {
	event := func(kind, actor string) string {
		return fmt.Sprintf(`{"event": %q, "actor": {"login": %q}, "created_at": %q}`, kind, actor, noon.Format(time.RFC3339))
	}
	for kind, altered := range map[string]bool{"mentioned": false, "subscribed": false, "commented": true} {
		tracker := serve(t, routes{
			"R/issues/1":          reply(http.StatusOK, issueJSON("team/app", 1, noon)),
			"R/issues/1/timeline": reply(http.StatusOK, "["+event("assigned", "maintainer")+","+event(kind, "reader")+"]"),
		})
		if got, err := tracker.Queueing(t.Context(), first); err != nil || got != (issue.Queueing{Trusted: true, Altered: altered}) {
			t.Errorf("%s: got %+v: %v", kind, got, err)
		}
	}
}
