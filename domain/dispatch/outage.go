package dispatch

import "time"

// Outage is what the event log last said of a terminal's link. It is stored, so that a new leader does not say it again.
type Outage struct {
	// ReportedAt is when the terminal was last reported to be down. Over says that it has been reached since.
	ReportedAt time.Time `json:"reported_at,omitzero"`
	Over       bool      `json:"over,omitempty"`
}

const (
	// ticksToReport is how long a link has to stay down. Most breaks are repaired by the next tick.
	ticksToReport = 6
	// ticksBetweenReports keeps a link that comes and goes from filling the log.
	ticksBetweenReports = 360
	// reminderAfter is when an outage that is not known to be over is reported again.
	reminderAfter = 24 * time.Hour
)

// Open reports whether the last word on the terminal is that it is down.
func (o Outage) Open() bool { return !o.ReportedAt.IsZero() && !o.Over }

// ReportDue reports whether to say now that a terminal is down. since is when it was first needed and not reached.
func (o Outage) ReportDue(since, now time.Time, tick time.Duration) bool {
	quiet := ticksBetweenReports * tick
	if o.Open() {
		quiet = reminderAfter
	}
	return now.Sub(since) >= ticksToReport*tick && now.Sub(o.ReportedAt) >= quiet
}
