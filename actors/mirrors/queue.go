// Package mirrors has the actors that work on terminals in the background, apart from any owner: they
// copy checkpoints to their mirrors, and clean up what owners have left. Each works through a queue in
// the store, so one that is slow or down holds up nothing else.
package mirrors

import (
	"slices"

	"agentsctl/actors/system"
	"agentsctl/cluster"
)

// queue is an actor that works on the head of its queue, until the queue is empty.
type queue struct {
	*system.Incarnation
	hasEntries func(s *system.System, tx *cluster.Tx, name string) bool
	// takeHead processes the head of the queue, and removes the entries that it has finished. It runs outside the mailbox.
	takeHead func(*system.Incarnation) error
	// backingOff says that the last try failed, so the next try waits for the tick.
	busy, backingOff bool
}

func (q *queue) Reconcile(wake system.Wake) {
	q.backingOff = q.backingOff && !wake.Tick
	if q.busy {
		return
	}
	hasEntries := false
	if !q.Read(func(tx *cluster.Tx) { hasEntries = q.hasEntries(q.System, tx, q.Name) }) {
		return
	}
	if !hasEntries {
		q.Mailbox.Retire()
	} else if !q.backingOff {
		q.begin()
	}
}

func (q *queue) begin() {
	q.busy = true
	q.Go(q.Ctx, func() func() {
		err := q.takeHead(q.Incarnation)
		return func() { q.busy, q.backingOff = false, err != nil }
	})
}

// hasAny reports whether a table has a record whose id starts with prefix.
func hasAny[T any](tx *cluster.Tx, table cluster.Table[T], prefix string) bool {
	for range table.Scan(tx, prefix) {
		return true
	}
	return false
}

// queueNames returns the name of the queue of each record of a table.
func queueNames[T any](tx *cluster.Tx, table cluster.Table[T], nameOf func(id string) string) (names []string) {
	for id := range table.Scan(tx, "") {
		names = append(names, nameOf(id))
	}
	return slices.Compact(names)
}
