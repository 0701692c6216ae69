package node

import (
	"context"
	"sync"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

// termWait is how long a request waits for a leadership term to begin.
const termWait = 10 * time.Second

var errStopping = fault.New(fault.Unavailable, "the controller is stopping")

// door admits requests to the current term's service, and knows when there are none.
type door struct {
	mu      sync.Mutex
	service api.Service
	term    context.Context
	// changed is closed when the door opens or is locked.
	changed  chan struct{}
	locked   bool
	inside   sync.WaitGroup
	visitors int
	lastSeen time.Time
}

func newDoor() *door { return &door{changed: make(chan struct{}), lastSeen: time.Now()} }

// admit is an api.Admit.
func (d *door) admit(ctx context.Context, serve func(context.Context, api.Service) error) error {
	service, term, err := d.enter(ctx)
	if err != nil {
		return err
	}
	defer d.leave()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	if err = serve(ctx, service); err != nil && term.Err() != nil {
		return errStopping
	}
	return err
}

func (d *door) enter(ctx context.Context) (api.Service, context.Context, error) {
	timeout := time.After(termWait)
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
			return nil, nil, fault.New(fault.Unavailable, "the controller cannot write its store; see its log, and check that its disk has room")
		}
	}
}

func (d *door) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.visitors--
	d.lastSeen = time.Now()
	d.inside.Done()
}

func (d *door) announce() {
	close(d.changed)
	d.changed = make(chan struct{})
}

func (d *door) open(term context.Context, service api.Service) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.service, d.term = service, term
	d.announce()
}

// close returns once the term's last request is over.
func (d *door) close() {
	d.mu.Lock()
	d.service = nil
	d.mu.Unlock()
	d.inside.Wait()
}

// lock turns every later request away.
func (d *door) lock() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = true
	d.announce()
}

// touch counts as a request.
func (d *door) touch() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastSeen = time.Now()
}

// lockIfIdleFor decides and locks in one step, so that no request can start a plan
// between the two.
func (d *door) lockIfIdleFor(idle time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.locked = d.locked || d.visitors == 0 && time.Since(d.lastSeen) >= idle
	return d.locked
}
