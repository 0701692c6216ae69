package testbed

import (
	"io"
	"net/http"
	"sync/atomic"
)

// Nonsense is an answer from something that stands where a tracker should.
type Nonsense struct {
	Name              string
	status            int
	contentType, body string
	echoesHeaders     bool
}

// AllNonsense is what Proxy.Nonsense goes through.
var AllNonsense = []Nonsense{
	{"a sign-in page", http.StatusOK, "text/html", "<!doctype html><title>Sign in</title><h1>Sign in to this network</h1>", false},
	{"null", http.StatusOK, "application/json", "null", false},
	{"an empty object", http.StatusOK, "application/json", "{}", false},
	{"JSON that is cut off", http.StatusOK, "application/json", `[{"id":1,"number":1,"title":"Half of a`, false},
	{"404", http.StatusNotFound, "text/plain", "404 page not found\n", false},
	{"500", http.StatusInternalServerError, "application/json", `{"message":"Internal Server Error"}`, false},
	{"a 502 that echoes the headers", http.StatusBadGateway, "text/html", "<h1>Bad Gateway</h1><pre>", true},
}

func (n Nonsense) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", n.contentType)
	w.WriteHeader(n.status)
	_, _ = io.WriteString(w, n.body)
	if n.echoesHeaders {
		_ = r.Header.Write(w)
	}
}

// Nonsense answers with each of AllNonsense in turn: every request or, given any matches, those that fit one.
func (f *Proxy) Nonsense(only ...Match) {
	var answered atomic.Int64
	f.switchTo(proxyMode{only: only, serve: func(w http.ResponseWriter, r *http.Request) {
		AllNonsense[int(answered.Add(1)-1)%len(AllNonsense)].serve(w, r)
	}})
}

// Answer is Nonsense of one kind.
func (f *Proxy) Answer(with Nonsense, only ...Match) {
	f.switchTo(proxyMode{only: only, serve: with.serve})
}
