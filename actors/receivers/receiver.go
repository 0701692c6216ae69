// Package receivers has the actor of a receiver of notices. It sends one notice at a time, and moves the receiver's cursor only
// afterwards. So a crash between the two sends that notice again, and loses none.
package receivers

import (
	"fmt"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/notice"
)

// Kind has an actor for each receiver in the config, named by the receiver's ID.
var Kind = system.Kind{
	Noun: "receiver",
	New:  func(i *system.Incarnation) system.Actor { return &actor{Incarnation: i} },
	Names: func(s *system.System, tx *cluster.Tx) (ids []string) {
		for _, r := range s.Store.Config(tx).Notify {
			ids = append(ids, r.ID())
		}
		return ids
	},
	Needed: func(s *system.System, tx *cluster.Tx, id string) bool {
		_, configured := s.Store.Config(tx).Receiver(id)
		return configured
	},
	WokenBy: []system.Trigger{{Topic: store.Notices.Name}, {Topic: system.ReceiverRetried, Name: system.SameID}},
}

// expiredInBatch keeps small the commit that gives up old notices.
const expiredInBatch = 100

type actor struct {
	*system.Incarnation
	sender  notice.Sender
	sending bool
	// repaired says that a person may have fixed the receiver since the last try began.
	repaired bool
}

// delivery is a try, with what the store said when the try began.
type delivery struct {
	notice.Try
	config   config.Config
	receiver notice.Receiver
	// lastEvent is the number of the latest event.
	lastEvent uint64
}

func (a *actor) Reconcile(wake system.Wake) {
	retried := slices.ContainsFunc(wake.Changes, func(c system.Change) bool { return c.Topic == system.ReceiverRetried })
	a.repaired = a.repaired || wake.Reconfigured || retried
	if a.sending {
		return
	}
	if a.repaired {
		a.forgetFailures()
	}
	switch d, owed := a.next(); {
	case !owed:
		a.forgetFailures()
	case a.sender.Ready(d.Try, time.Now()):
		a.send(d)
	default:
		a.WakeAt(a.sender.NotBefore)
	}
}

func (a *actor) forgetFailures() {
	a.repaired = false
	a.sender = notice.Sender{}
	a.Status.SetReceiver(a.Name, system.ReceiverStatus{})
}

func (a *actor) next() (d delivery, owed bool) {
	a.Read(func(tx *cluster.Tx) {
		d.config = a.Store.Config(tx)
		d.lastEvent = tx.Seq()
		if r, configured := d.config.Receiver(a.Name); configured {
			d.receiver = r
			d.Try, owed = a.sender.Next(store.Backlog(tx, r))
		}
	})
	return d, owed
}

func (a *actor) send(d delivery) {
	a.sending = true
	a.Go(a.Ctx, func() func() {
		failure := a.Notify(a.Ctx, d.config, d.receiver, d.Notice)
		return func() {
			a.sending = false
			if failure == nil {
				a.taken(d)
			} else {
				a.failed(d, *failure)
			}
		}
	})
}

// change commits a change of the receiver's cursor, unless the receiver has left the config.
func (a *actor) change(change func(*cluster.Tx, notice.Cursor)) {
	a.Commit(func(tx *cluster.Tx) {
		if cursor, configured := store.Cursors.Get(tx, a.Name); configured {
			change(tx, cursor)
		}
	})
}

func (a *actor) taken(d delivery) {
	a.forgetFailures()
	a.change(func(tx *cluster.Tx, cursor notice.Cursor) {
		a.Store.MoveCursor(tx, a.Name, cursor.Take(d.Try), d.Logged)
	})
}

func (a *actor) failed(d delivery, failure notice.Failure) {
	if a.sender.Failures == 0 {
		a.Log.Warn("a notice was not delivered", "receiver", d.receiver.String(), "reason", failure.Reason)
	}
	var cursor notice.Cursor
	a.Read(func(tx *cluster.Tx) { cursor, _ = store.Cursors.Get(tx, a.Name) })
	now := time.Now()
	if a.sender.Failed(d.Try, failure, cursor, d.config.Tick.Duration, now) {
		a.forgetFailures()
		a.change(func(tx *cluster.Tx, cursor notice.Cursor) {
			a.giveUp(tx, d.receiver, cursor, d.Logged, "it takes others, but refuses this one: "+failure.Reason)
		})
		return
	}
	status := system.ReceiverStatus{Failure: failure.Reason}
	if a.sender.Persistent() {
		status.TriedUpTo = d.lastEvent
	}
	a.Status.SetReceiver(a.Name, status)
	a.change(func(tx *cluster.Tx, cursor notice.Cursor) {
		owed := store.Backlog(tx, d.receiver)
		for range expiredInBatch {
			n, found := owed(cursor.After)
			if !found || !n.Expired(now) {
				return
			}
			cursor = a.giveUp(tx, d.receiver, cursor, n, "it is two weeks old, and the receiver still fails: "+failure.Reason)
		}
	})
}

func (a *actor) giveUp(tx *cluster.Tx, r notice.Receiver, cursor notice.Cursor, n notice.Logged, why string) notice.Cursor {
	reason := fmt.Sprintf("the notice `%s` of %s was not delivered to %s; %s", n.Type, n.Owner, r, why)
	cursor = cursor.GiveUp(n.Seq, reason, time.Now().UTC())
	a.Store.MoveCursor(tx, a.Name, cursor, n)
	store.Announce(tx, event.Warning, "", reason)
	return cursor
}
