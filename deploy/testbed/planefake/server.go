// Package planefake is Plane's public API in memory, as community edition 1.3.1 behaves, oddities and all.
// Go methods stand in for what people do in its pages. Everything is safe for concurrent use.
//
// Unlike a real server, it writes activities at once, not from a background job.
package planefake

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// RealRateLimit is how many requests a new installation allows each key in a sliding minute.
const RealRateLimit = 60

const maxRequestBytes = 5 << 20

// Server is an installation with one workspace.
type Server struct {
	workspace string
	routes    *http.ServeMux

	mu       sync.Mutex
	users    []*User
	projects []*Project
	items    map[string]*Item
	keys     map[string]*key
	limit    int
	log      []Request
	skew     time.Duration
	stamped  time.Time
	overlap  *overlap
}

// Request is one that the server got.
type Request struct {
	At     time.Time
	Method string
	// URL is its path and query.
	URL    string
	Status int
}

type key struct {
	user     *User
	accepted []time.Time
}

// New returns a server with the real rate limit, and no users or projects.
func New(workspace string) *Server {
	s := &Server{workspace: workspace, items: map[string]*Item{}, keys: map[string]*key{}, limit: RealRateLimit}
	s.route()
	return s
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// SetRateLimit does what API_KEY_RATE_LIMIT does.
func (s *Server) SetRateLimit(perMinute int) {
	defer s.lock()()
	s.limit = perMinute
}

// Advance puts the server's clock further ahead of its clients'.
func (s *Server) Advance(by time.Duration) {
	defer s.lock()()
	s.skew += by
}

// Requests returns every one so far, by the clients' clock.
func (s *Server) Requests() []Request {
	defer s.lock()()
	return slices.Clone(s.log)
}

// now never returns the same time twice, even under a fake clock.
func (s *Server) now() time.Time {
	s.stamped = s.stamped.Add(time.Microsecond)
	if now := time.Now().Add(s.skew).Truncate(time.Microsecond); now.After(s.stamped) {
		s.stamped = now
	}
	return s.stamped
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestBytes+1))
	if err != nil {
		return
	}
	c := &call{Request: r, server: s, body: body, header: w.Header()}
	s.mu.Lock()
	entry := len(s.log)
	s.log = append(s.log, Request{At: time.Now(), Method: r.Method, URL: r.URL.RequestURI()})
	s.routes.ServeHTTP(c, r)
	s.log[entry].Status = c.status
	w.Header().Set("Date", s.now().UTC().Format(http.TimeFormat))
	s.mu.Unlock()
	w.WriteHeader(c.status)
	_, _ = w.Write(c.reply.Bytes())
}

// call is one request, and the reply that is sent once the lock is released.
type call struct {
	*http.Request
	server *Server
	body   []byte
	user   *User

	header http.Header
	status int
	reply  bytes.Buffer
}

func (c *call) Header() http.Header         { return c.header }
func (c *call) WriteHeader(status int)      { c.status = status }
func (c *call) Write(p []byte) (int, error) { return c.reply.Write(p) }

// admit checks a request's size, key and rate, and answers one that fails.
func (c *call) admit() bool {
	s, token := c.server, c.Request.Header.Get("X-API-Key")
	k := s.keys[token]
	switch {
	case len(c.body) > maxRequestBytes:
		c.send(http.StatusRequestEntityTooLarge, failure{Error: "REQUEST_BODY_TOO_LARGE", Detail: "The request body is too large."})
		return false
	case token == "":
		c.send(http.StatusUnauthorized, failure{Detail: "Authentication credentials were not provided."})
		return false
	case k == nil:
		c.send(http.StatusForbidden, failure{Detail: "Given API token is not valid"})
		return false
	}
	now := time.Now().Add(s.skew)
	for len(k.accepted) > 0 && now.Sub(k.accepted[0]) >= time.Minute {
		k.accepted = k.accepted[1:]
	}
	if over := len(k.accepted) - s.limit; over >= 0 {
		wait := time.Minute
		if s.limit > 0 {
			wait -= now.Sub(k.accepted[over])
		}
		c.header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		c.send(http.StatusTooManyRequests, failure{Code: 5900, Message: "RATE_LIMIT_EXCEEDED"})
		return false
	}
	k.accepted = append(k.accepted, now)
	c.user = k.user
	c.header.Set("X-RateLimit-Remaining", strconv.Itoa(s.limit-len(k.accepted)))
	c.header.Set("X-RateLimit-Reset", strconv.FormatInt(now.Unix()+60, 10))
	return true
}

// overlap is a meeting of writes between their reading and their saving.
type overlap struct {
	missing int
	met     chan struct{}
}

// Overlap makes the next n writes race: each reads what it needs, and none saves until all have.
// Comments with one key are then all created, and PATCHes of one item undo each other.
func (s *Server) Overlap(n int) {
	defer s.lock()()
	s.overlap = &overlap{missing: n, met: make(chan struct{})}
}

// meet is where a write lets others in.
func (c *call) meet() {
	s, meeting := c.server, c.server.overlap
	if meeting == nil {
		return
	}
	meeting.missing--
	if meeting.missing <= 0 {
		s.overlap = nil
		close(meeting.met)
	}
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-meeting.met:
	case <-c.Context().Done():
	}
}

func randomHex() string {
	var random [16]byte
	_, _ = rand.Read(random[:])
	return hex.EncodeToString(random[:])
}

func newID() string {
	h := randomHex()
	return fmt.Sprintf("%s-%s-4%s-a%s-%s", h[:8], h[8:12], h[13:16], h[17:20], h[20:])
}

// find returns the first that matches, or nil.
func find[T any](all []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i]
	}
	return nil
}

func hasNUL(texts ...string) bool { return strings.Contains(strings.Join(texts, ""), "\x00") }
