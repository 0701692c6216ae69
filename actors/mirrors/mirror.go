package mirrors

import (
	"cmp"
	"errors"

	"agentsctl/actors/operations"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// copiesAtOnce bounds the checkpoints that share a transfer and a commit.
const copiesAtOnce = 32

// Copies has an actor for each pair of terminals between which checkpoints are to be copied, named "FROM/TO".
var Copies = system.Kind{
	Noun: "the mirror",
	New: func(i *system.Incarnation) system.Actor {
		return &queue{Incarnation: i, hasEntries: hasCopies, takeHead: copyOldest}
	},
	Names:   func(_ *system.System, tx *cluster.Tx) []string { return queueNames(tx, store.Unmirrored, store.PairOf) },
	Needed:  hasCopies,
	WokenBy: []system.Trigger{{Topic: store.Unmirrored.Name, Name: store.PairOf}},
	Ticks:   true,
}

// hasCopies reports whether a pair of terminals has checkpoints to copy. It is false during an upgrade, because the previous
// release could not continue from a copy that lacks the files that git ignores.
func hasCopies(s *system.System, tx *cluster.Tx, pair string) bool {
	return !s.Store.Upgrading() && hasAny(tx, store.Unmirrored, store.Under(pair))
}

// batch is some checkpoints of one workspace, with their entries in the queue.
type batch struct {
	from    work.Selection
	records []checkpoint.Record
	entries []string
}

func copyOldest(i *system.Incarnation) (failure error) {
	batches, stale, err := readOldest(i.Store, i.Name)
	if err == nil {
		err = dequeue(i.Store, "", batch{entries: stale})
	}
	if err != nil {
		return err
	}
	for to, b := range batches {
		err := copyBatch(i, to, b)
		if fault.Is(err, fault.Unreachable) {
			return err
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// readOldest returns the oldest entries of a pair's queue, in batches. It also returns the entries that no longer need a copy,
// for example because their owner has moved or was deleted.
func readOldest(records store.Store, pair string) (batches map[work.Copy]batch, stale []string, err error) {
	batches = map[work.Copy]batch{}
	err = records.View(func(tx *cluster.Tx) error {
		taken := 0
		for id, ref := range store.Unmirrored.Scan(tx, store.Under(pair)) {
			if taken == copiesAtOnce {
				break
			}
			taken++
			var to work.Copy
			var from work.Selection
			record, found := store.Checkpoints.Get(tx, ref.ID())
			_ = records.Read(tx, ref.Owner, func(o work.Owner) { to, from = o.Mirror(record), o.Selection(record) }) // An owner that panics is parked.
			if !found || store.ID(to.From, to.To) != pair || record.Mirror == to.To {
				stale = append(stale, id)
				continue
			}
			batches[to] = batch{from, append(batches[to].records, record), append(batches[to].entries, id)}
		}
		return nil
	})
	return batches, stale, err
}

func copyBatch(i *system.Incarnation, to work.Copy, b batch) error {
	owner := b.records[0].Owner
	var trees []string
	for _, record := range b.records {
		trees = append(trees, record.Tree)
	}
	leftOut, err := operations.For(i.System, owner, system.ToAsk).Mirror(i.Ctx, b.from, trees, to)
	i.Status.NoteMirror(owner, i.Name, err)
	if fault.Is(err, fault.Unreachable) {
		return err
	}
	if err != nil { // The other owners' checkpoints must not wait behind these.
		return errors.Join(err, i.Store.Update(func(tx *cluster.Tx) error { store.MirrorLast(tx, b.entries); return nil }))
	}
	for n, record := range b.records {
		b.records[n].MirrorLacks = leftOut[record.Tree]
	}
	return dequeue(i.Store, to.To, b)
}

// dequeue notes that a batch has reached a mirror. It reads no owner, so it never conflicts with a step's commit.
func dequeue(records store.Store, mirror string, b batch) error {
	return records.Update(func(tx *cluster.Tx) error {
		for _, copied := range b.records {
			id := store.CheckpointRef{Owner: copied.Owner, Number: copied.Number}.ID()
			if record, found := store.Checkpoints.Get(tx, id); found && record.Tree == copied.Tree {
				record.Mirror, record.MirrorLacks = mirror, copied.MirrorLacks
				store.Checkpoints.Put(tx, id, record)
			}
		}
		for _, id := range b.entries {
			store.Unmirrored.Delete(tx, id)
		}
		return nil
	})
}
