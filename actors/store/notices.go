package store

import (
	"iter"
	"slices"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/dispatch"
	"agentsctl/domain/event"
	"agentsctl/domain/notice"
	"agentsctl/domain/notice/rules"
	"agentsctl/domain/work"
)

// A notice is committed with its event, under the event's number, and is kept for as long as any receiver is owed it. So a
// receiver reads no event that does not concern it, and the deletion of a plan with its events loses no notice.

// recordOwn stores the events of an owner's transitions, with their notices.
func (s Store) recordOwn(tx *cluster.Tx, o work.Owner) {
	for _, e := range o.Core().Changed().Events {
		if n, has := rules.ForOwner(o, e); has {
			s.recordWith(tx, e, n)
		} else {
			record(tx, []event.Event{e})
		}
	}
}

func (s Store) recordWith(tx *cluster.Tx, e event.Event, n notice.Notice) {
	record(tx, []event.Event{e})
	if slices.ContainsFunc(s.Config(tx).Notify, func(r notice.Receiver) bool { return r.Wants(n.Type) }) {
		Notices.AppendBeside(tx, "", n)
	}
}

// PutHold pauses an agent, and tells people unless they know.
func (s Store) PutHold(tx *cluster.Tx, hold dispatch.Hold) {
	id, now := ID(hold.Terminal, hold.Agent), time.Now().UTC()
	before, _ := Holds.Get(tx, id)
	Holds.Put(tx, id, hold)
	if !hold.Continues(before, now) {
		e := event.Event{At: now, Owner: event.Cluster, Type: event.AgentPaused, Message: hold.String()}
		s.recordWith(tx, e, rules.ForHold(hold, e))
	}
}

// BeginOutage tells people that a terminal is down.
func (s Store) BeginOutage(tx *cluster.Tx, terminal, message string) {
	e := event.Event{At: time.Now().UTC(), Owner: event.Cluster, Type: event.TerminalDown, Message: message}
	Outages.Put(tx, terminal, dispatch.Outage{ReportedAt: e.At})
	s.recordWith(tx, e, rules.ForTerminal(terminal, e))
}

// EndOutage records that a terminal which was down has been reached.
func EndOutage(tx *cluster.Tx, terminal string) {
	outage, _ := Outages.Get(tx, terminal)
	outage.Over = true
	Outages.Put(tx, terminal, outage)
	Announce(tx, event.TerminalUp, "", "terminal "+terminal+" is back")
}

func noticesAfter(tx *cluster.Tx, seq uint64) iter.Seq[notice.Logged] {
	return func(yield func(notice.Logged) bool) {
		for number, n := range Notices.ScanFrom(tx, "", cluster.Number(seq+1)) {
			if !yield(notice.Logged{Notice: n, Seq: cluster.ParseNumber(number)}) {
				return
			}
		}
	}
}

// Backlog returns what a receiver is owed. Notices are only ever added at the end, so a transaction need not depend on that range.
func Backlog(tx *cluster.Tx, r notice.Receiver) notice.Backlog {
	cursor, _ := Cursors.Get(tx, r.ID())
	return func(after uint64) (next notice.Logged, found bool) {
		tx.Peek(func() {
			for n := range noticesAfter(tx, max(after, cursor.After)) {
				if cursor.Owes(r, n) {
					next, found = n, true
					return
				}
			}
		})
		return next, found
	}
}

// MoveCursor stores the cursor of a receiver that is done with a notice. The last receiver to do so removes the notice.
func (s Store) MoveCursor(tx *cluster.Tx, receiver string, cursor notice.Cursor, done notice.Logged) {
	Cursors.Put(tx, receiver, cursor)
	removeUnlessOwed(tx, s.Config(tx).Notify, done)
}

func removeUnlessOwed(tx *cluster.Tx, receivers []notice.Receiver, n notice.Logged) {
	for _, r := range receivers {
		if cursor, _ := Cursors.Get(tx, r.ID()); cursor.Owes(r, n) {
			return
		}
	}
	Notices.Delete(tx, cluster.Number(n.Seq))
}

// ReplaceReceivers gives each receiver of a new config its cursor. Call it before the config is stored.
func (s Store) ReplaceReceivers(tx *cluster.Tx, next []notice.Receiver) {
	current, waiting := s.Config(tx).Notify, map[string]notice.Cursor{}
	for _, r := range current {
		if _, owed := Backlog(tx, r)(0); owed {
			waiting[r.ID()], _ = Cursors.Get(tx, r.ID())
		}
		Cursors.Delete(tx, r.ID())
	}
	for id, cursor := range notice.Reconfigure(current, next, waiting, tx.Seq()) {
		Cursors.Put(tx, id, cursor)
	}
	for n := range noticesAfter(tx, 0) {
		removeUnlessOwed(tx, next, n)
	}
}
