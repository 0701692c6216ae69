package node

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"agentsctl/cluster"
	"agentsctl/transport/api"
)

// mostBehind is how many committed entries a node that is ready may have yet to apply.
const mostBehind = 100

// health serves what needs no credential, and so says nothing of any plan.
func (f *front) health() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch s := f.standing(); {
		case s.Leader == "":
			http.Error(w, "no leader is known", http.StatusServiceUnavailable)
		case !s.Voter || s.Applied+mostBehind < s.Commit:
			http.Error(w, "catching up", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(f.metrics(), promhttp.HandlerOpts{}))
	return mux
}

func (f *front) standing() cluster.Standing {
	if replica := f.replica.Load(); replica != nil {
		return replica.Standing()
	}
	return cluster.Standing{}
}

func (f *front) metrics() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "agentsctl", Name: name, Help: help}, value))
	}
	oneIf := func(holds bool) float64 { return map[bool]float64{true: 1}[holds] }
	gauge("is_leader", "Whether this node leads.", func() float64 { return oneIf(f.standing().Leader == f.network.Self().Name) })
	gauge("has_leader", "Whether this node knows a leader.", func() float64 { return oneIf(f.standing().Leader != "") })
	gauge("raft_term", "This node's term. It rises with each election.", func() float64 { return float64(f.standing().Term) })
	gauge("raft_applied_index", "The last log entry that this node has applied.", func() float64 { return float64(f.standing().Applied) })
	gauge("certificate_expiry_timestamp_seconds", "When this node's certificate ends.", func() float64 { return float64(f.network.Self().Expires.Unix()) })
	registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Namespace: "agentsctl", Name: "leaderships_total", Help: "The terms in which this process has led."},
		func() float64 { return float64(f.terms.Load()) }))

	asOfLastTick := func(name, help string, count func(*api.Status) int) {
		gauge(name, help+" As of the last tick; 0 except on the leader.", func() float64 {
			if status := f.lastStatus.Load(); status != nil {
				return float64(count(status))
			}
			return 0
		})
	}
	asOfLastTick("runs_inflight", "Runs that are in flight.", func(s *api.Status) int { return len(s.Inflight) })
	asOfLastTick("runs_launching", "Runs whose launch is not yet confirmed.", func(s *api.Status) int { return len(s.Launching) })
	asOfLastTick("terminals_down", "Terminals that are needed and cannot be reached.", func(s *api.Status) int { return len(s.Down) })
	asOfLastTick("status_errors", "Errors that `status` shows.", func(s *api.Status) int { return len(s.Errors) })
	return registry
}
