//go:build integration

package gitea_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/gitea"
)

// repository is one on a real Gitea, and the adapter for it.
type repository struct {
	*testbed.Gitea
	t       *testing.T
	bed     *testbed.Bed
	proxy   *testbed.Proxy
	tracker *gitea.Tracker
}

func TestOnARealGitea(t *testing.T) {
	server := testbed.New(t).Gitea()
	for name, test := range map[string]func(*testing.T, repository){
		"of labels that are not exclusive the last added rules": plainLabels,
		"a missing label is for setup to create":                missingLabel,
		"an organization's labels serve":                        organizationLabels,
		"a pull request is no issue":                            pullRequest,
		"blockers are paged, and may be elsewhere or off":       blockers,
		"closing an issue during a listing hides no other":      shiftingList,
		"a team that can read pull requests passes for writers": readingTeam,
		"a long history is read to its end":                     longHistory,
		"what cannot be written to is refused":                  refusals,
		"issues that are switched off are not gone":             issuesOff,
		"a renamed repository keeps its issues":                 renamed,
		"calls keep their own contexts":                         contexts,
		"hostile text renders as text and notifies nobody":      hostileText,
	} {
		t.Run(name, func(t *testing.T) {
			bed := testbed.New(t)
			r := repository{Gitea: server.Another(bed), t: t, bed: bed}
			r.proxy = bed.Proxy(r.Gitea)
			r.tracker = r.adapter(r.Token())
			test(t, r)
		})
	}
}

func (r repository) adapter(token string) *gitea.Tracker {
	settings := config.Tracker{Kind: gitea.Kind, URL: r.proxy.URL(), Repo: r.Repo(), TokenFile: r.bed.Write("token", token)}
	return gitea.New(config.Project{Tracker: settings, States: gitea.Driver.DefaultStates()}, new(tracker.Clients).For(gitea.Driver, settings))
}

func (r repository) open() issue.Ref {
	return issue.Ref{Number: r.Create(testbed.Maintainer, "a title", "a description")}
}

func (r repository) read(ref issue.Ref) issue.Item {
	r.t.Helper()
	item, _, err := r.tracker.Item(r.t.Context(), ref)
	if err != nil {
		r.t.Fatal(err)
	}
	return item
}

func (r repository) addLabel(ref issue.Ref, name string) {
	r.Administer(http.MethodPost, fmt.Sprintf("issues/%d/labels", ref.Number), fmt.Sprintf(`{"labels": [%q]}`, name))
}

func plainLabels(t *testing.T, r repository) {
	ref := r.open()
	for _, name := range []string{"State/Waiting", "state/review", "state/todo", "bug"} {
		r.Administer(http.MethodPost, "labels", fmt.Sprintf(`{"name": %q, "color": "#ffffff"}`, name))
		r.addLabel(ref, name)
	}
	item := r.read(ref)
	before := len(r.proxy.Requests())
	if again := r.read(ref); item.State != issue.Todo || again.State != issue.Todo || len(r.proxy.Requests()) != before+1 {
		t.Fatalf("it is in %s, and then in %s after %v", item.State, again.State, r.proxy.Requests()[before:])
	}
	moved, err := r.tracker.Move(t.Context(), item, issue.StateChange{To: issue.Waiting})
	if err != nil || moved.StateName != "State/Waiting" || !slices.Equal(moved.Labels, []string{"bug"}) {
		t.Fatalf("moved to %+v: %v", moved, err)
	}
	if labels := string(r.Administer(http.MethodGet, fmt.Sprintf("issues/%d/labels", ref.Number), "")); strings.Contains(labels, "state/") {
		t.Errorf("an old state is among %s", labels)
	}
}

func missingLabel(t *testing.T, r repository) {
	item := r.read(r.open())
	_, err := r.tracker.Move(t.Context(), item, issue.StateChange{To: issue.Review, Assignee: testbed.Reviewer})
	if err == nil || fault.Is(err, fault.Refused) || !strings.Contains(err.Error(), "agentsctl project setup") {
		t.Fatalf("got %v", err)
	}
	if assignees := r.Item(item.Number).Assignees; assignees != nil {
		t.Errorf("it went to %v in its old state", assignees)
	}
	r.tracker.Setup(t.Context())
	if labels := string(r.Administer(http.MethodGet, "labels", "")); strings.Count(labels, `"exclusive":true`) != len(issue.Workflow) {
		t.Errorf("setup made %s", labels)
	}
}

