package tracker

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// pollShare is the fraction of a rate limit that polls may use, however often they are made.
const pollShare = 0.4

// minuteLimit keeps requests within a number for any minute.
type minuteLimit struct {
	used  window
	polls pace
	// usual is the server's limit as far as we know without asking, or zero for none.
	usual int
	// stated has each project's requests_per_minute.
	stated map[string]int
	// proven is the most that the server has been seen to allow.
	proven int
	// shown is the server's limit minus what other clients had used, as worked out from a reply at shownAt.
	shown   int
	shownAt time.Time
}

func (m *minuteLimit) state(project string, perMinute int) {
	m.stated[project] = perMinute
	if perMinute == 0 {
		delete(m.stated, project)
	}
}

// limit returns the current limit, or zero if there is none. If until is set, the limit may rise at that time.
func (m *minuteLimit) limit(now time.Time) (perMinute int, until time.Time) {
	stated := 0
	for _, n := range m.stated {
		stated = min(n, cmp.Or(stated, n))
	}
	// What other clients used is forgotten after a minute. But if the server has shown a higher limit, that limit is kept.
	capacity := max(cmp.Or(stated, m.usual), m.shown)
	if expiry := m.shownAt.Add(time.Minute); expiry.After(now) {
		capacity, until = m.shown, expiry
	}
	if stated > 0 {
		return min(stated, capacity), until
	}
	return capacity - capacity/12, until // Use 55 of 60, in case another client uses the same key.
}

func (m *minuteLimit) opensFor(purpose Purpose, privileged bool, now time.Time) time.Time {
	limit, until := m.limit(now)
	if limit == 0 {
		return now
	}
	room := limit
	if !privileged {
		room -= limit / 5
	}
	at := m.used.under(room, now)
	if purpose == Polling {
		at = latest(at, m.polls.next(pollShare*float64(limit)/60, max(limit/4, 1), now))
	}
	if !until.IsZero() && until.Before(at) {
		return until
	}
	return at
}

func (m *minuteLimit) spend(t *turn, now time.Time) {
	if limit, _ := m.limit(now); limit > 0 {
		m.used.add(t, now)
		m.polls.spend(t)
	}
}

func (m *minuteLimit) refund(t *turn) {
	m.used.remove(t)
	m.polls.refund(t)
}

// learn works out our share of the limit from a reply: the requests that remain, plus those of ours that the server had already
// counted.
func (m *minuteLimit) learn(t *turn, got reply, now time.Time) {
	remaining, ok := got.number("X-RateLimit-Remaining")
	place := slices.Index(m.used.turns, t)
	if !ok || place < 0 {
		return
	}
	if slices.ContainsFunc(m.used.turns[place+1:], func(later *turn) bool { return !later.answered.IsZero() }) {
		return // A later request has already been answered, with a newer count.
	}
	// Requests that were under way together may have arrived in any order.
	likely := min(remaining, 1<<30) + 1
	certain := likely
	for _, earlier := range m.used.turns[:place] {
		if now.Sub(earlier.sent) < time.Minute {
			likely++
			if !earlier.answered.IsZero() && earlier.answered.Before(t.sent) {
				certain++
			}
		}
	}
	m.proven = max(m.proven, certain)
	m.shown, m.shownAt = min(likely, max(m.usual, m.proven)), now
}

// hourLimit follows a server's hourly count, which resets at a time that the server names.
type hourLimit struct {
	limit, remaining int
	reset            time.Time
	polls            pace
}

func (h *hourLimit) opensFor(purpose Purpose, privileged bool, now time.Time) time.Time {
	room := h.remaining
	if !privileged {
		room -= h.limit / 20
	}
	switch {
	case !h.reset.After(now):
		return now
	case room <= 0:
		return h.reset
	case purpose == Polling:
		if at := h.polls.next(pollShare*float64(room)/h.reset.Sub(now).Seconds(), max(room/25, 1), now); at.Before(h.reset) {
			return at
		}
		return h.reset
	}
	return now
}

func (h *hourLimit) spend(t *turn, now time.Time) {
	if h.reset.After(now) {
		h.remaining--
		h.polls.spend(t)
	}
}

func (h *hourLimit) refund(t *turn) {
	h.remaining++
	h.polls.refund(t)
}

func (h *hourLimit) learn(t *turn, got reply, now time.Time) {
	if got.status == http.StatusNotModified { // A 304 does not count against the limit.
		h.refund(t)
	}
	remaining, counted := got.number("X-RateLimit-Remaining")
	if reset, ok := got.reset(now); ok && counted && cmp.Or(got.header.Get("X-RateLimit-Resource"), "core") == "core" {
		h.remaining, h.reset = remaining, reset
		h.limit, _ = got.number("X-RateLimit-Limit")
	}
}

// window holds the turns that a server may still be counting, in the order that they were sent.
type window struct {
	span  time.Duration
	turns []*turn
}

// expiry returns when a turn leaves the window. It counts from the answer, since the server may have counted the request as
// late as that.
func (w *window) expiry(t *turn) time.Time { return latest(t.sent, t.answered).Add(w.span) }

func (w *window) add(t *turn, now time.Time) {
	for len(w.turns) > 0 && !w.expiry(w.turns[0]).After(now) {
		w.turns = w.turns[1:]
	}
	w.turns = append(w.turns, t)
}

func (w *window) remove(t *turn) {
	w.turns = slices.DeleteFunc(w.turns, func(other *turn) bool { return other == t })
}

// under returns when the window will hold fewer than limit turns.
func (w *window) under(limit int, now time.Time) time.Time {
	for _, t := range w.turns[:max(len(w.turns)-limit+1, 0)] {
		now = latest(now, w.expiry(t))
	}
	return now
}

// pace spreads polls evenly, after a burst that lets a listing of several pages through.
// It is a leaky bucket whose rate can change, as limits do with each reply.
type pace struct {
	level   float64
	drained time.Time
}

func (p *pace) next(perSecond float64, burst int, now time.Time) time.Time {
	p.level, p.drained = max(p.level-perSecond*now.Sub(p.drained).Seconds(), 0), now
	p.level = min(p.level, float64(burst)) // A level that built up under a higher limit would take too long to drain.
	wait := (p.level + 1 - float64(burst)) / perSecond
	return now.Add(time.Duration(max(wait, 0) * float64(time.Second)).Truncate(time.Millisecond))
}

func (p *pace) spend(t *turn) {
	if t.purpose == Polling {
		p.level++
	}
}

func (p *pace) refund(t *turn) {
	if t.purpose == Polling {
		p.level = max(p.level-1, 0)
	}
}
