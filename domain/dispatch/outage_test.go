package dispatch

import (
	"testing"
	"time"

	"agentsctl/domain/run"
)

func TestAnOutageIsReportedOnceItLastsAndNotAgainSoon(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, tc := range map[string]struct {
		last Outage
		down time.Duration
		want bool
	}{
		"a brief break":           {Outage{}, 10 * time.Second, false},
		"one that lasts":          {Outage{}, 30 * time.Second, true},
		"one that is known":       {Outage{ReportedAt: now.Add(-time.Hour)}, time.Hour, false},
		"one known for a day":     {Outage{ReportedAt: now.Add(-24 * time.Hour)}, time.Minute, true},
		"a link that flaps":       {Outage{ReportedAt: now.Add(-5 * time.Minute), Over: true}, time.Minute, false},
		"and that then stays off": {Outage{ReportedAt: now.Add(-30 * time.Minute), Over: true}, 26 * time.Minute, true},
	} {
		if got := tc.last.ReportDue(now.Add(-tc.down), now, 5*time.Second); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAHoldThatOnlyProlongsAnotherIsNoNews(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	limit := func(ends time.Duration) Hold { return Hold{Class: run.UsageLimit, Until: now.Add(ends)} }
	for name, tc := range map[string]struct {
		before, hold Hold
		want         bool
	}{
		"the first":                    {Hold{}, limit(time.Hour), false},
		"a limit that had not reset":   {limit(-time.Minute), limit(time.Hour), true},
		"a later limit":                {limit(-time.Hour), limit(time.Hour), false},
		"a second run with no login":   {Hold{Class: run.Auth}, Hold{Class: run.Auth}, true},
		"a lost login, during a limit": {limit(time.Hour), Hold{Class: run.Auth}, false},
	} {
		if got := tc.hold.Continues(tc.before, now); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
