package testbed

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
)

// proxied is an issue of a tracker that is behind a Proxy.
type proxied struct {
	*Proxy
	t      *testing.T
	github *GitHub
}

func newProxied(t *testing.T) proxied {
	b := New(t)
	github := b.GitHub()
	github.Create(Maintainer, "An issue", "")
	return proxied{b.Proxy(github), t, github}
}

// answered has the status zero if there was no reply.
type answered struct {
	status     int
	link, body string
}

// start sends a request for the comments, and does not wait.
func (f proxied) start(ctx context.Context, method string) <-chan answered {
	url := f.URL() + "/api/v3/repos/team/app/issues/1/comments?per_page=1"
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(`{"body":"Hello"}`))
	f.bed.check(err)
	request.Close = true // On a used connection, a GET that is dropped would be repeated.
	f.github.signIn(request, Controller)
	result := make(chan answered, 1)
	go func() {
		defer close(result)
		if response, err := http.DefaultClient.Do(request); err == nil {
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			result <- answered{response.StatusCode, response.Header.Get("Link"), string(body)}
		}
	}()
	return result
}

func (f proxied) ask(method string) answered { return <-f.start(f.t.Context(), method) }

func (f proxied) expect(got answered, status, comments int) {
	f.t.Helper()
	if made := len(f.github.Item(1).Comments); got.status != status || made != comments {
		f.t.Errorf("got the status %d with %d comments made, want %d with %d", got.status, made, status, comments)
	}
}

func TestProxyIsDownForWhatMatches(t *testing.T) {
	f := newProxied(t)
	f.Down(AnyWrite)
	f.expect(f.ask(http.MethodPost), 0, 0)
	f.expect(f.ask(http.MethodGet), 200, 0)
	f.Down()
	f.expect(f.ask(http.MethodGet), 0, 0)
	if log := f.Requests(); len(log) != 3 || log[0].Method != http.MethodPost {
		t.Errorf("the log is %v", log)
	}
}

func TestProxyHangsUntilItIsSwitched(t *testing.T) {
	f := newProxied(t)
	f.Hang()
	reply := f.start(t.Context(), http.MethodPost)
	f.bed.Until("the request has come", func() bool { return len(f.Requests()) == 1 })
	f.expect(answered{}, 0, 0)
	f.Pass()
	f.expect(<-reply, 201, 1)
}

func TestProxyGoesThroughItsNonsense(t *testing.T) {
	f := newProxied(t)
	f.Nonsense()
	for range 2 {
		for _, want := range AllNonsense {
			got := f.ask(http.MethodPost)
			f.expect(got, want.status, 0)
			if strings.Contains(got.body, f.github.Token()) != want.echoesHeaders {
				t.Errorf("for %s, got %q", want.Name, got.body)
			}
		}
	}
}

func TestProxyLosesOneReplyAndKeepsPagingBehindIt(t *testing.T) {
	f := newProxied(t)
	f.LoseReply(PostsComment)
	f.expect(f.ask(http.MethodGet), 200, 0)
	f.expect(f.ask(http.MethodPost), 0, 1)
	f.expect(f.ask(http.MethodPost), 201, 2)
	if link := f.ask(http.MethodGet).link; !strings.HasPrefix(link, "<"+f.URL()+"/") {
		t.Errorf("the next page is %q", link)
	}
}

func TestProxyCarriesOutAHeldRequestWhoseClientHasGone(t *testing.T) {
	f := newProxied(t)
	held := f.HoldRequest(PostsComment)
	ctx, leave := context.WithCancel(t.Context())
	reply := f.start(ctx, http.MethodPost)
	held.Reached()
	leave()
	f.expect(<-reply, 0, 0)
	held.Release()
	f.expect(f.ask(http.MethodGet), 200, 1)
}

func TestProxyHoldsAReply(t *testing.T) {
	f := newProxied(t)
	held := f.HoldReply(PostsComment)
	reply := f.start(t.Context(), http.MethodPost)
	held.Reached()
	if len(reply) > 0 || len(f.github.Item(1).Comments) != 1 {
		t.Error("the reply came early, or the request was not carried out")
	}
	held.Release()
	f.expect(<-reply, 201, 1)
}
