package node

import (
	"context"
	"sync"
	"time"

	"agentsctl/actors/service"
	"agentsctl/domain/fault"
)

var errStopping = fault.New(fault.Unavailable, "the controller is stopping")

// gate admits requests to the current term's service, and tracks whether any are in progress.
type gate struct {
	// wait is how long a request waits for a term to begin, and late is the error that it gets if none does.
	wait time.Duration
	late error

	mu      sync.Mutex
	service *service.Service
	term    context.Context
	// changed is closed when the gate opens or is locked.
	changed  chan struct{}
	locked   bool
	inside   sync.WaitGroup
	requests int
	lastSeen time.Time
}

func newGate(wait time.Duration, late error) *gate {
	return &gate{wait: wait, late: late, changed: make(chan struct{}), lastSeen: time.Now()}
}

// admit calls serve with a context that also ends with the term.
func (g *gate) admit(ctx context.Context, serve func(context.Context, service.Service) error) error {
	service, term, err := g.enter(ctx)
	if err != nil {
		return err
	}
	defer g.leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	if err = serve(ctx, *service); err != nil && term.Err() != nil {
		return errStopping
	}
	return err
}

func (g *gate) enter(ctx context.Context) (*service.Service, context.Context, error) {
	timeout := time.After(g.wait)
	for {
		g.mu.Lock()
		service, term, changed, locked := g.service, g.term, g.changed, g.locked
		if service != nil && !locked {
			g.requests++
			g.inside.Add(1)
		}
		g.mu.Unlock()
		if locked {
			return nil, nil, errStopping
		}
		if service != nil {
			return service, term, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		case <-timeout:
			return nil, nil, g.late
		}
	}
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.requests--
	g.lastSeen = time.Now()
	g.inside.Done()
}

func (g *gate) announce() {
	close(g.changed)
	g.changed = make(chan struct{})
}

func (g *gate) open(term context.Context, s service.Service) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.service, g.term = &s, term
	g.announce()
}

// close returns once the term's last request is over.
func (g *gate) close() {
	g.mu.Lock()
	g.service = nil
	g.mu.Unlock()
	g.inside.Wait()
}

// lock turns every later request away.
func (g *gate) lock() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.locked = true
	g.announce()
}

// touch resets the idle time, as a request would.
func (g *gate) touch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastSeen = time.Now()
}

// lockIfIdleFor decides and locks in one step, so that no request can start a plan
// between the two.
func (g *gate) lockIfIdleFor(idle time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.locked = g.locked || g.requests == 0 && time.Since(g.lastSeen) >= idle
	return g.locked
}
