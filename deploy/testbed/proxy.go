package testbed

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Proxy is a way to a Tracker that can be broken. It starts by passing every request.
type Proxy struct {
	bed    *Bed
	server *httptest.Server
	proxy  *httputil.ReverseProxy
	// testing is done when the test is.
	testing context.Context

	mu     sync.Mutex
	mode   proxyMode
	faults []proxyFault
	log    []ProxyRequest
}

// proxyMode is what becomes of the requests that match, until it is replaced.
type proxyMode struct {
	only []Match
	// serve is nil for passing them on.
	serve http.HandlerFunc
	// replace ends the wait of those that hang.
	replace func()
}

// ProxyRequest is one that came to a Proxy, whatever became of it.
type ProxyRequest struct {
	At           time.Time
	Method, Path string
}

// Match picks out requests. It must not read the body.
type Match func(*http.Request) bool

// AnyWrite matches a request that may change something.
func AnyWrite(r *http.Request) bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// PostsComment matches a request for a new comment.
func PostsComment(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/comments")
}

// OpensPull matches a request for a new pull request.
func OpensPull(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pulls")
}

// Proxy starts a reverse proxy before a tracker. Give its URL to the tracker's Setting.
func (b *Bed) Proxy(t Tracker) *Proxy {
	b.t.Helper()
	target, err := url.Parse(t.URL())
	b.check(err)
	testing, end := context.WithCancel(context.Background())
	transport := &http.Transport{}
	f := &Proxy{bed: b, testing: testing}
	f.proxy = &httputil.ReverseProxy{
		Transport: transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host
		},
		// Gitea makes links from its own address, whatever the Host.
		ModifyResponse: func(reply *http.Response) error {
			for _, name := range []string{"Link", "Location"} {
				for i, value := range reply.Header[name] {
					reply.Header[name][i] = strings.ReplaceAll(value, t.URL()+"/", f.URL()+"/")
				}
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { dropConnection() },
	}
	f.server = httptest.NewServer(http.HandlerFunc(f.serve))
	b.t.Cleanup(func() {
		end()
		f.server.Close()
		transport.CloseIdleConnections()
	})
	return f
}

// URL is the address to use in place of the tracker's.
func (f *Proxy) URL() string { return f.server.URL }

// Requests returns all so far, oldest first.
func (f *Proxy) Requests() []ProxyRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.log)
}

// Pass ends Down, Hang, Nonsense or Answer.
func (f *Proxy) Pass() { f.switchTo(proxyMode{}) }

// Down drops the connection of each request or, given any matches, of those that fit one.
func (f *Proxy) Down(only ...Match) {
	f.switchTo(proxyMode{only: only, serve: func(http.ResponseWriter, *http.Request) { dropConnection() }})
}

// Hang keeps such requests waiting. At the next switch, those whose clients are still there go on.
func (f *Proxy) Hang(only ...Match) {
	replaced := make(chan struct{})
	f.switchTo(proxyMode{only: only, replace: func() { close(replaced) }, serve: func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-replaced:
			f.dispatch(w, r)
		case <-r.Context().Done():
			dropConnection()
		case <-f.testing.Done():
			dropConnection()
		}
	}})
}

func (f *Proxy) switchTo(mode proxyMode) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mode.replace != nil {
		f.mode.replace()
	}
	f.mode = mode
}

func (f *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	f.log = append(f.log, ProxyRequest{time.Now(), r.Method, r.URL.Path})
	f.mu.Unlock()
	// Read now, so that the request outlives its client, and the server notices that leaving.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		dropConnection()
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.dispatch(w, r)
}

func (f *Proxy) dispatch(w http.ResponseWriter, r *http.Request) { f.handlerFor(r)(w, r) }

// handlerFor spends a fault only on a request that the mode lets through.
func (f *Proxy) handlerFor(r *http.Request) http.HandlerFunc {
	f.mu.Lock()
	defer f.mu.Unlock()
	fits := func(match Match) bool { return match(r) }
	if f.mode.serve != nil && (len(f.mode.only) == 0 || slices.ContainsFunc(f.mode.only, fits)) {
		return f.mode.serve
	}
	for i, fault := range f.faults {
		if fault.match(r) {
			f.faults = slices.Delete(f.faults, i, i+1)
			return fault.serve
		}
	}
	return func(w http.ResponseWriter, r *http.Request) { deliver(w, f.carryOut(r)) }
}

// carryOut has the tracker answer a request, even if its client has gone.
func (f *Proxy) carryOut(r *http.Request) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	f.proxy.ServeHTTP(reply, r.WithContext(f.testing))
	return reply
}

func deliver(w http.ResponseWriter, reply *httptest.ResponseRecorder) {
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}

func dropConnection() { panic(http.ErrAbortHandler) }
