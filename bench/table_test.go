//go:build integration

// Package bench measures agentsctl beside a baseline taken in the same run, and prints one table.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"text/tabwriter"
	"time"

	"agentsctl/deploy/testbed"
)

func TestMain(m *testing.M) { testbed.Main(tabulated{m}, testbed.Release) }

// tabulated prints the table, in Markdown, after the benchmarks.
type tabulated struct{ *testing.M }

func (m tabulated) Run() int {
	code := m.M.Run()
	if len(table) > 0 {
		out := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
		fmt.Fprint(out, "\n| Measure\t| Ours\t| Baseline\t| Ratio\t| At most\t|\n|---\t|---\t|---\t|---\t|---\t|\n")
		for _, r := range table {
			fmt.Fprintln(out, r)
		}
		_ = out.Flush()
	}
	return code
}

var table []row

type figure struct {
	value float64
	unit  string
}

func (f figure) String() string {
	digits := 0
	if f.value < 20 && f.unit != "" {
		digits = 1
	}
	return strconv.FormatFloat(f.value, 'f', digits, 64) + f.unit
}

func millis(samples []time.Duration) figure { return figure{median(samples).Seconds() * 1000, " ms"} }
func megabytes(bytes int64) figure          { return figure{float64(bytes) / 1e6, " MB"} }
func count(n int) figure                    { return figure{value: float64(n)} }

type row struct {
	measure        string
	ours, baseline figure
	// against names the baseline; empty if there is none.
	against string
	// ratio and limit are the target, as a multiple of the baseline or in the unit of ours; zero if there is none.
	ratio, limit float64
}

func (r row) String() string {
	var baseline, ratio, target string
	if r.against != "" {
		baseline, ratio = fmt.Sprint(r.against, ": ", r.baseline), fmt.Sprintf("%.2f", r.ours.value/r.baseline.value)
	}
	if r.ratio > 0 {
		target = fmt.Sprint(r.ratio, "x")
	} else if r.limit > 0 {
		target = fmt.Sprint(r.limit, r.ours.unit)
	}
	if r.ratio > 0 && r.ours.value > r.ratio*r.baseline.value || r.limit > 0 && r.ours.value > r.limit {
		target += ": **missed**"
	}
	return fmt.Sprintf("| %s\t| %s\t| %s\t| %s\t| %s\t|", r.measure, r.ours, baseline, ratio, target)
}

func report(b *testing.B, rows ...row) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	table = append(table, rows...)
}

// once is for a benchmark that is a single long trial. Without it, package testing would make that twice.
func once(b *testing.B, trial func(*testing.B)) {
	b.Helper()
	for done := false; b.Loop(); done = true {
		if !done {
			trial(b)
		}
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
