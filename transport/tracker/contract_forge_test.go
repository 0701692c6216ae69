package tracker_test

import (
	"net/http"
	"strings"
	"testing"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/github"
)

// forgeContract is what every Forge promises. Each push and merge takes Gitea half a second, so the cases are few and long.
var forgeContract = map[string]func(*forgeRig){
	"an open pull request is found and kept up to date": openPullIsUpdated,
	"proposals that overlap leave one open":             overlappingProposalsLeaveOne,
	"an ended one is found by its key or number":        endedPullIsFound,
	"a fork's or a look-alike is not ours":              lookAlikePullIsNotOurs,
	"hostile text stays text and closes nothing":        hostilePullClosesNothing,
	"what cannot be opened is refused":                  impossiblePullIsRefused,
	"checks and reviews count as they now stand":        inspectionIsCurrent,
	"changes are listed for one request":                changesAreListed,
	"failures are errors that may pass":                 forgeFailuresPass,
	"a draft goes to another base, with issues off":     draftGoesToBase,
}

// forgeServer is a repository on one kind of forge, with what the cases need beyond testbed.Forge.
type forgeServer struct {
	testbed.Forge
	server
	connect         func(config.Project, *http.Client) tracker.Forge
	switchOffIssues func()
}

func TestGitHubKeepsTheForgeContract(t *testing.T) {
	keepsForgeContract(t, func(b *testbed.Bed) forgeServer {
		g := b.GitHub()
		return forgeServer{
			Forge: g, connect: github.NewForge, switchOffIssues: func() { g.Fake.SwitchOffIssues(g.Repo()) },
			server: server{Tracker: g, advance: g.Fake.Advance, hide: func() { g.Fake.Grant(g.Repo(), testbed.Controller, githubfake.None) }},
		}
	})
}

func keepsForgeContract(t *testing.T, open func(*testbed.Bed) forgeServer) {
	t.Parallel()
	for name, check := range forgeContract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			s := open(b)
			check(&forgeRig{&rig{T: t, bed: b, server: s.server, proxy: b.Proxy(s.Forge)}, s})
		})
	}
}

const branch = "agents/GW-1"

type forgeRig struct {
	*rig
	forge forgeServer
}

// adapter returns one that knows nothing yet.
func (r *forgeRig) adapter(settings config.PullRequest) tracker.Forge {
	r.Helper()
	return r.adapterThrough(settings, func(next http.RoundTripper) http.RoundTripper { return next })
}

// paging returns an adapter that is given one entry to a page, whatever it asks for.
func (r *forgeRig) paging(settings config.PullRequest) tracker.Forge {
	r.Helper()
	return r.adapterThrough(settings, func(next http.RoundTripper) http.RoundTripper { return shortPages{next} })
}

func (r *forgeRig) adapterThrough(settings config.PullRequest, wrap func(http.RoundTripper) http.RoundTripper) tracker.Forge {
	r.Helper()
	project := r.project()
	settings.Forge, project.PullRequest = project.Tracker, &settings
	return r.forge.connect(project.AtForge(), &http.Client{Transport: wrap(clientFor(new(tracker.Clients), settings.Forge).Transport)})
}

type shortPages struct{ next http.RoundTripper }

func (s shortPages) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	query := r.URL.Query()
	for _, size := range []string{"limit", "per_page"} {
		if query.Has(size) {
			query.Set(size, "1")
		}
	}
	r.URL.RawQuery = query.Encode()
	return s.next.RoundTrip(r)
}

// push adds a commit to a branch.
func (r *forgeRig) push(to, content string) (sha string) {
	r.Helper()
	return r.forge.Commit(testbed.Bot, to, "work.txt", content+"\nsecond\nthird\n")
}

// proposal has its key for a body.
func proposal(key string, number int) issue.Proposal {
	return issue.Proposal{Branch: branch, Number: number, Key: key, Title: "Fix the build", Body: []string{"Work of " + key + "."}}
}

func (r *forgeRig) propose(adapter tracker.Forge, p issue.Proposal) issue.PullRequest {
	r.Helper()
	pull, err := adapter.Propose(r.Context(), p)
	r.must(err)
	return pull
}

func (r *forgeRig) inspect(adapter tracker.Forge, number int) issue.Inspection {
	r.Helper()
	inspection, err := adapter.Inspect(r.Context(), number)
	r.must(err)
	return inspection
}

func (r *forgeRig) expectPull(what string, got issue.PullRequest, number int, state issue.PullState) {
	r.Helper()
	if got.Number != number || got.State != state || !strings.Contains(got.URL, r.forge.Repo()+"/pull") {
		r.Errorf("%s: got %+v, want #%d, %s", what, got, number, state)
	}
}

func (r *forgeRig) expectStates(want ...string) {
	r.Helper()
	expect(r.rig, "the states of all pull requests", pluck(r.forge.Pulls(), func(p testbed.Pull) string { return p.State }), want)
}

// cost is how many requests a call makes.
func (r *forgeRig) cost(call func()) int {
	before := len(r.proxy.Requests())
	call()
	return len(r.proxy.Requests()) - before
}
