package plane

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxAge is how long a renamed state, or a member's removal, can go unnoticed.
const maxAge = 3 * time.Minute

// cache holds a value that is fetched by one caller at a time. The value is never changed, only replaced.
type cache[T any] struct {
	fetch func(context.Context) (T, error)

	mu     sync.Mutex
	latest *fetching[T]
	// current is the fetch that is under way, or nil. started counts the fetches that have begun.
	current *fetching[T]
	started int
	// absent holds the ids that a fetch did not find, such as a former member's, so that each such id causes only one extra
	// fetch.
	absent map[string]bool
}

type fetching[T any] struct {
	serial int
	began  time.Time
	done   chan struct{}
	value  T
	err    error
	// abandoned says that the fetching caller's context ended, so other callers should not share the error.
	abandoned bool
}

// get returns a value that is at most maxAge old, or up to twice that while another caller is fetching a new one.
func (c *cache[T]) get(ctx context.Context) (T, error) {
	return c.obtain(ctx, func(f *fetching[T]) bool {
		// A write should not wait for a fetch that a read started, because reads have the lowest priority.
		return time.Since(f.began) < maxAge || c.current != nil && time.Since(f.began) < 2*maxAge
	})
}

// fresh returns a value whose fetch began after the call did.
func (c *cache[T]) fresh(ctx context.Context) (T, error) {
	c.mu.Lock()
	before := c.started
	c.mu.Unlock()
	return c.obtain(ctx, func(f *fetching[T]) bool { return f.serial > before })
}

// covering returns a value that contains all of the ids, fetching again if any is missing. It may still lack ids that the
// server does not know.
func (c *cache[T]) covering(ctx context.Context, ids []string, has func(T, string) bool) (T, error) {
	c.mu.Lock()
	before := c.started
	c.mu.Unlock()
	value, err := c.get(ctx)
	if err != nil {
		return value, err
	}
	unexplained := func(value T) func(string) bool {
		return func(id string) bool { return id != "" && !has(value, id) && !c.absent[id] }
	}
	c.mu.Lock()
	lacking := slices.ContainsFunc(ids, unexplained(value))
	c.mu.Unlock()
	if !lacking {
		return value, nil
	}
	value, err = c.obtain(ctx, func(f *fetching[T]) bool { return f.serial > before || !slices.ContainsFunc(ids, unexplained(f.value)) })
	if err != nil {
		return value, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.absent == nil {
		c.absent = map[string]bool{}
	}
	for _, id := range ids {
		if !has(value, id) {
			c.absent[id] = true
		}
	}
	return value, nil
}

// obtain returns the latest value if willDo accepts it. Otherwise it fetches one, or waits for another caller's fetch and tries
// again. willDo is called with the lock held.
func (c *cache[T]) obtain(ctx context.Context, willDo func(*fetching[T]) bool) (none T, err error) {
	for {
		c.mu.Lock()
		if latest := c.latest; latest != nil && willDo(latest) {
			c.mu.Unlock()
			return latest.value, nil
		}
		if c.current == nil {
			c.started++
			f := &fetching[T]{serial: c.started, began: time.Now(), done: make(chan struct{})}
			c.current = f
			c.mu.Unlock()
			return c.run(ctx, f)
		}
		theirs := c.current
		c.mu.Unlock()
		select {
		case <-ctx.Done():
			return none, ctx.Err()
		case <-theirs.done:
		}
		if theirs.err != nil && !theirs.abandoned {
			return none, theirs.err
		}
	}
}

func (c *cache[T]) run(ctx context.Context, f *fetching[T]) (T, error) {
	f.value, f.err = c.fetch(ctx)
	f.abandoned = ctx.Err() != nil
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = nil
	if f.err == nil {
		c.latest = f
	}
	close(f.done)
	return f.value, f.err
}
