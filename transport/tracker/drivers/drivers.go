// Package drivers finds the adapter for a project's kind of tracker.
package drivers

import (
	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/gitea"
	"agentsctl/transport/tracker/github"
	"agentsctl/transport/tracker/plane"
)

// all has a driver for each of config.TrackerProducts.
var all = []tracker.Driver{
	plane.Driver,
	gitea.Driver,
	github.Driver,
}

// For returns a kind's driver. The parser admits no kind that lacks one, but a config
// that a later version stored may have such a kind, which is then taken for GitHub.
func For(kind config.TrackerKind) tracker.Driver {
	for _, driver := range all {
		if driver.Kind == kind {
			return driver
		}
	}
	return github.Driver
}

// Tracker returns the way to a project's tracker. It makes no request.
func Tracker(project config.Project, clients *tracker.Clients) tracker.Tracker {
	driver := For(project.Tracker.Kind)
	return driver.New(project, clients.For(driver, project.Tracker))
}

// Forge is Tracker for a project's pull requests; nil if it has none.
func Forge(project config.Project, clients *tracker.Clients) tracker.Forge {
	if project.PullRequest == nil {
		return nil
	}
	project = project.AtForge()
	driver := For(project.Tracker.Kind)
	return driver.NewForge(project, clients.For(driver, project.Tracker))
}
