package github

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// onFake returns a fake with one issue in Todo, and the adapter for it.
func onFake(t *testing.T) (*testbed.GitHub, *Tracker) {
	hub := testbed.New(t).GitHub()
	hub.Move(hub.Create(testbed.Maintainer, "a title", "a description"), "todo")
	settings := config.Tracker{Kind: Kind, URL: hub.URL(), Repo: "team/app"}
	return hub, New(config.Project{Tracker: settings, States: Driver.DefaultStates()}, &http.Client{Transport: bearer(hub.Token())})
}

// bearer leaves out the pauses that the real client makes between writes.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestWhatEachCallCosts(t *testing.T) {
	hub, adapter := onFake(t)
	ctx := t.Context()
	adapter.Setup(ctx)
	hub.Comment(testbed.Maintainer, 1, "a comment")
	item, _, _ := adapter.Item(ctx, first)
	_, _ = adapter.Comments(ctx, first)
	hub.Fake.Advance(time.Hour)
	var listing tracker.Listing
	poll := func() (err error) { listing, err = adapter.List(ctx, listing.Next); return err }

	for _, step := range []struct {
		want string
		call func() error
	}{
		{"GET issues 200", poll},
		{"GET issues 200", poll},
		{"GET issues 304", poll},
		{"GET issues/1 200", func() error { _, _, err := adapter.Item(ctx, first); return err }},
		{"GET issues/1 200, GET issues/1/timeline 200", func() error { _, err := adapter.Queueing(ctx, first); return err }},
		{"GET issues/1/comments 200, POST issues/1/comments 201", func() error { _, err := adapter.Post(ctx, first, "key", []string{"text"}); return err }},
		{
			"GET labels 200, POST issues/1/labels 200, DELETE issues/1/labels/state%2Ftodo 200, " +
				"GET assignees/reviewer 204, PATCH issues/1 200, GET issues/1 200",
			func() error {
				_, err := adapter.Move(ctx, item, issue.StateChange{To: issue.Review, Assignee: testbed.Reviewer})
				return err
			},
		},
	} {
		before := len(hub.Fake.Requests())
		err := step.call()
		var made []string
		for _, request := range hub.Fake.Requests()[before:] {
			path, _, _ := strings.Cut(strings.TrimPrefix(request.URI, githubfake.Prefix+"/repos/team/app/"), "?")
			made = append(made, fmt.Sprint(request.Method, " ", path, " ", request.Status))
		}
		if got := strings.Join(made, ", "); err != nil || got != step.want {
			t.Errorf("got %s, %v; want %s", got, err, step.want)
		}
	}
}

func TestATransferredIssueIsNotFollowed(t *testing.T) {
	hub, adapter := onFake(t)
	hub.Transfer(1, "team/other")
	if item, _, err := adapter.Item(t.Context(), first); err != nil || item.State != issue.Gone {
		t.Errorf("read %+v: %v", item, err)
	}
	before := len(hub.Fake.Requests())
	_, err := adapter.Post(t.Context(), first, "key", []string{"text"})
	if made := hub.Fake.Requests()[before:]; !fault.Is(err, fault.Refused) ||
		slices.ContainsFunc(made, func(r githubfake.Request) bool { return r.Method == http.MethodPost }) {
		t.Errorf("posting gave %v, after %v", err, made)
	}
}

func TestALabelAddedBesideAnotherRules(t *testing.T) {
	hub, adapter := onFake(t)
	hub.Label(1, "state/review", "bug")
	item, _, err := adapter.Item(t.Context(), first)
	if err != nil || item.State != issue.Review {
		t.Fatalf("read %+v: %v", item, err)
	}
	moved, err := adapter.Move(t.Context(), item, issue.StateChange{To: issue.Todo})
	if state := hub.Item(1).State; err != nil || state != "todo" || !slices.Equal(moved.Labels, []string{"bug"}) {
		t.Errorf("it is in %s, as %+v: %v", state, moved, err)
	}
}
