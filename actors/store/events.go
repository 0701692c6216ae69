package store

import (
	"iter"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/event"
)

func record(tx *cluster.Tx, events []event.Event) {
	for _, e := range events {
		Events.Append(tx, Under(e.Owner), e)
		Timeline.AppendBeside(tx, "", e.Owner)
	}
}

// Announce records an event that concerns no plan.
func Announce(tx *cluster.Tx, kind event.Type, by, message string) {
	record(tx, []event.Event{{At: time.Now().UTC(), Owner: event.Cluster, Type: kind, By: by, Message: message}})
}

// EventsAfter yields, in order, the events that follow seq: an owner's or, with none, everyone's.
func EventsAfter(tx *cluster.Tx, owner string, seq uint64) iter.Seq[event.Event] {
	from := cluster.Number(seq + 1)
	return func(yield func(event.Event) bool) {
		if owner != "" {
			for id, e := range Events.ScanFrom(tx, Under(owner), from) {
				_, number := Split(id)
				e.Seq = cluster.ParseNumber(number)
				if !yield(e) {
					return
				}
			}
			return
		}
		for number, owner := range Timeline.ScanFrom(tx, "", from) {
			e, _ := Events.Get(tx, ID(owner, number))
			e.Seq = cluster.ParseNumber(number)
			if !yield(e) {
				return
			}
		}
	}
}

// WasDeleted reports whether an id was an owner's. The event that says so is all that is left of it.
func WasDeleted(tx *cluster.Tx, id string) bool {
	for _, e := range Events.Scan(tx, Under(id)) {
		return e.Type == event.PlanDeleted || e.Type == event.IssueForgotten
	}
	return false
}
