package github

import (
	"net/http"
	"regexp"
	"time"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Kind names GitHub in a config.
const Kind config.TrackerKind = "github"

const hostedAPI = "https://api.github.com"

// Driver is the driver for GitHub.
var Driver = tracker.Driver{
	TrackerProduct: config.TrackerProduct{Kind: Kind, Title: "GitHub", HostedAPI: hostedAPI, HostedPages: "https://github.com", IsForge: true},
	New:            func(project config.Project, client *http.Client) tracker.Tracker { return New(project, client) },
	NewForge:       NewForge,
	Authorize:      tracker.Bearer,
	Limits:         limits,
}

// limits returns the hourly limit and, for github.com, the secondary limits that GitHub sets there.
func limits(server string) tracker.Limits {
	l := tracker.Limits{Counts: tracker.FixedHour, TurnsAway: isRateLimited, FirstPause: time.Minute}
	if server == hostedAPI {
		l.PerMinute = 600        // It allows 900 points a minute, and 60 writes cost 300.
		l.WriteGap = time.Second // This also keeps writes within 80 a minute.
		l.PostsPerHour = 500
		l.OneAtATime = true
	}
	return l
}

var secondaryLimit = regexp.MustCompile(`(?i)rate.limit|abuse`)

func isRateLimited(status int, header http.Header, body []byte) bool {
	return status == http.StatusForbidden &&
		(header.Get("Retry-After") != "" || header.Get("X-RateLimit-Remaining") == "0" || secondaryLimit.Match(body))
}
