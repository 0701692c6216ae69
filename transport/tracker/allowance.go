package tracker

import (
	"context"
	"slices"
	"sync"
	"time"
)

// maxOvertaken is how many requests may go ahead of a purpose before it is overdue. It then has
// one turn out of order, and may use the room that is kept for writes, which are always overdue.
var maxOvertaken = [...]int{Polling: 5, Reading: 8, Writing: 0}

// allowance decides who goes next among the requests of one token. Its limits decide when.
type allowance struct {
	mu     sync.Mutex
	limits limits
	// waiting and overtaken are by Purpose.
	waiting   [Writing + 1][]*turn
	overtaken [Writing + 1]int
	alarm     *time.Timer
}

// turn is one request's.
type turn struct {
	purpose Purpose
	method  string
	granted chan struct{}
	// answered is zero while the request is under way, and if it failed.
	sent, answered time.Time
}

// state records a project's requests_per_minute.
func (a *allowance) state(project string, perMinute int) {
	a.change(func(time.Time) { a.limits.minute.state(project, perMinute) })
}

// take waits for a turn, which the caller must finish or give back.
func (a *allowance) take(ctx context.Context, method string) (*turn, error) {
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

// giveBack ends a turn in which nothing reached the server.
func (a *allowance) giveBack(t *turn) {
	a.change(func(time.Time) {
		if t.sent.IsZero() {
			a.leave(t)
		} else {
			a.limits.refund(t)
		}
	})
}

// finish ends a turn with its reply, or with the zero reply, and reports whether the rate limit turned it away.
func (a *allowance) finish(t *turn, got reply) (limited bool) {
	a.change(func(now time.Time) { limited = a.limits.learn(t, got, now) })
	return limited
}

// change makes a change, and then lets go whoever can.
func (a *allowance) change(apply func(now time.Time)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := time.Now()
	apply(now)
	if a.alarm != nil {
		a.alarm.Stop()
	}
	for !a.limits.busy() {
		t, at := a.next(now)
		if t == nil {
			return
		}
		if at.After(now) {
			a.alarm = time.AfterFunc(at.Sub(now), func() { a.change(func(time.Time) {}) })
			return
		}
		a.grant(t, now)
	}
}

// next returns the first in rank of those who can go now, or else the one who can go soonest.
func (a *allowance) next(now time.Time) (soonest *turn, at time.Time) {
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

func (a *allowance) overdue(purpose Purpose) bool {
	return a.overtaken[purpose] >= maxOvertaken[purpose]
}

func (a *allowance) grant(t *turn, now time.Time) {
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

func (a *allowance) leave(t *turn) {
	a.waiting[t.purpose] = slices.DeleteFunc(a.waiting[t.purpose], func(other *turn) bool { return other == t })
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
