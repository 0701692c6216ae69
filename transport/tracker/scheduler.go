package tracker

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxOvertaken is, for each purpose, how many requests of a higher priority may go first before the purpose is overdue. An
// overdue purpose gets one request ahead of the others, and may use the quota that is reserved for writes. Writes are always
// overdue.
var maxOvertaken = [...]int{Polling: 5, Reading: 8, Writing: 0}

// scheduler queues the requests that share one token. It decides which request goes next, and its limits decide when.
type scheduler struct {
	mu     sync.Mutex
	limits limits
	// waiting and overtaken are indexed by Purpose.
	waiting   [Writing + 1][]*turn
	overtaken [Writing + 1]int
	timer     *time.Timer
}

// turn is one request's place in the queue and, once granted, its permission to be sent.
type turn struct {
	purpose Purpose
	method  string
	granted chan struct{}
	// answered is zero while the request is under way, and if it failed.
	sent, answered time.Time
}

// state records a project's requests_per_minute.
func (a *scheduler) state(project string, perMinute int) {
	a.change(func(time.Time) { a.limits.minute.state(project, perMinute) })
}

// take waits for a turn, which the caller must finish or give back.
func (a *scheduler) take(ctx context.Context, method string) (*turn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := &turn{purpose: purposeOf(ctx), method: method, granted: make(chan struct{})}
	a.change(func(time.Time) { a.waiting[t.purpose] = append(a.waiting[t.purpose], t) })
	select {
	case <-t.granted:
		return t, nil
	case <-ctx.Done():
		a.giveBack(t)
		return nil, ctx.Err()
	}
}

// giveBack cancels a turn whose request never reached the server, and refunds any quota that it used.
func (a *scheduler) giveBack(t *turn) {
	a.change(func(time.Time) {
		if t.sent.IsZero() {
			a.leave(t)
		} else {
			a.limits.refund(t)
		}
	})
}

// finish ends a turn with its reply, which is zero if none came. It reports whether the server rejected the request because of
// its rate limit.
func (a *scheduler) finish(t *turn, got reply) (limited bool) {
	a.change(func(now time.Time) { limited = a.limits.learn(t, got, now) })
	return limited
}

// change calls apply under the lock. It then grants every turn that the limits allow, and sets a timer for the next one.
func (a *scheduler) change(apply func(now time.Time)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	apply(now)
	if a.timer != nil {
		a.timer.Stop()
	}
	for !a.limits.busy() {
		t, at := a.next(now)
		if t == nil {
			return
		}
		if at.After(now) {
			a.timer = time.AfterFunc(at.Sub(now), func() { a.change(func(time.Time) {}) })
			return
		}
		a.grant(t, now)
	}
}

// next returns the request with the highest priority among those that can be sent now. If none can, it returns the request that
// can be sent soonest, and that time.
func (a *scheduler) next(now time.Time) (soonest *turn, at time.Time) {
	ranks := []Purpose{Writing, Polling, Reading}
	for _, purpose := range []Purpose{Reading, Polling} {
		if a.overdue(purpose) {
			ranks = slices.Insert(ranks, 0, purpose)
		}
	}
	for _, purpose := range ranks {
		if len(a.waiting[purpose]) == 0 {
			continue
		}
		opens := a.limits.opensFor(purpose, a.overdue(purpose), now)
		for _, t := range a.waiting[purpose] {
			ready := latest(opens, a.limits.opensTo(t.method, now))
			if !ready.After(now) {
				return t, now
			}
			if soonest == nil || ready.Before(at) {
				soonest, at = t, ready
			}
		}
	}
	return soonest, at
}

func (a *scheduler) overdue(purpose Purpose) bool {
	return a.overtaken[purpose] >= maxOvertaken[purpose]
}

func (a *scheduler) grant(t *turn, now time.Time) {
	a.leave(t)
	a.overtaken[t.purpose] = 0
	for lower := range t.purpose {
		if len(a.waiting[lower]) > 0 {
			a.overtaken[lower]++
		}
	}
	t.sent = now
	a.limits.spend(t, now)
	close(t.granted)
}

func (a *scheduler) leave(t *turn) {
	a.waiting[t.purpose] = slices.DeleteFunc(a.waiting[t.purpose], func(other *turn) bool { return other == t })
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
