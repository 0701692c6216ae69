package agent

import (
	"strings"
	"time"
	"unicode"

	"agentsctl/domain/run"
)

// These limits are far above the values of any real run.
const (
	longestThread = 256
	firstYear     = 1970
	lastYear      = 2200
)

// plausible removes from a report the values that no agent CLI would give. A run's tools can write to its log too, and a time
// that JSON cannot encode would make every commit of the run's result fail.
func plausible(report run.Report) run.Report {
	// The thread becomes an argument of the next run.
	if id := report.Thread; len(id) > longestThread || strings.HasPrefix(id, "-") || strings.ContainsFunc(id, unicode.IsControl) {
		report.Thread = ""
	}
	report.ResetAt = report.ResetAt.UTC()
	if report.ResetAt.Year() < firstYear || report.ResetAt.Year() > lastYear {
		report.ResetAt = time.Time{}
	}
	report.Totals = report.Totals.Plausible()
	report.Metered = report.Metered.Plausible()
	return report
}
