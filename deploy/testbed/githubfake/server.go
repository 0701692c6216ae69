// Package githubfake answers as GitHub Enterprise Server does about issues and pull requests,
// awkward habits included. It follows GitHub's documentation and its users' reports, and
// has not been compared with a running server. Its repositories are private.
package githubfake

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// Prefix is the path under which the API is served.
const Prefix = "/api/v3"

// Server is an http.Handler. It is safe for concurrent use.
type Server struct {
	mux *http.ServeMux

	mu           sync.Mutex
	ahead        time.Duration
	lastID       int64
	accounts     []*account
	repositories []*repository
	log          []Request
}

// Request is one that was answered. Login is empty if its token was bad.
type Request struct {
	At                 time.Time
	Login, Method, URI string
	Status             int
}

// New returns a server with no accounts and no repositories.
func New() *Server {
	s := &Server{mux: http.NewServeMux(), lastID: 1000}
	s.route()
	return s
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// AddAccount creates an account, and returns its token.
func (s *Server) AddAccount(login string) (token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &account{id: s.newID(), login: login, token: "ghp_" + rand.Text()}
	s.accounts = append(s.accounts, a)
	return a.token
}

// AddRepository creates one named owner/name, to which no one has access.
func (s *Server) AddRepository(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repositories = append(s.repositories, &repository{id: s.newID(), name: name, roles: map[*account]Role{}})
}

// Grant replaces an account's role in a repository.
func (s *Server) Grant(repo, login string, role Role) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repository(repo).roles[s.account(login)] = role
}

// Delete deletes an issue, which the REST API cannot do. Its paths then give 410.
func (s *Server) Delete(repo string, number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repository(repo).issues[number-1].deleted = true
}

// Transfer moves an issue to another repository, and returns its number there. Its old paths then redirect.
func (s *Server) Transfer(repo string, number int, to string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, target := s.repository(repo).issues[number-1], s.repository(to)
	target.issues = append(target.issues, i)
	i.repo, i.number, i.labels, i.updated = target, len(target.issues), nil, s.now()
	return i.number
}

// Advance puts the server's clock forward.
func (s *Server) Advance(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ahead += by
}

// Requests returns all so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// now is in whole seconds, as all of GitHub's times are.
func (s *Server) now() time.Time { return time.Now().Add(s.ahead).UTC().Truncate(time.Second) }

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

func (s *Server) account(login string) *account {
	return find(s.accounts, func(a *account) bool { return strings.EqualFold(a.login, login) })
}

func (s *Server) repository(name string) *repository {
	return find(s.repositories, func(r *repository) bool { return strings.EqualFold(r.name, name) })
}

// call is a request, and what is known of it so far.
type call struct {
	*http.Request
	server *Server
	body   []byte
	// header is the reply's.
	header http.Header
	user   *account
	repo   *repository
	issue  *issue
}

type handler func(*call) reply

type reply struct {
	status int
	body   []byte
}

func answer[Body any](status int, body Body) reply {
	content, err := json.Marshal(body)
	if err != nil {
		panic(err)
	}
	return reply{status, content}
}

func (s *Server) handle(pattern string, serve handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		result := s.serve(&call{Request: r, server: s, body: body, header: w.Header()}, serve)
		w.WriteHeader(result.status)
		_, _ = w.Write(result.body)
	})
}

func (s *Server) serve(c *call, serve handler) reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.header.Set("Date", s.now().Format(http.TimeFormat))
	c.header.Set("Content-Type", "application/json; charset=utf-8")
	_, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	result, login := failure(http.StatusUnauthorized, "Bad credentials"), ""
	c.user = find(s.accounts, func(a *account) bool { return a.token == token })
	if c.user != nil {
		result, login = limited(cached(serve))(c), c.user.login
	}
	s.log = append(s.log, Request{time.Now(), login, c.Method, c.URL.RequestURI(), result.status})
	return result
}

func cached(serve handler) handler {
	return func(c *call) reply {
		result := serve(c)
		if c.Method != http.MethodGet || result.status != http.StatusOK {
			return result
		}
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256(result.body))
		c.header.Set("ETag", "W/"+tag)
		if strings.Contains(c.Header.Get("If-None-Match"), tag) {
			c.header.Del("Link")
			return reply{status: http.StatusNotModified}
		}
		return result
	}
}

// site is the server's address as the client knows it.
func (c *call) site() string { return "http://" + c.Host }

func (c *call) can(role Role) bool { return c.repo.roles[c.user] >= role }
