// Package metrics keeps a controller's figures for Prometheus. They are served without a
// credential, so no label comes from a plan or an issue: only from the config, or a fixed set.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"agentsctl/cluster"
)

// Metrics lasts as long as its process. A scrape reads no record, and asks no other machine.
type Metrics struct {
	http.Handler
	own         promauto.Factory
	leaderships prometheus.Counter
	commits     commits
	// fleet is nil unless the node leads.
	fleet atomic.Pointer[fleet]
}

// New returns the figures of the node that standing describes.
func New(standing func() cluster.Standing) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prefixed := prometheus.WrapRegistererWithPrefix("agentsctl_", registry)
	m := &Metrics{Handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), own: promauto.With(prefixed)}
	m.leaderships = m.own.NewCounter(prometheus.CounterOpts{Name: "leaderships_total", Help: "The terms in which this process has led."})
	m.commits = newCommits(m.own)
	prefixed.MustRegister(newFleetCollector(m.fleet.Load))

	m.gauge("is_leader", "Whether this node leads.", func() float64 { return oneIf(standing().Leads) })
	m.gauge("has_leader", "Whether this node knows a leader.", func() float64 { return oneIf(standing().Leader != "") })
	m.gauge("raft_term", "This node's term. It rises with each election.", func() float64 { return float64(standing().Term) })
	m.gauge("raft_applied_index", "The last log entry that this node has applied.", func() float64 { return float64(standing().Applied) })
	m.gauge("raft_commit_index", "The last log entry that this node knows to be committed.", func() float64 { return float64(standing().Commit) })
	m.gauge("raft_is_voter", "Whether this node has a vote.", func() float64 { return oneIf(standing().Voter) })
	m.gauge("raft_members", "The cluster's nodes, as this one knows them.", func() float64 { return float64(standing().Members) })
	return m
}

// ShowCertificate adds a gauge for when a member's certificate expires. A renewal changes the value.
func (m *Metrics) ShowCertificate(expires func() time.Time) {
	m.gauge("certificate_expiry_timestamp_seconds", "When this node's certificate ends.", func() float64 { return float64(expires().Unix()) })
}

// Lead counts a term and its commits. Call it before any other use of leader, and call end when the term is over.
func (m *Metrics) Lead(leader *cluster.Leader) (end func()) {
	m.leaderships.Inc()
	leader.Committed = m.commits.count
	return func() { m.fleet.Store(nil) }
}

func (m *Metrics) gauge(name, help string, value func() float64) {
	m.own.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
