package github

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// pullOnFake returns a fake with one pull request, the commit at its head, and the adapter for it.
func pullOnFake(t *testing.T) (*testbed.GitHub, string, tracker.Forge) {
	hub := testbed.New(t).GitHub()
	head := hub.Commit(testbed.Bot, "work", "a.txt", "a\n")
	hub.OpenPull(testbed.Controller, "work", "a title", "")
	project := config.Project{PullRequest: &config.PullRequest{Forge: config.Tracker{Kind: Kind, URL: hub.URL(), Repo: hub.Repo()}}}
	return hub, head, NewForge(project.AtForge(), &http.Client{Transport: bearer(hub.Token())})
}

func TestOnlyTheNewestRunOfACheckCounts(t *testing.T) {
	hub, head, adapter := pullOnFake(t)
	for suite, runs := range [][]string{
		{"a:failure", "b:timed_out", "c:startup_failure", "d:action_required", "e:cancelled", "f:skipped", "fixed:failure", "again:failure", "broke:success"},
		{"fixed:success", "again:", "broke:failure"},
	} {
		for _, run := range runs {
			name, conclusion, _ := strings.Cut(run, ":")
			hub.Fake.AddCheckRun(hub.Repo(), githubfake.CheckRun{
				Suite: int64(suite), Commit: head, Name: name, Conclusion: conclusion, Title: "Title", Summary: "Summary",
			})
		}
	}
	var want []issue.Check
	for _, name := range []string{"a", "b", "broke", "c", "d"} {
		want = append(want, issue.Check{Name: name, Detail: "Title\nSummary", URL: testbed.StatusURL(name)})
	}
	if got, err := adapter.Inspect(t.Context(), 1); err != nil || !reflect.DeepEqual(got.Failed, want) {
		t.Errorf("got %+v: %v", got.Failed, err)
	}
}

func TestCheckRunsThatCannotBeReadHideNothingElse(t *testing.T) {
	hub, head, adapter := pullOnFake(t)
	hub.Status(head, "unit", "failure", "red")
	hub.RequestChanges(testbed.Reviewer, 1, "No.")
	checks := func() tracker.Finding {
		findings := adapter.Check(t.Context())
		return findings[slices.IndexFunc(findings, func(f tracker.Finding) bool { return f.Subject == "checks" })]
	}
	hub.Fake.Withhold(testbed.Controller, githubfake.Checks)
	if got, err := adapter.Inspect(t.Context(), 1); err != nil || len(got.Failed) != 1 || len(got.Requests) != 1 {
		t.Errorf("got %+v: %v", got, err)
	}
	if got := checks(); got.Outcome != tracker.OK || !strings.Contains(got.Detail, "only commit statuses") {
		t.Errorf("without check runs, found %+v", got)
	}
	hub.Fake.Withhold(testbed.Controller, githubfake.Statuses)
	if got := checks(); got.Outcome != tracker.Failed {
		t.Errorf("without statuses, found %+v", got)
	}
}

func TestAnIdlePollOfPullRequestsIsFree(t *testing.T) {
	hub, _, adapter := pullOnFake(t)
	hub.Fake.Advance(time.Hour)
	_, next, _ := adapter.Changed(t.Context(), time.Time{})
	before := len(hub.Fake.Requests())
	hub.Fake.Advance(time.Hour)
	changed, later, err := adapter.Changed(t.Context(), next)
	if made := hub.Fake.Requests()[before:]; err != nil || changed != nil || !later.After(next) || len(made) != 1 || made[0].Status != http.StatusNotModified {
		t.Errorf("got %v up to %v, after %v: %v", changed, later, made, err)
	}
}
