package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

const (
	cookieName = "agentsctl"
	policy     = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"
)

// guard admits only a browser that has opened a link which the command printed.
type guard struct {
	// prefix is a random start of every path, and the cookie is limited to it. Browsers send a cookie to all ports of a host.
	// Only a path that nobody can guess keeps the cookie from another server on this machine, such as an agent's.
	prefix, session string
	invite          func(token string)

	mu    sync.Mutex
	token string
}

func newGuard(invite func(token string)) *guard {
	g := &guard{prefix: "/" + strings.ToLower(rand.Text()), session: rand.Text(), invite: invite, token: rand.Text()}
	invite(g.token)
	return g
}

func (g *guard) protect(inner http.Handler) http.Handler {
	inner = http.StripPrefix(g.prefix, inner)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		origin := r.Header.Get("Origin")
		switch {
		case !IsLoopback((&url.URL{Host: r.Host}).Hostname()): // This stops DNS rebinding: a name that someone has pointed at this machine.
			http.Error(w, "The dashboard answers only as localhost. Open the link that `agentsctl ui` printed.", http.StatusForbidden)
		case origin != "http://"+r.Host && (origin != "" || r.Method != http.MethodGet):
			http.Error(w, "The dashboard takes requests only from its own pages.", http.StatusForbidden)
		case r.URL.Path == "/" && g.redeem(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.session, Path: g.prefix, HttpOnly: true, SameSite: http.SameSiteLaxMode})
			http.Redirect(w, r, g.prefix+"/", http.StatusSeeOther)
		case !g.knows(r):
			http.Error(w, "Each link works once. Open the latest that `agentsctl ui` printed.", http.StatusUnauthorized)
		default:
			inner.ServeHTTP(w, r)
		}
	})
}

func (g *guard) redeem(token string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !same(token, g.token) {
		return false
	}
	g.token = rand.Text()
	g.invite(g.token)
	return true
}

func (g *guard) knows(r *http.Request) bool {
	cookie, err := r.Cookie(cookieName)
	return err == nil && same(cookie.Value, g.session)
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// IsLoopback reports whether a host is this machine, with no look-up.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
