package plane

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentsctl/deploy/testbed/planefake"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

// rig is the adapter, the real client and a fake Plane with the real rate limit, under a fake clock.
type rig struct {
	*testing.T
	*Tracker
	server                *planefake.Server
	project               *planefake.Project
	me, owner, bot, guest *planefake.User
	token                 string
	settings              config.Project
	// intercept sees each request first, and reports whether it has answered.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, server: planefake.New("acme")}
		r.me, r.owner = r.server.AddUser("controller", "controller@example.test", planefake.Member), r.server.AddUser("ada", "ada@example.test", planefake.Admin)
		r.bot, r.guest = r.server.AddUser("bot", "bot@example.test", planefake.Member), r.server.AddUser("guest", "guest@example.test", planefake.Guest)
		r.me.SetZone(time.FixedZone("", -5*60*60))
		r.project, r.token = r.server.AddProject("GW", r.me, r.owner, r.bot, r.guest), r.me.NewKey()
		r.settings = config.Project{
			Tracker: config.Tracker{Kind: Kind, URL: "http://plane.test", Workspace: "acme", Project: "gw", TokenFile: filepath.Join(t.TempDir(), "token")},
			Routes:  map[string]config.Route{"Bot": {}}, Owner: "ADA@example.test", States: Driver.DefaultStates(),
		}
		r.check(os.WriteFile(r.settings.Tracker.TokenFile, []byte(r.token), 0o600))
		r.restart()
		test(r)
	})
}

// restart forgets everything, as a new leader does, and takes up changed settings.
func (r *rig) restart() {
	r.Tracker = New(r.settings, (&tracker.Clients{Transport: r}).For(Driver, r.settings.Tracker))
}

func (r *rig) RoundTrip(request *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if r.intercept == nil || !r.intercept(w, request) {
		r.server.ServeHTTP(w, request)
	}
	return w.Result(), nil
}

// as makes a request of the project as someone else.
func (r *rig) as(u *planefake.User, method, path, body string) {
	r.Helper()
	request, w := httptest.NewRequest(method, "/api/v1/workspaces/acme/projects/"+r.project.ID+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-API-Key", u.NewKey())
	r.server.ServeHTTP(w, request)
	if w.Code >= http.StatusMultipleChoices {
		r.Fatalf("%s %s: %d %s", method, path, w.Code, w.Body)
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// mayPass expects an error that is worth trying again, and says something.
func (r *rig) mayPass(err error, saying string) {
	r.Helper()
	if err == nil || fault.Is(err, fault.Refused) || !strings.Contains(err.Error(), saying) || len(err.Error()) > 400 {
		r.Errorf("got %.500v; want a short error that is not a refusal and says %q", err, saying)
	}
}

func (r *rig) open(by *planefake.User) (*planefake.Item, issue.Ref) {
	item := r.project.Create(by, "A title", "<p>A description</p>")
	return item, issue.Ref{Number: item.Number, ID: item.ID}
}

func (r *rig) item(ref issue.Ref) issue.Item {
	r.Helper()
	item, _, err := r.Item(r.Context(), ref)
	r.check(err)
	return item
}

func (r *rig) list(since time.Time) tracker.Listing {
	r.Helper()
	listing, err := r.List(tracker.For(r.Context(), tracker.Polling), since)
	r.check(err)
	return listing
}

func (r *rig) comments(ref issue.Ref) []issue.Comment {
	r.Helper()
	comments, err := r.Comments(r.Context(), ref)
	r.check(err)
	return comments
}

func (r *rig) post(ref issue.Ref, key string) (existed bool) {
	r.Helper()
	existed, err := r.Post(tracker.For(r.Context(), tracker.Writing), ref, key, []string{"text"})
	r.check(err)
	return existed
}

func (r *rig) move(item issue.Item, to issue.State, assignee string) issue.Item {
	r.Helper()
	moved, err := r.Move(tracker.For(r.Context(), tracker.Writing), item, issue.StateChange{To: to, Assignee: assignee})
	r.check(err)
	return moved
}

func (r *rig) costs(want int, what string, do func()) {
	r.Helper()
	before := len(r.server.Requests())
	do()
	if made := r.server.Requests()[before:]; len(made) != want {
		r.Errorf("%s took %d requests, want %d: %v", what, len(made), want, made)
	}
}
