package drivers

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/transport/tracker"
)

func TestAConfigGetsEachProductsDefaults(t *testing.T) {
	labels := config.States{Todo: "state/todo", InProgress: "state/in-progress", Review: "state/review", Waiting: "state/waiting"}
	columns := config.States{Todo: "Todo", InProgress: "In Progress", Review: "Review", Waiting: "Waiting"}
	for _, want := range []struct {
		kind       config.TrackerKind
		pages, api string
		states     config.States
	}{
		{"plane", "https://app.plane.so", "https://api.plane.so", columns},
		{"gitea", "https://git.example.com", "https://git.example.com", labels},
		{"github", "https://github.com", "https://api.github.com", labels},
	} {
		project, err := parse(For(want.kind).TrackerProduct, want.pages, "")
		if err != nil || project.Tracker.Kind != want.kind || project.Tracker.URL != want.api || project.States != want.states {
			t.Errorf("%s: got %+v, %v", want.kind, project, err)
		}
	}
}

func TestNoKindHasTwoDrivers(t *testing.T) {
	kinds := slices.Sorted(slices.Values(Products().Kinds()))
	if len(slices.Compact(slices.Clone(kinds))) != len(kinds) {
		t.Errorf("the kinds are %v", kinds)
	}
}

func parse(product config.TrackerProduct, url, more string) (config.Project, error) {
	place := "repo: team/app"
	if product.HasWorkspaces {
		place = "workspace: team"
	}
	text := fmt.Sprintf("projects: {GW: {tracker: {kind: %s, url: %q, %s, token_env: DRIVER_TOKEN}, routes: {bot: {agent: codex}}, %s}}",
		product.Kind, url, place, more)
	parsed, err := config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, "/", Products())
	return parsed.Projects["GW"], err
}

func TestEveryDriverTakesItsTokenToItsServer(t *testing.T) {
	const token = "sesame-0123456789"
	t.Setenv("DRIVER_TOKEN", token)
	for _, product := range Products() {
		t.Run(string(product.Kind), func(t *testing.T) {
			var authorized atomic.Bool
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				authorized.Store(strings.Contains(fmt.Sprint(r.Header), token))
				http.Error(w, "bad token "+token, http.StatusUnauthorized)
			}))
			defer server.Close()
			project, err := parse(product, server.URL, "")
			if err != nil {
				t.Fatal(err)
			}
			var clients tracker.Clients
			_, err = Tracker(project, &clients).List(t.Context(), time.Time{})
			if !authorized.Load() || err == nil || strings.Contains(err.Error(), token) {
				t.Errorf("the server got the token: %v; the error is %v", authorized.Load(), err)
			}
			if Forge(project, &clients) != nil {
				t.Error("a project without pull requests has a forge")
			}
		})
	}
}

func TestPullRequestsAreAdmittedOnlyWhereTheDriverHasThem(t *testing.T) {
	for _, product := range Products() {
		t.Run(string(product.Kind), func(t *testing.T) {
			project, err := parse(product, "http://tracker.test", `source: "http://tracker.test/team/app.git", pull_request: true`)
			switch has := For(product.Kind).NewForge != nil; {
			case has != product.IsForge:
				t.Errorf("the driver has pull requests: %v; the parser thinks so: %v", has, product.IsForge)
			case has && (err != nil || Forge(project, new(tracker.Clients)) == nil):
				t.Errorf("there is no forge: %v", err)
			case !has && !strings.Contains(fmt.Sprint(err), product.Title+" has no pull requests"):
				t.Errorf("got %v", err)
			}
		})
	}
}
