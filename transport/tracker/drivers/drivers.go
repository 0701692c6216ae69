// Package drivers finds the adapter for a project's kind of tracker.
package drivers

import (
	"agentsctl/domain/config"
	"agentsctl/transport/tracker"
	"agentsctl/transport/tracker/gitea"
	"agentsctl/transport/tracker/github"
	"agentsctl/transport/tracker/plane"
)

// all is in the order in which messages and the schema list them.
var all = []tracker.Driver{
	plane.Driver,
	gitea.Driver,
	github.Driver,
}

// Products returns the kinds of tracker that a config can name.
func Products() (products config.TrackerProducts) {
	for _, driver := range all {
		products = append(products, driver.TrackerProduct)
	}
	return products
}

// For returns the driver for a kind of tracker. The config parser accepts only kinds that have a driver. But a config that a
// later version stored may have an unknown kind, which gets GitHub's driver.
func For(kind config.TrackerKind) tracker.Driver {
	for _, driver := range all {
		if driver.Kind == kind {
			return driver
		}
	}
	return github.Driver
}

// Tracker returns the client of a project's tracker. It makes no request.
func Tracker(project config.Project, clients *tracker.Clients) tracker.Tracker {
	driver := For(project.Tracker.Kind)
	return driver.New(project, clients.For(driver, project.Tracker))
}

// Forge returns the client for a project's pull requests, or nil if the project uses none.
func Forge(project config.Project, clients *tracker.Clients) tracker.Forge {
	if project.PullRequest == nil {
		return nil
	}
	project = project.AtForge()
	driver := For(project.Tracker.Kind)
	return driver.NewForge(project, clients.For(driver, project.Tracker))
}
