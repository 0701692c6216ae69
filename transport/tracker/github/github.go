// Package github keeps a project's items in the issues of a GitHub repository.
package github

import (
	"net/http"

	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
)

// Tracker is one repository. Its calls are not written yet.
type Tracker struct{ tracker.Tracker }

// New returns the project's tracker, and makes no request.
func New(config.Project, *http.Client) *Tracker { return &Tracker{} }