func organizationLabels(t *testing.T, r repository) {
	var made struct {
		ID   int
		SHA1 string
	}
	decode := func(reply []byte) {
		if err := json.Unmarshal(reply, &made); err != nil {
			t.Fatal(err)
		}
	}
	decode(r.Administer(http.MethodPost, "/users/"+testbed.Controller+"/tokens",
		`{"name": "wider", "scopes": ["write:issue", "write:repository", "read:user", "read:organization"]}`))
	r.tracker = r.adapter(made.SHA1)
	decode(r.Administer(http.MethodPost, "/orgs/team/labels", `{"name": "state/review", "color": "#ffffff", "exclusive": true}`))
	defer r.Administer(http.MethodDelete, fmt.Sprint("/orgs/team/labels/", made.ID), "")

	if findings := r.tracker.Setup(t.Context()); strings.Contains(string(r.Administer(http.MethodGet, "labels", "")), "state/review") {
		t.Errorf("setup made a duplicate: %v", findings)
	}
	if moved, err := r.tracker.Move(t.Context(), r.read(r.open()), issue.StateChange{To: issue.Review}); err != nil || moved.State != issue.Review {
		t.Errorf("moved to %+v: %v", moved, err)
	}
}

func pullRequest(t *testing.T, r repository) {
	r.Administer(http.MethodPost, "contents/a", `{"content": "YQ==", "branch": "main"}`)
	r.Administer(http.MethodPost, "contents/b", `{"content": "Yg==", "branch": "main", "new_branch": "change"}`)
	r.Administer(http.MethodPost, "pulls", `{"title": "a change", "head": "change", "base": "main"}`)
	r.Move(1, "todo")
	if listing, err := r.tracker.List(t.Context(), time.Time{}); err != nil || len(listing.Items) != 0 {
		t.Errorf("listed %+v: %v", listing, err)
	}
	if item := r.read(issue.Ref{Number: 1}); item.State != issue.Gone {
		t.Errorf("read %+v", item)
	}
}

func blockers(t *testing.T, r repository) {
	ref, other := r.open(), r.Another(r.bed)
	other.Create(testbed.Maintainer, "elsewhere", "")
	r.Administer(http.MethodPost, "issues/1/dependencies", fmt.Sprintf(`{"owner": "team", "repo": %q, "index": 1}`, strings.TrimPrefix(other.Repo(), "team/")))
	for range 51 {
		r.Block(ref.Number, r.open().Number)
	}
	got, err := r.tracker.Blockers(t.Context(), ref)
	if err != nil || len(got) != 52 || !slices.Contains(got, issue.Blocker{Name: other.Repo() + "#1"}) {
		t.Errorf("got %v: %v", got, err)
	}
	other.Administer(http.MethodDelete, "collaborators/"+testbed.Controller, "")
	if got, err := r.tracker.Blockers(t.Context(), ref); err != nil || len(got) != 52 {
		t.Errorf("with one out of sight, got %v: %v", got, err)
	}
	r.Administer(http.MethodPatch, "", `{"has_issues": true, "internal_tracker": {"enable_issue_dependencies": false}}`)
	if got, err := r.tracker.Blockers(t.Context(), ref); err != nil || got != nil {
		t.Errorf("with dependencies off, got %v: %v", got, err)
	}
}

func shiftingList(t *testing.T, r repository) {
	const open = 51
	for range open {
		r.open()
	}
	second := r.proxy.HoldRequest(func(request *http.Request) bool { return request.URL.Query().Get("page") == "2" })
	var listing tracker.Listing
	var err error
	var call sync.WaitGroup
	call.Go(func() { listing, err = r.tracker.List(t.Context(), time.Time{}) })
	second.Reached()
	r.Move(open, "done")
	second.Release()
	call.Wait()
	if err != nil || len(listing.Items) != open-1 || listing.Items[0].Number != 1 {
		t.Errorf("listed %d issues: %v", len(listing.Items), err)
	}
}

