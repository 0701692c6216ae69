//go:build integration

package main

import (
	"testing"

	"agentsctl/deploy/testbed"
)

func TestPromtoolAcceptsTheRulesAndTheMetrics(t *testing.T) {
	b := newBed(t)
	promtool := testbed.Repository(".tools/prometheus/usr/bin/promtool") // From deploy/testbed/install.sh.
	exits(t, b.Spawn(promtool, "check", "rules", testbed.Repository("deploy/alerts.yaml")).Wait(), 0, "SUCCESS")
	exits(t, b.Spawn(promtool, "test", "rules", testbed.Repository("cmd/agentsctl/testdata/alerts_test.yaml")).Wait(), 0, "SUCCESS")

	monitor := b.Monitor()
	b.Server()
	monitor.UntilMetric(`agentsctl_terminal_down{terminal="local"}`, "0")
	_, page := monitor.Get("/metrics")
	exits(t, b.Spawn("sh", "-c", `"$0" check metrics < "$1"`, promtool, b.Write("metrics", page)).Wait(), 0)
}
