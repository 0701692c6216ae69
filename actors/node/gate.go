package node

import (
	"context"
	"sync"
	"time"

	"agentsctl/actors/service"
	"agentsctl/domain/fault"
)

var errStopping = fault.New(fault.Unavailable, "the controller is stopping")

// gate admits requests to the current term's service, and knows when there are none.
type gate struct {
	// wait is how long a request waits for a term to begin, and late what it is then told.
	wait time.Duration
	late error

	mu      sync.Mutex
	service *service.Service
	term    context.Context
	// changed is closed when the gate opens or is locked.
	changed  chan struct{}
	locked   bool
	inside   sync.WaitGroup
	visitors int
	lastSeen time.Time
}

func newGate(wait time.Duration, late error) *gate {
	return &gate{wait: wait, late: late, changed: make(chan struct{}), lastSeen: time.Now()}
}

// admit calls serve with a context that also ends with the term.
func (d *gate) admit(ctx context.Context, serve func(context.Context, service.Service) error) error {
	service, term, err := d.enter(ctx)
	if err != nil {
		return err
	}
	defer d.leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	if err = serve(ctx, *service); err != nil && term.Err() != nil {
		return errStopping
	}
	return err
}

func (d *gate) enter(ctx context.Context) (*service.Service, context.Context, error) {
	timeout := time.After(d.wait)
	for {
		d.mu.Lock()
		service, term, changed, locked := d.service, d.term, d.changed, d.locked
		if service != nil && !locked {
			d.visitors++
			d.inside.Add(1)
		}
		d.mu.Unlock()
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
			return nil, nil, d.late
		}
	}
}

func (d *gate) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.visitors--
	d.lastSeen = time.Now()
	d.inside.Done()
}

func (d *gate) announce() {
	close(d.changed)
	d.changed = make(chan struct{})
}

func (d *gate) open(term context.Context, s service.Service) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.service, d.term = &s, term
	d.announce()
}

// close returns once the term's last request is over.
func (d *gate) close() {
	d.mu.Lock()
	d.service = nil
	d.mu.Unlock()
	d.inside.Wait()
}

// lock turns every later request away.
func (d *gate) lock() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = true
	d.announce()
}

// touch counts as a request.
func (d *gate) touch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastSeen = time.Now()
}

// lockIfIdleFor decides and locks in one step, so that no request can start a plan
// between the two.
func (d *gate) lockIfIdleFor(idle time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = d.locked || d.visitors == 0 && time.Since(d.lastSeen) >= idle
	return d.locked
}
