package testbed

import (
	"net/http"
	"sync"
	"time"
)

// proxyFault befalls the next request that matches, and no other.
type proxyFault struct {
	match Match
	serve http.HandlerFunc
}

func (f *Proxy) arm(match Match, serve http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.faults = append(f.faults, proxyFault{match, serve})
}

// LoseReply carries out the next request that matches, and then drops its connection.
func (f *Proxy) LoseReply(match Match) {
	f.arm(match, func(_ http.ResponseWriter, r *http.Request) {
		f.carryOut(r)
		dropConnection()
	})
}

// HoldRequest keeps the next request that matches from the tracker. Once it is
// released it is carried out, even if its client has gone.
func (f *Proxy) HoldRequest(match Match) *Held {
	held := f.newHeld()
	f.arm(match, func(w http.ResponseWriter, r *http.Request) {
		defer close(held.finished)
		held.wait()
		deliver(w, f.carryOut(r))
	})
	return held
}

// HoldReply carries out the next request that matches, and keeps the reply from its client.
func (f *Proxy) HoldReply(match Match) *Held {
	held := f.newHeld()
	f.arm(match, func(w http.ResponseWriter, r *http.Request) {
		defer close(held.finished)
		reply := f.carryOut(r)
		held.wait()
		deliver(w, reply)
	})
	return held
}

// Held is a request or a reply that a Proxy holds, or is about to.
type Held struct {
	proxy                       *Proxy
	reached, released, finished chan struct{}
	release                     sync.Once
}

func (f *Proxy) newHeld() *Held {
	return &Held{proxy: f, reached: make(chan struct{}), released: make(chan struct{}), finished: make(chan struct{})}
}

func (h *Held) wait() {
	close(h.reached)
	select {
	case <-h.released:
	case <-h.proxy.testing.Done():
		dropConnection()
	}
}

// Reached waits until it is held.
func (h *Held) Reached() {
	h.proxy.bed.t.Helper()
	h.until("a request is held", h.reached)
}

// Release lets it go on, and waits until the tracker has answered it.
func (h *Held) Release() {
	h.proxy.bed.t.Helper()
	h.release.Do(func() { close(h.released) })
	h.until("the held request is carried out", h.finished)
}

func (h *Held) until(what string, happened <-chan struct{}) {
	h.proxy.bed.t.Helper()
	select {
	case <-happened:
	case <-time.After(patience):
		h.proxy.bed.t.Fatalf("gave up waiting until %s", what)
	}
}
