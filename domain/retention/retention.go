// Package retention describes finished work, which is removed once it is old unless it holds
// something that exists nowhere else.
package retention

import (
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
)

// Finished is a plan or an item that is over and at rest.
type Finished struct {
	Owner string `json:"owner"`
	// Name is the plan's, or the item's title.
	Name string `json:"name"`
	// Since is when anything last happened to it.
	Since time.Time `json:"since"`
	// Terminal and Workspace say where its files are, if it has any.
	Terminal  string `json:"terminal"`
	Workspace string `json:"workspace"`
	// Reason is why it is kept; empty if nothing is known against removing it.
	Reason string `json:"reason"`
}

// ForRefs returns the Reason for a workspace with refs that exist nowhere else; empty if it has none.
func ForRefs(refs []checkpoint.Ref) string {
	if len(refs) == 0 {
		return ""
	}
	return "it has work that exists nowhere else: " + strings.Join(checkpoint.Names(refs), ", ")
}

// Expired reports whether what has rested since some time is past the retention period.
func Expired(since time.Time, period time.Duration, now time.Time) bool {
	return now.Sub(since) >= period
}

// Interval is how often to look for what has expired.
func Interval(period time.Duration) time.Duration { return min(period/2, time.Hour) }
