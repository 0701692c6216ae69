package plane

import (
	"net/http"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Kind names Plane in a config.
const Kind config.TrackerKind = "plane"

// perMinute is Plane's limit unless its operator has changed it.
const perMinute = 60

// Driver is the driver for Plane.
var Driver = tracker.Driver{
	TrackerProduct: config.TrackerProduct{
		Kind: Kind, Title: "Plane", HostedAPI: "https://api.plane.so", HostedPages: "https://app.plane.so", HasWorkspaces: true,
		States: config.States{Todo: "Todo", InProgress: "In Progress", Review: "Review", Waiting: "Waiting"},
	},
	New:       func(project config.Project, client *http.Client) tracker.Tracker { return New(project, client) },
	Authorize: func(header http.Header, token string) { header.Set("X-API-Key", token) },
	Limits: func(string) tracker.Limits {
		return tracker.Limits{PerMinute: perMinute, Counts: tracker.SlidingMinute}
	},
}
