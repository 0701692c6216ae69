package work

import (
	"cmp"
	"time"
)

// Finished describes an owner whose work is over. After the retention period it is deleted,
// unless its workspace holds something that exists nowhere else.
type Finished struct {
	Owner string `json:"owner"`
	// Name is the plan's name, or the title.
	Name string `json:"name"`
	// Since is when anything last happened to the owner.
	Since time.Time `json:"since"`
	// Terminal and Workspace say where its files are, if it has any.
	Terminal  string `json:"terminal"`
	Workspace string `json:"workspace"`
	// Reason is why the owner is kept; empty if no reason to keep it is known.
	Reason string `json:"reason"`
}

// Expired reports whether nothing has happened to the owner for the whole retention period.
func (b Base) Expired(period time.Duration, now time.Time) bool {
	return now.Sub(b.UpdatedAt) >= period
}

// RetentionInterval is how often to look for owners that have expired.
func RetentionInterval(period time.Duration) time.Duration { return min(period/2, time.Hour) }

// Finished describes the owner for retention. It reports false if the owner could still go on.
func (m *Machine) Finished() (Finished, bool) {
	f := Finished{Owner: m.rules.ID(), Since: m.base.UpdatedAt, Terminal: m.rules.Workspace().Terminal}
	over := m.rules.DescribeFinished(&f)
	if r := m.request; r.Failure != nil && (r.Expired || r.MayHaveWritten()) {
		f.Reason = cmp.Or(f.Reason, r.Failure.Message)
	}
	return f, over && m.CheckDeletable(false) == nil
}

// Expire begins to delete an owner that is Finished.
func (m *Machine) Expire() {
	_ = m.beginDeletion(Request{Expired: true}, false) // Finished has made the same check.
}
