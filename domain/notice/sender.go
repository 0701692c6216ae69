package notice

import (
	"slices"
	"time"
)

// A status such as 404 or 500, or a command that fails, does not say whether the notice or the receiver is at fault. Giving the
// notice up would lose every notice while a receiver is broken, and repeating it would block all that follow. So after a few
// refusals we offer a later notice. Only if the receiver takes that, and goes on refusing the earlier one, is that one given up.

const (
	// maxRefusals is how many refusals in a row it takes before a later notice is offered, and again before one is given up.
	maxRefusals = 3
	// patience is how many failures in a row an on-demand controller stays for.
	patience = 5
	// lifetime is the age at which a notice that cannot be sent is given up, so that a dead receiver cannot fill the store.
	lifetime = 14 * 24 * time.Hour
	// The pause after a failure doubles from firstPause to longestPause. Both are shorter if the tick is.
	firstPause, longestPause = time.Second, time.Minute
	longestPauseInTicks      = 12
	// longestRetryAfter limits the pause that a receiver can ask for.
	longestRetryAfter = 10 * time.Minute
)

// Failure is why a receiver did not take a notice.
type Failure struct {
	// Reason holds no part of a secret.
	Reason string
	// Refused says that the receiver saw the notice, and that the notice may be the cause.
	Refused bool
	// RetryAfter is how long the receiver asked to be left alone.
	RetryAfter time.Duration
}

// Backlog returns the first notice after an event that a receiver is owed.
type Backlog func(after uint64) (Logged, bool)

// Try is one attempt to send a notice.
type Try struct {
	Logged
	// Early says that an earlier notice is still owed.
	Early bool
}

// Sender chooses what to send to one receiver, and when. It is not stored: a new one merely tries again at once. Begin with a new
// one after each notice that is taken or given up.
type Sender struct {
	// Failures counts the tries in a row that failed. No try is due before NotBefore.
	Failures  int
	NotBefore time.Time

	// refusals counts those of the first notice.
	refusals int
	// looksAhead says that the next try is for a later notice.
	looksAhead bool
	// offered is the last notice that was tried early, and newest is the latest that ever was.
	offered, newest uint64
}

// Next chooses the next try. It reports false if nothing is owed.
func (s *Sender) Next(owed Backlog) (Try, bool) {
	first, found := owed(0)
	if found && s.looksAhead {
		// A notice that was never offered goes first. The others then take turns.
		for _, after := range []uint64{s.newest, s.offered, 0} {
			if later, found := owed(max(after, first.Seq)); found {
				return Try{Logged: later, Early: true}, true
			}
		}
	}
	s.looksAhead = false
	return Try{Logged: first}, found
}

// Failed handles a try that did not succeed. It reports whether the notice is to be given up.
func (s *Sender) Failed(try Try, failure Failure, cursor Cursor, tick time.Duration, now time.Time) (giveUp bool) {
	s.Failures++
	pause := min(min(tick, firstPause)<<min(s.Failures-1, 16), longestPauseInTicks*tick, longestPause)
	s.NotBefore = now.Add(max(pause, min(failure.RetryAfter, longestRetryAfter)))
	s.looksAhead = false
	switch {
	case try.Early:
		s.offered = try.Seq
		s.newest = max(s.newest, try.Seq)
		return false
	case failure.Refused:
		s.refusals++
	default:
		s.refusals = 0
	}
	tookLater := slices.ContainsFunc(cursor.Ahead, func(seq uint64) bool { return seq > try.Seq })
	if s.refusals >= maxRefusals && tookLater {
		return true
	}
	s.looksAhead = s.refusals >= maxRefusals
	return false
}

// Ready reports whether a try is due. A later notice is offered straight after the refusal of the first. So a receiver that has
// been repaired in a pause gets its notices in order.
func (s *Sender) Ready(try Try, now time.Time) bool { return try.Early || !now.Before(s.NotBefore) }

// Persistent reports whether the receiver has failed so often that an on-demand controller need not stay for it.
func (s *Sender) Persistent() bool { return s.Failures >= patience }

// Expired reports whether a notice is too old to keep for a receiver that fails.
func (n Notice) Expired(now time.Time) bool { return now.Sub(n.At) > lifetime }
