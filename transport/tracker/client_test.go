package tracker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/drivers"
	"agentsctl/transport/tracker/gitea"
	"agentsctl/transport/tracker/github"
	"agentsctl/transport/tracker/plane"
)

const (
	testToken    = "sesame-0123456789"
	testVariable = "TRACKER_TEST_TOKEN"
)

// inMemory serves requests with no network, as a test with a fake clock needs.
type inMemory http.HandlerFunc

func (serve inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	serve(w, r)
	return w.Result(), r.Context().Err()
}

type carrier func(*http.Request) (*http.Response, error)

func (c carrier) RoundTrip(r *http.Request) (*http.Response, error) { return c(r) }

func settingsFor(t *testing.T, kind config.TrackerKind, url string) config.Tracker {
	t.Setenv(testVariable, testToken)
	return config.Tracker{Kind: kind, URL: url, TokenEnv: testVariable}
}

func clientFor(clients *tracker.Clients, settings config.Tracker) *http.Client {
	return clients.For(drivers.For(settings.Kind), settings)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

func send(ctx context.Context, client *http.Client, method, url, body string) (got reply, err error) {
	r, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return got, err
	}
	response, err := client.Do(r)
	if err != nil {
		return got, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, content}, err
}

func TestTokenIsReadForEachRequest(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	var sent string
	clients := tracker.Clients{Transport: inMemory(func(_ http.ResponseWriter, r *http.Request) { sent = r.Header.Get("X-API-Key") })}
	client := clientFor(&clients, config.Tracker{Kind: plane.Kind, URL: "http://plane.test", TokenFile: "~/token"})
	for _, step := range []struct{ content, token, complaint string }{
		{complaint: "cannot read the token file ~/token: no such file"},
		{content: "first-token\n", token: "first-token"},
		{content: "\ufeff second-token \r\n", token: "second-token"},
		{content: " \n", complaint: "~/token holds no token"},
		{content: "hush-hush\nsecond line\n", complaint: "~/token should hold the token alone"},
		{content: "\xff\xfeh\x00u\x00", complaint: "~/token should hold the token alone"},
		{content: strings.Repeat("hush", 5000), complaint: "too large"},
	} {
		sent = ""
		if step.content != "" {
			if err := os.WriteFile(filepath.Join(home, "token"), []byte(step.content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		_, err := send(t.Context(), client, http.MethodGet, "http://plane.test/", "")
		if said := fmt.Sprint(err); sent != step.token || (err == nil) != (step.complaint == "") || !strings.Contains(said, step.complaint) || strings.Contains(said, "hush") {
			t.Errorf("with %.40q: sent %q and got %v; want %q and %q", step.content, sent, err, step.token, step.complaint)
		}
	}

	unset := clientFor(&clients, config.Tracker{Kind: gitea.Kind, URL: "http://gitea.test", TokenEnv: "NO_SUCH_TOKEN"})
	if _, err := send(t.Context(), unset, http.MethodGet, "http://gitea.test/", ""); !strings.Contains(fmt.Sprint(err), "$NO_SUCH_TOKEN holds no token") {
		t.Errorf("with no variable: %v", err)
	}
}

func TestTokenIsTakenOutOfEverythingButItsHeader(t *testing.T) {
	var received atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Store(string(body))
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		fmt.Fprintf(w, "bad header %s", r.Header.Get("Authorization"))
	}))
	defer server.Close()
	settings := settingsFor(t, gitea.Kind, server.URL)
	var clients tracker.Clients
	got, err := send(t.Context(), clientFor(&clients, settings), http.MethodPost, server.URL, "I found "+testToken+".")
	if err != nil || received.Load() != "I found [redacted]." || string(got.body) != "bad header Bearer [redacted]" || got.header.Get("X-Echo") != "Bearer [redacted]" {
		t.Errorf("the server got %q, and we got %q, %v, %v", received.Load(), got.body, got.header, err)
	}

	t.Setenv("OTHER_TOKEN", "short")
	other := clientFor(&clients, config.Tracker{Kind: gitea.Kind, URL: server.URL, TokenEnv: "OTHER_TOKEN"})
	if _, err := send(t.Context(), other, http.MethodPost, server.URL, "in short, "+testToken); err != nil || received.Load() != "in short, [redacted]" {
		t.Errorf("from another project the server got %q, %v", received.Load(), err)
	}

	failing := tracker.Clients{Transport: carrier(func(*http.Request) (*http.Response, error) { return nil, errors.New("malformed reply " + testToken) })}
	if _, err := send(t.Context(), clientFor(&failing, settings), http.MethodGet, server.URL, ""); !strings.HasSuffix(fmt.Sprint(err), "malformed reply [redacted]") {
		t.Errorf("the error is %v", err)
	}
}

func TestRedirects(t *testing.T) {
	for name, tc := range map[string]struct {
		method   string
		status   int
		location string
		want     string // What arrives there, or else part of the error.
	}{
		"a read is followed":           {http.MethodGet, 301, "/new", "GET Bearer [redacted]"},
		"a write that stays one too":   {http.MethodPost, 307, "/new", "POST Bearer [redacted] text"},
		"a write never becomes a read": {http.MethodPatch, 301, "/new", "redirected a write"},
		"another host gets nothing":    {http.MethodGet, 302, "https://other.test/new", "points to https://other.test"},
		"nor does another port":        {http.MethodPost, 307, "https://hub.test:8443/new", "not given the token"},
		"nor does plain HTTP":          {http.MethodGet, 301, "http://hub.test/new", "not given the token"},
	} {
		t.Run(name, func(t *testing.T) {
			clients := tracker.Clients{Transport: inMemory(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/old" {
					http.Redirect(w, r, tc.location, tc.status)
					return
				}
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(w, "%s %s %s", r.Method, r.Header.Get("Authorization"), body)
			})}
			got, err := send(t.Context(), clientFor(&clients, settingsFor(t, github.Kind, "https://hub.test")), tc.method, "https://hub.test/old", "text")
			if !strings.Contains(fmt.Sprint(string(got.body), err), tc.want) {
				t.Errorf("got %q, %v; want %q", got.body, err, tc.want)
			}
		})
	}
}

func TestAServerThatHangsHoldsUpOnlyThatRequest(t *testing.T) {
	settings := settingsFor(t, plane.Kind, "http://plane.test")
	synctest.Test(t, func(t *testing.T) {
		clients := tracker.Clients{Transport: inMemory(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hang" {
				<-r.Context().Done()
			}
		})}
		start := time.Now()
		expect := func(ctx context.Context, path string, want error, after time.Duration) {
			if _, err := send(ctx, clientFor(&clients, settings), http.MethodGet, settings.URL+path, ""); !errors.Is(err, want) || time.Since(start) != after {
				t.Errorf("%s: %v after %v, want %v after %v", path, err, time.Since(start), want, after)
			}
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		go expect(impatient, "/hang", context.DeadlineExceeded, time.Second)
		synctest.Wait()
		expect(t.Context(), "/", nil, 0)
		expect(t.Context(), "/hang", tracker.ErrNoAnswer, tracker.RequestTimeout)
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestAReplyWithNoEndIsAnError(t *testing.T) {
	clients := tracker.Clients{Transport: carrier(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(endless{})}, nil
	})}
	_, err := send(t.Context(), clientFor(&clients, settingsFor(t, gitea.Kind, "http://gitea.test")), http.MethodGet, "http://gitea.test/", "")
	if !strings.Contains(fmt.Sprint(err), "larger than 64 MiB") {
		t.Errorf("got %v", err)
	}
}
