package testbed

import (
	"io"
	"net/http"
	"strings"
)

// Monitor is a controller's plain listener, for health and metrics.
type Monitor struct {
	bed *Bed
	// Metrics is its address.
	Metrics string
}

// Monitor has the bed's next local server listen for one.
func (b *Bed) Monitor() Monitor {
	m := Monitor{b, b.freeHost() + ":9400"}
	b.Env = append(b.Env, "AGENTSCTL_METRICS="+m.Metrics)
	return m
}

// Get returns a page and its status; 0 if there is no answer.
func (m Monitor) Get(path string) (status int, page string) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}).Get("http://" + m.Metrics + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// Metric returns one figure, as it is written. Its name includes any labels.
func (m Monitor) Metric(name string) string {
	_, page := m.Get("/metrics")
	_, rest, _ := strings.Cut(page, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// UntilMetric waits for a figure.
func (m Monitor) UntilMetric(name, value string) {
	m.bed.t.Helper()
	m.bed.Until(name+" is "+value, func() bool { return m.Metric(name) == value })
}
