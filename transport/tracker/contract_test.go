package tracker_test

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
	"agentsctl/deploy/testbed/githubfake"
	"agentsctl/domain/config"
	"agentsctl/domain/document"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/drivers"
	"agentsctl/transport/tracker/github"
	"agentsctl/transport/tracker/plane"
)

// contract is what every adapter promises. Each case has a new project, which it reaches through a Proxy.
var contract = map[string]func(*rig){
	"setup creates what is missing once":           setupCreatesOnce,
	"setup names a bad token":                      setupNamesBadToken,
	"setup names an account it cannot assign":      setupNamesStranger,
	"every state reads back":                       statesReadBack,
	"every priority reads back":                    prioritiesReadBack,
	"labels and assignees read back sorted":        labelsAndAssigneesReadBack,
	"accounts are spelled as in the config":        accountsAreSpelledAsConfigured,
	"states can have other names":                  statesCanBeRenamed,
	"a listing of several pages is whole":          longListingIsWhole,
	"a listing shows what has changed":             listingShowsChanges,
	"an idle listing is cheap":                     idleListingIsCheap,
	"a deleted issue is gone":                      deletedItemIsGone,
	"blockers leave out those that are done":       blockersLeaveOutDone,
	"move sets state and assignee and no more":     moveSetsStateAndAssignee,
	"move can be repeated after a lost reply":      moveSurvivesLostReply,
	"move to a stranger costs no assignee":         moveToStrangerKeepsAssignees,
	"a key is posted once":                         keyIsPostedOnce,
	"a key is posted once after a lost reply":      postSurvivesLostReply,
	"posts that race can be told and tidied":       racingPostsCanBeTidied,
	"a look-alike comment has no key":              lookAlikeHasNoKey,
	"comments of several pages are whole":          manyCommentsAreWhole,
	"hostile text goes out as text":                hostileTextGoesOutAsText,
	"a part cannot forge a key":                    partCannotForgeKey,
	"hostile text comes in as typed":               hostileTextComesInAsTyped,
	"writers are trusted by default":               writersAreTrusted,
	"a list replaces the writers":                  listReplacesWriters,
	"queueing says who did it":                     queueingSaysWho,
	"queueing notices an outsider's edit":          queueingNoticesEdit,
	"a hidden project is an error":                 hiddenProjectIsAnError,
	"a bad token is an error until it is replaced": badTokenIsAnError,
	"an outage is an error":                        outageIsAnError,
	"nonsense is an error":                         nonsenseIsAnError,
	"nonsense for a write is an error":             nonsenseForWriteIsAnError,
	"a call that hangs ends with its context":      hangEndsWithContext,
	"calls can overlap":                            callsCanOverlap,
}

// server is a project on one kind of tracker, with what the cases need beyond testbed.Tracker.
type server struct {
	testbed.Tracker
	adapter func(config.Project, *http.Client) tracker.Tracker
	// pageSize is the most issues that one request can list.
	pageSize int
	// hide takes the project away from the controller.
	hide func()
	// advance puts the clock forward. A real server has none.
	advance func(time.Duration)
	// notified is only on a server that notifies people.
	notified func(account string, number int) bool
}

func TestPlaneKeepsTheContract(t *testing.T) {
	keepsContract(t, func(b *testbed.Bed) server {
		p := b.Plane()
		return server{
			Tracker: p, pageSize: 1000, advance: p.Server.Advance,
			adapter: func(project config.Project, client *http.Client) tracker.Tracker { return plane.New(project, client) },
			hide:    func() { p.Project.Deactivate(p.User(testbed.Controller)) },
		}
	})
}

func TestGitHubKeepsTheContract(t *testing.T) {
	keepsContract(t, func(b *testbed.Bed) server {
		g := b.GitHub()
		return server{
			Tracker: g, pageSize: 100, advance: g.Fake.Advance,
			adapter: func(project config.Project, client *http.Client) tracker.Tracker { return github.New(project, client) },
			hide:    func() { g.Fake.Grant("team/app", testbed.Controller, githubfake.None) },
		}
	})
}

func keepsContract(t *testing.T, open func(*testbed.Bed) server) {
	t.Parallel()
	for name, check := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			s := open(b)
			check(&rig{T: t, bed: b, server: s, proxy: b.Proxy(s)})
		})
	}
}

