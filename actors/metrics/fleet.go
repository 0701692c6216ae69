package metrics

import (
	"cmp"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/prometheus/client_golang/prometheus"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
)

// fleet is what a leader saw at one tick.
type fleet struct {
	api.Status
	unmirrored, notices int
}

// Tick replaces the fleet's figures with those of the current tick.
func (m *Metrics) Tick(records store.Store, status api.Status) error {
	seen := &fleet{Status: status}
	err := records.View(func(tx *cluster.Tx) error {
		for range store.Unmirrored.Scan(tx, "") {
			seen.unmirrored++
		}
		for range cluster.Table[json.RawMessage](store.Notices).Scan(tx, "") {
			seen.notices++
		}
		return nil
	})
	if err == nil {
		m.fleet.Store(seen)
	}
	return err
}

// fleetGauge has a series for each call of emit.
type fleetGauge struct {
	*prometheus.Desc
	read func(f *fleet, emit emitter)
}

type emitter func(value float64, labels ...string)

// fleetCollector makes its series afresh at each scrape, so a terminal or a project that has left the config leaves no series
// behind.
type fleetCollector struct {
	last   func() *fleet
	gauges []fleetGauge
}

func newFleetCollector(last func() *fleet) *fleetCollector {
	c := &fleetCollector{last: last}
	c.total("runs_inflight", "Runs that are in flight.", func(f *fleet) int { return len(f.Inflight) })
	c.total("runs_launching", "Runs whose launch is not yet confirmed.", func(f *fleet) int { return len(f.Launching) })
	c.total("plans_waiting", "Plans that wait, as for a slot or a terminal.", func(f *fleet) int { return len(f.Waiting) })
	c.total("terminals_down", "Terminals that are needed and cannot be reached.", func(f *fleet) int { return len(f.Down) })
	c.total("status_errors", "Errors that `status` shows.", func(f *fleet) int { return len(f.Errors) })
	c.total("checkpoints_unmirrored", "Checkpoints that have yet to reach their mirror.", func(f *fleet) int { return f.unmirrored })
	c.total("notices_waiting", "Notices that some receiver has yet to take.", func(f *fleet) int { return f.notices })
	c.add("status_timestamp_seconds", "When the last tick was.", nil, func(f *fleet, emit emitter) {
		if !f.At.IsZero() {
			emit(float64(f.At.Unix()))
		}
	})
	c.add("agents_paused", "Pairs of an agent and a terminal that are paused, by class.", []string{"class"}, func(f *fleet, emit emitter) {
		paused := map[run.Class]float64{run.Auth: 0, run.UsageLimit: 0}
		for _, hold := range f.PausedAgents {
			paused[hold.Class]++
		}
		for class, count := range paused {
			emit(count, string(class))
		}
	})

	c.byTerminal("terminal_down", "Whether the terminal is needed and cannot be reached.", func(f *fleet, t api.Terminal) float64 { return oneIf(slices.Contains(f.Down, t.Name)) })
	c.byTerminal("terminal_up", "Whether the terminal is connected and takes work.", func(_ *fleet, t api.Terminal) float64 { return oneIf(t.State == string(system.Up)) })
	c.byTerminal("terminal_slots", "The terminal's concurrency.", func(_ *fleet, t api.Terminal) float64 { return float64(t.Concurrency) })
	c.byTerminal("terminal_slots_used", "Runs that hold a slot on the terminal.", func(_ *fleet, t api.Terminal) float64 { return float64(t.Running) })

	c.byProject("outbox_depth", "Comments and moves that the project's tracker has yet to take.", func(p api.Project) float64 { return float64(p.Outbox) })
	c.byProject("items_queued", "Issues that want only their turn.", func(p api.Project) float64 { return float64(p.Queued) })
	c.byProject("tracker_down", "Whether the project's last poll failed.", func(p api.Project) float64 { return oneIf(p.State == string(system.Down)) })
	return c
}

func (c *fleetCollector) add(name, help string, labels []string, read func(*fleet, emitter)) {
	c.gauges = append(c.gauges, fleetGauge{prometheus.NewDesc(name, help+" From the leader's last tick.", labels, nil), read})
}

func (c *fleetCollector) total(name, help string, count func(*fleet) int) {
	c.add(name, help, nil, func(f *fleet, emit emitter) { emit(float64(count(f))) })
}

func (c *fleetCollector) byTerminal(name, help string, value func(*fleet, api.Terminal) float64) {
	c.add(name, help, []string{"terminal"}, func(f *fleet, emit emitter) {
		for _, t := range f.Terminals {
			emit(value(f, t), t.Name)
		}
	})
}

func (c *fleetCollector) byProject(name, help string, value func(api.Project) float64) {
	c.add(name, help, []string{"project"}, func(f *fleet, emit emitter) {
		for _, p := range f.Projects {
			emit(value(p), p.Name)
		}
	})
}

func (c *fleetCollector) Describe(out chan<- *prometheus.Desc) {
	for _, g := range c.gauges {
		out <- g.Desc
	}
}

func (c *fleetCollector) Collect(out chan<- prometheus.Metric) {
	seen := cmp.Or(c.last(), &fleet{})
	for _, g := range c.gauges {
		g.read(seen, func(value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(g.Desc, prometheus.GaugeValue, value, labels...)
		})
	}
}
