package main

import (
	"agentsctl/domain/agent"
	"agentsctl/domain/config"
	"agentsctl/transport/tracker/drivers"
)

func agentNames() (names []string) {
	for _, kind := range agent.DefaultKinds() {
		names = append(names, string(kind))
	}
	return names
}

func agentBinaries() (binaries []string) {
	for _, driver := range agent.Drivers() {
		if driver.Binary != "" {
			binaries = append(binaries, driver.Binary)
		}
	}
	return binaries
}

func agentsWithTiers() (titles []string) {
	for _, driver := range agent.Drivers() {
		if driver.HasTiers {
			titles = append(titles, driver.Title)
		}
	}
	return titles
}

// trackersThat names the products that have a trait.
func trackersThat(have func(config.TrackerProduct) bool, conjunction string) string {
	var titles []string
	for _, product := range drivers.Products() {
		if have(product) {
			titles = append(titles, product.Title)
		}
	}
	return config.InWords(titles, conjunction)
}

func areForges(p config.TrackerProduct) bool      { return p.IsForge }
func areHosted(p config.TrackerProduct) bool      { return p.HostedAPI != "" }
func haveWorkspaces(p config.TrackerProduct) bool { return p.HasWorkspaces }
func haveRepos(p config.TrackerProduct) bool      { return !p.HasWorkspaces }
