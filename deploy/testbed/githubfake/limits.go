package githubfake

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

const hourlyLimit = 5000

// allowance is what one account may still ask.
type allowance struct {
	used  int
	reset time.Time
	// refusals are for its next requests, one each.
	refusals []SecondaryLimit
}

// SecondaryLimit is a refusal for asking too fast.
type SecondaryLimit struct {
	// Status is 403 or 429.
	Status int
	// RetryAfter is in whole seconds. With none, there is no such header.
	RetryAfter time.Duration
}

// Refuse answers an account's next requests with these, one each.
func (s *Server) Refuse(login string, with ...SecondaryLimit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.account(login).allowance
	a.refusals = append(a.refusals, with...)
}

// Ration leaves an account so many requests of its hourly limit, which is renewed after a time.
func (s *Server) Ration(login string, remaining int, renewal time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &s.account(login).allowance
	a.used, a.reset = hourlyLimit-remaining, s.now().Add(renewal)
}

func limited(serve handler) handler {
	return func(c *call) reply {
		a := &c.user.allowance
		if now := c.server.now(); !now.Before(a.reset) {
			a.used, a.reset = 0, now.Add(time.Hour)
		}
		defer a.report(c.header)
		switch {
		case len(a.refusals) > 0:
			refusal := a.refusals[0]
			a.refusals = a.refusals[1:]
			return refusal.reply(c.header)
		case a.used >= hourlyLimit:
			return failure(http.StatusForbidden, fmt.Sprintf("API rate limit exceeded for user ID %d.", c.user.id))
		}
		result := serve(c)
		if result.status != http.StatusNotModified {
			a.used++
		}
		return result
	}
}

func (a *allowance) report(header http.Header) {
	header.Set("X-RateLimit-Limit", strconv.Itoa(hourlyLimit))
	header.Set("X-RateLimit-Used", strconv.Itoa(a.used))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(hourlyLimit-a.used))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(a.reset.Unix(), 10))
	header.Set("X-RateLimit-Resource", "core")
}

func (l SecondaryLimit) reply(header http.Header) reply {
	if l.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(int(l.RetryAfter.Seconds())))
	}
	return answer(l.Status, problem{
		Message:       "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.",
		Documentation: documentation + "/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits",
		Status:        strconv.Itoa(l.Status),
	})
}
