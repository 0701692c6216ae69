package notice

import (
	"slices"
	"time"
)

// Logged is a notice, with the number of its event.
type Logged struct {
	Notice
	Seq uint64
}

// Cursor is a receiver's place in the event log.
type Cursor struct {
	// After is the number of an event. The receiver is owed no notice up to that one.
	After uint64 `json:"after"`
	// Ahead has the later notices that the receiver took while it refused an earlier one.
	Ahead []uint64 `json:"ahead,omitempty"`
	Loss  Loss     `json:"loss,omitzero"`
}

// Loss counts the notices that were recently given up.
type Loss struct {
	Count int `json:"count"`
	// At and Reason are those of the last one.
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// lossShown is how long the status reports a Loss.
const lossShown = 24 * time.Hour

// Recent reports whether the status should show the loss.
func (l Loss) Recent(now time.Time) bool { return l.Count > 0 && now.Sub(l.At) < lossShown }

// Owes reports whether a notice has yet to reach the cursor's receiver.
func (c Cursor) Owes(r Receiver, n Logged) bool {
	return n.Seq > c.After && r.Wants(n.Type) && !slices.Contains(c.Ahead, n.Seq)
}

// pass moves the cursor past the first notice that is owed.
func (c Cursor) pass(seq uint64) Cursor {
	c.After = max(c.After, seq)
	c.Ahead = slices.DeleteFunc(slices.Clone(c.Ahead), func(ahead uint64) bool { return ahead <= seq })
	return c
}

// Take returns the cursor after a try that succeeded.
func (c Cursor) Take(try Try) Cursor {
	if !try.Early {
		return c.pass(try.Seq)
	}
	c.Ahead = append(slices.Clone(c.Ahead), try.Seq)
	return c
}

// GiveUp moves the cursor past the first notice that is owed, which the receiver will never get.
func (c Cursor) GiveUp(seq uint64, reason string, now time.Time) Cursor {
	if !c.Loss.Recent(now) {
		c.Loss = Loss{}
	}
	c.Loss = Loss{Count: c.Loss.Count + 1, At: now, Reason: reason}
	return c.pass(seq)
}

// Reconfigure returns the cursor of each receiver of a new config, by its ID. waiting has the cursors of the old config's
// receivers that are still owed a notice, and last is the number of the latest event.
//
// A new receiver starts at last, and not at the start of history. But if the same config removes a receiver that is still owed
// notices, the new one gets those. So correcting an address loses none.
func Reconfigure(before, after []Receiver, waiting map[string]Cursor, last uint64) map[string]Cursor {
	has := func(receivers []Receiver, id string) bool {
		return slices.ContainsFunc(receivers, func(r Receiver) bool { return r.ID() == id })
	}
	inherited := Cursor{After: last}
	for id, cursor := range waiting {
		if !has(after, id) {
			inherited.After = min(inherited.After, cursor.After)
		}
	}
	cursors := map[string]Cursor{}
	for _, r := range after {
		own, waits := waiting[r.ID()]
		switch {
		case waits:
			cursors[r.ID()] = Cursor{After: own.After, Ahead: own.Ahead}
		case has(before, r.ID()):
			cursors[r.ID()] = Cursor{After: last}
		default:
			cursors[r.ID()] = inherited
		}
	}
	return cursors
}
