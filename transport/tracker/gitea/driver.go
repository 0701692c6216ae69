package gitea

import (
	"net/http"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Kind names Gitea in a config.
const Kind config.TrackerKind = "gitea"

// Driver is the driver for Gitea, which has no rate limit of its own.
var Driver = tracker.Driver{
	TrackerProduct: config.TrackerProduct{Kind: Kind, Title: "Gitea", IsForge: true},
	New:            func(project config.Project, client *http.Client) tracker.Tracker { return New(project, client) },
	NewForge:       NewForge,
	Authorize:      tracker.Bearer,
	Limits:         func(string) tracker.Limits { return tracker.Limits{} },
}
