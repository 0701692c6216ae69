package main

import (
	"agentsctl/domain/agent"
)

func agentNames() (names []string) {
	for _, kind := range agent.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

func agentBinaries() (binaries []string) {
	for _, driver := range agent.Drivers() {
		binaries = append(binaries, driver.Binary)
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
