package tracker

import (
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// maxPause bounds what a server can ask for, so that one wrong header does not stop a project for days.
const maxPause = time.Hour

// limits tracks when a server will accept the next request. Where a method returns a time in the past, that means now.
type limits struct {
	rules  Limits
	minute minuteLimit
	hour   hourLimit

	inFlight  int
	lastWrite time.Time
	posts     window

	pausedUntil time.Time
	// strikes counts the rate-limit pauses since a request was last accepted.
	strikes int
}

func newLimits(rules Limits) limits {
	return limits{
		rules: rules, posts: window{span: time.Hour},
		minute: minuteLimit{used: window{span: time.Minute}, usual: rules.PerMinute, stated: map[string]int{}},
	}
}

// busy reports whether a request has to end before another starts.
func (l *limits) busy() bool { return l.rules.OneAtATime && l.inFlight > 0 }

// opensFor returns when the quota allows a request with the given purpose. Only a privileged request may use the quota that is
// reserved for writes.
func (l *limits) opensFor(purpose Purpose, privileged bool, now time.Time) time.Time {
	return latest(l.pausedUntil, l.minute.opensFor(purpose, privileged, now), l.hour.opensFor(purpose, privileged, now))
}

// opensTo returns when the limits on writes allow a request with the given HTTP method.
func (l *limits) opensTo(method string, now time.Time) time.Time {
	switch {
	case !mutates(method):
		return now
	case method == http.MethodPost && l.rules.PostsPerHour > 0:
		return latest(l.lastWrite.Add(l.rules.WriteGap), l.posts.under(l.rules.PostsPerHour, now))
	}
	return l.lastWrite.Add(l.rules.WriteGap)
}

func (l *limits) spend(t *turn, now time.Time) {
	l.inFlight++
	l.minute.spend(t, now)
	l.hour.spend(t, now)
	if l.rules.PostsPerHour > 0 && t.method == http.MethodPost {
		l.posts.add(t, now)
	}
}

func (l *limits) refund(t *turn) {
	l.inFlight--
	l.minute.refund(t)
	l.hour.refund(t)
	l.posts.remove(t)
}

// learn updates the limits from a request's reply. It reports whether the server rejected the request because of its rate
// limit.
func (l *limits) learn(t *turn, got reply, now time.Time) (limited bool) {
	l.inFlight--
	if mutates(t.method) {
		l.lastWrite = now
	}
	if got.status == 0 {
		return false
	}
	t.answered = now
	switch l.rules.Counts {
	case SlidingMinute:
		l.minute.learn(t, got, now)
	case FixedHour:
		l.hour.learn(t, got, now)
	case Uncounted:
	}
	if !l.rateLimited(got) {
		l.strikes = 0
		return false
	}
	l.minute.refund(t)
	if !l.pausedUntil.After(now) { // Requests that were in flight together count as one strike.
		l.strikes++
	}
	l.pausedUntil = latest(l.pausedUntil, now.Add(min(max(l.pause(got, now), time.Second), maxPause)))
	return true
}

func (l *limits) rateLimited(got reply) bool {
	return got.status == http.StatusTooManyRequests || l.rules.TurnsAway != nil && l.rules.TurnsAway(got.status, got.header, got.body)
}

func (l *limits) pause(got reply, now time.Time) time.Duration {
	if seconds, ok := got.number("Retry-After"); ok {
		return time.Duration(min(seconds, int(maxPause/time.Second))) * time.Second
	}
	if at, err := http.ParseTime(got.header.Get("Retry-After")); err == nil {
		return got.until(at, now)
	}
	if reset, ok := got.reset(now); ok && got.exhausted() {
		return reset.Sub(now)
	}
	return cmp.Or(l.rules.FirstPause, 2*time.Second) << min(max(l.strikes-1, 0), 5)
}

func (got reply) number(header string) (int, bool) {
	n, err := strconv.Atoi(got.header.Get(header))
	return n, err == nil && n >= 0
}

func (got reply) exhausted() bool { return got.header.Get("X-RateLimit-Remaining") == "0" }

// reset returns the time in X-RateLimit-Reset, by our clock. It adds a second, because the header is rounded.
func (got reply) reset(now time.Time) (time.Time, bool) {
	epoch, ok := got.number("X-RateLimit-Reset")
	return now.Add(min(got.until(time.Unix(int64(epoch), 0), now), maxPause) + time.Second), ok
}

// until returns the time that is left until at, which is by the server's clock. That clock may differ from ours.
func (got reply) until(at, now time.Time) time.Duration {
	if date, err := http.ParseTime(got.header.Get("Date")); err == nil {
		now = date
	}
	return at.Sub(now)
}
