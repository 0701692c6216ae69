package tracker

import (
	"net/http"
	"time"

	"agentsctl/domain/config"
)

// Driver holds everything that is specific to one kind of tracker.
type Driver struct {
	config.TrackerProduct
	// New returns a project's Tracker, and makes no request. The client that it is given adds the token, and keeps within the
	// limits.
	New func(config.Project, *http.Client) Tracker
	// NewForge is like New, for the project that Project.AtForge returns. It is nil unless the product IsForge.
	NewForge func(config.Project, *http.Client) Forge
	// Authorize puts the token in a request's header.
	Authorize func(header http.Header, token string)
	// Limits returns the rate limits of a server, given its address in lower case.
	Limits func(server string) Limits
}

// Bearer is the usual way to Authorize.
func Bearer(header http.Header, token string) { header.Set("Authorization", "Bearer "+token) }

// Limits describes the rate limits that a server sets for one token. With the zero value, requests wait only after a reply with
// the status 429, or for a project's requests_per_minute.
type Limits struct {
	// PerMinute is the limit as far as we know without asking.
	PerMinute int
	// Counts says what the header X-RateLimit-Remaining counts.
	Counts Count
	// OneAtATime says that a request has to end before another starts.
	OneAtATime bool
	// WriteGap is the least time between the end of one write and the start of the next.
	WriteGap     time.Duration
	PostsPerHour int
	// TurnsAway recognises rate-limit rejections that have a status other than 429.
	TurnsAway func(status int, header http.Header, body []byte) bool
	// FirstPause is the wait after a rate-limit rejection that names no time to retry. It doubles with each further rejection.
	// The default is two seconds.
	FirstPause time.Duration
}

// Count is a way in which a server counts requests.
type Count int

const (
	// Uncounted is for a server that sends no count.
	Uncounted Count = iota
	// SlidingMinute counts the requests of the last 60 seconds.
	SlidingMinute
	// FixedHour starts afresh at the time in X-RateLimit-Reset.
	FixedHour
)
