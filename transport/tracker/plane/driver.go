package plane

import (
	"net/http"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// perMinute is Plane's limit unless its operator has changed it.
const perMinute = 60

// Driver is the driver for Plane.
var Driver = tracker.Driver{
	Kind:      config.Plane,
	New:       func(project config.Project, client *http.Client) tracker.Tracker { return New(project, client) },
	Authorize: func(header http.Header, token string) { header.Set("X-API-Key", token) },
	Limits: func(string) tracker.Limits {
		return tracker.Limits{PerMinute: perMinute, Counts: tracker.SlidingMinute}
	},
}
