package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
)

// commits holds the counters that are derived from committed records. Because they are not counted where decisions are made, a
// transaction that is retried counts once, and a refused transaction does not count.
type commits struct {
	started, ended, adopted, fenced prometheus.Counter
	failures, checkpoints           *prometheus.CounterVec
	took                            prometheus.Histogram
}

func newCommits(own promauto.Factory) commits {
	doubts := own.NewCounterVec(prometheus.CounterOpts{Name: "launch_doubts_total", Help: "Launches that were not confirmed, by what their directories then showed."}, []string{"outcome"})
	c := commits{
		started:     own.NewCounter(prometheus.CounterOpts{Name: "runs_started_total", Help: "Runs that started."}),
		ended:       own.NewCounter(prometheus.CounterOpts{Name: "runs_ended_total", Help: "Runs whose result was taken in, whatever it was."}),
		adopted:     doubts.WithLabelValues("adopted"),
		fenced:      doubts.WithLabelValues("fenced"),
		failures:    own.NewCounterVec(prometheus.CounterOpts{Name: "run_failures_total", Help: "Runs that did not succeed, by class."}, []string{"class"}),
		checkpoints: own.NewCounterVec(prometheus.CounterOpts{Name: "checkpoints_total", Help: "Checkpoints that were taken, by kind."}, []string{"kind"}),
		took: own.NewHistogram(prometheus.HistogramOpts{
			Name: "raft_commit_duration_seconds", Help: "The time from proposing a write until a majority had it, and it was applied.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}),
	}
	// Prometheus sees no increase in a series that begins at 1.
	for _, class := range run.Classes() {
		c.failures.WithLabelValues(string(class))
	}
	for _, kind := range checkpoint.Kinds() {
		c.checkpoints.WithLabelValues(string(kind))
	}
	return c
}

func (c commits) count(commit cluster.Commit) {
	c.took.Observe(commit.Took.Seconds())
	// A short run goes from its marker to the finished runs in one commit.
	markers := map[string]run.Run{}
	for before, after := range store.Runs.Changed(commit) {
		if before.Phase == run.Launching {
			markers[before.Owner] = before
			c.countLaunch(before, after)
		}
	}
	for before, after := range store.FinishedRuns.Changed(commit) {
		if before.Owner != "" {
			continue
		}
		c.countLaunch(markers[after.Owner], after)
		c.ended.Inc()
		if !after.Result.Succeeded() {
			c.failures.WithLabelValues(string(after.Result.Class)).Inc()
		}
	}
	for before, after := range store.Checkpoints.Changed(commit) {
		if before.ID == "" {
			c.checkpoints.WithLabelValues(string(after.Kind)).Inc()
		}
	}
}

// countLaunch counts the outcome of a launch. marker is the run as it was marked. Nothing is counted unless now is the same run.
func (c commits) countLaunch(marker, now run.Run) {
	switch {
	case marker.Number != now.Number:
	case now.Fenced > marker.Fenced:
		c.fenced.Inc()
	case !now.StartedAt.IsZero():
		c.started.Inc()
		if now.Adopted {
			c.adopted.Inc()
		}
	}
}
