// Package plane is the tracker adapter for Plane.
package plane

import (
	"net/http"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Tracker is one project of a Plane workspace. Its calls are not written yet.
type Tracker struct {
	tracker.Tracker
	project config.Project
	client  *http.Client
}

// New makes no request.
func New(project config.Project, client *http.Client) *Tracker {
	return &Tracker{project: project, client: client}
}