type rig struct {
	*testing.T
	bed    *testbed.Bed
	server server
	proxy  *testbed.Proxy
}

// project reads a config that has these further lines in its project.
func (r *rig) project(lines ...string) config.Project {
	r.Helper()
	// The rate limit has tests of its own.
	setting := strings.Replace(r.server.Setting(r.proxy.URL()), "{", "{requests_per_minute: 1000000, ", 1)
	text := fmt.Sprintf("projects:\n  GW:\n    tracker: %s\n    routes: {%s: {agent: codex}}\n    %s\n", setting, testbed.Bot, strings.Join(lines, "\n    "))
	parsed, err := config.Parse(document.File{Name: "agents.yaml", Data: []byte(text)}, r.bed.Dir, drivers.Products())
	r.must(err)
	return parsed.Projects["GW"]
}

// connect returns an adapter that knows nothing yet.
func (r *rig) connect(lines ...string) tracker.Tracker {
	r.Helper()
	project := r.project(lines...)
	return r.server.adapter(project, clientFor(new(tracker.Clients), project.Tracker))
}

// ready is connect and a Setup that has to succeed.
func (r *rig) ready(lines ...string) tracker.Tracker {
	r.Helper()
	adapter := r.connect(lines...)
	if failed := withOutcome(adapter.Setup(r.Context()), tracker.Failed); len(failed) > 0 {
		r.Fatalf("setup failed: %+v", failed)
	}
	return adapter
}

// queue opens an issue, and gives it to the bot in Todo.
func (r *rig) queue(by string) int {
	r.Helper()
	number := r.server.Create(by, "Fix the build", "It is red.")
	r.server.Assign(number, testbed.Bot)
	r.server.Move(number, "todo")
	return number
}

func (r *rig) item(adapter tracker.Tracker, number int) issue.Item {
	r.Helper()
	item, _, err := adapter.Item(r.Context(), issue.Ref{Number: number})
	r.must(err)
	return item
}

func (r *rig) list(adapter tracker.Tracker, since time.Time) (tracker.Listing, map[int]issue.Item) {
	r.Helper()
	listing, err := adapter.List(r.Context(), since)
	r.must(err)
	byNumber := map[int]issue.Item{}
	for _, item := range listing.Items {
		byNumber[item.Number] = item
	}
	if len(byNumber) != len(listing.Items) || listing.Next.IsZero() {
		r.Fatalf("the listing has %d entries for %d issues, and goes on from %v", len(listing.Items), len(byNumber), listing.Next)
	}
	return listing, byNumber
}

func (r *rig) comments(adapter tracker.Tracker, ref issue.Ref) []issue.Comment {
	r.Helper()
	comments, err := adapter.Comments(r.Context(), ref)
	r.must(err)
	return comments
}

func (r *rig) post(adapter tracker.Tracker, ref issue.Ref, key string, parts ...string) (existed bool) {
	r.Helper()
	existed, err := adapter.Post(r.Context(), ref, key, parts)
	r.must(err)
	return existed
}

func (r *rig) move(adapter tracker.Tracker, number int, move issue.StateChange) issue.Item {
	r.Helper()
	moved, err := adapter.Move(r.Context(), r.item(adapter, number), move)
	r.must(err)
	return moved
}

// letPass has the server's clock move on.
func (r *rig) letPass(span time.Duration) {
	r.Helper()
	if r.server.advance != nil {
		r.server.advance(span)
		return
	}
	until := r.serverTime().Add(span)
	r.bed.Until("the server's clock has moved on", func() bool { return !r.serverTime().Before(until) })
}

func (r *rig) serverTime() time.Time {
	r.Helper()
	response, err := http.Head(r.server.URL() + "/api/")
	r.must(err)
	defer response.Body.Close()
	now, err := http.ParseTime(response.Header.Get("Date"))
	r.must(err)
	return now
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func expect[T any](r *rig, what string, got, want T) {
	r.Helper()
	if !reflect.DeepEqual(got, want) {
		r.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// pluck returns nil for no entries.
func pluck[Entry, Field any](entries []Entry, field func(Entry) Field) (fields []Field) {
	for _, entry := range entries {
		fields = append(fields, field(entry))
	}
	return fields
}