// readingTeam records a limit: a token that is not an administrator's cannot tell them apart.
func readingTeam(t *testing.T, r repository) {
	var team struct{ ID int }
	reply := r.Administer(http.MethodPost, "/orgs/team/teams", `{"name": "readers", "units_map": {"repo.issues": "read", "repo.pulls": "read"}}`)
	if err := json.Unmarshal(reply, &team); err != nil {
		t.Fatal(err)
	}
	r.Administer(http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, testbed.Stranger), "")
	r.Administer(http.MethodPut, "teams/readers", "")
	if item := r.read(issue.Ref{Number: r.Create(testbed.Stranger, "a title", "")}); item.Outsider {
		t.Error("Gitea no longer offers such a team as assignees, and the manual should stop warning of it")
	}
}

func longHistory(t *testing.T, r repository) {
	ref := issue.Ref{Number: r.Create(testbed.Outsider, "a title", "a description")}
	for range 55 {
		r.Comment(testbed.Outsider, ref.Number, "any news?")
	}
	r.Move(ref.Number, "todo")
	r.Assign(ref.Number, testbed.Bot)
	r.Comment(testbed.Maintainer, ref.Number, "soon")
	if got, err := r.tracker.Queueing(t.Context(), ref); err != nil || got != (issue.Queueing{Trusted: true}) {
		t.Errorf("got %+v: %v", got, err)
	}
	// Taking an assignee away queues nothing, so it does not vouch for the new title.
	r.Edit(testbed.Outsider, ref.Number, "another title", "a description")
	r.Assign(ref.Number)
	if got, err := r.tracker.Queueing(t.Context(), ref); err != nil || !got.Altered {
		t.Errorf("after a new title, got %+v: %v", got, err)
	}
	if comments, err := r.tracker.Comments(t.Context(), ref); err != nil || len(comments) != 56 {
		t.Errorf("got %d comments: %v", len(comments), err)
	}
}

func refusals(t *testing.T, r repository) {
	blocked, blocker, deleted := r.open(), r.open(), r.open()
	r.Block(blocked.Number, blocker.Number)
	r.Delete(deleted.Number)
	refused := func(what string, err error) {
		t.Helper()
		if !fault.Is(err, fault.Refused) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	_, err := r.tracker.Move(t.Context(), r.read(blocked), issue.StateChange{To: issue.Done})
	refused("closing a blocked issue", err)
	_, err = r.tracker.Post(t.Context(), deleted, "key", []string{"text"})
	refused("commenting on a deleted issue", err)
	r.Administer(http.MethodPatch, "", `{"archived": true}`)
	_, err = r.tracker.Post(t.Context(), blocked, "key", []string{"text"})
	refused("commenting in an archive", err)
}

func issuesOff(t *testing.T, r repository) {
	ref := r.open()
	r.Administer(http.MethodPatch, "", `{"has_issues": false}`)
	if item, _, err := r.tracker.Item(t.Context(), ref); err == nil || fault.Is(err, fault.Refused) {
		t.Errorf("read %+v: %v", item, err)
	}
}

func renamed(t *testing.T, r repository) {
	ref := r.open()
	r.Administer(http.MethodPatch, "", `{"name": "renamed"}`)
	if item := r.read(ref); item.State != issue.Backlog {
		t.Errorf("read %+v", item)
	}
}

func contexts(t *testing.T, r repository) {
	ref := r.open()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var calls sync.WaitGroup
	for _, ctx := range slices.Repeat([]context.Context{t.Context(), cancelled}, 10) {
		calls.Go(func() {
			if _, _, err := r.tracker.Item(ctx, ref); !errors.Is(err, ctx.Err()) {
				t.Errorf("got %v, want %v", err, ctx.Err())
			}
		})
	}
	calls.Wait()
	if slices.ContainsFunc(r.proxy.Requests(), func(request testbed.ProxyRequest) bool { return strings.HasSuffix(request.Path, "/version") }) {
		t.Error("the server was asked for its version")
	}
}
