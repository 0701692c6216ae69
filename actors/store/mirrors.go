package store

import (
	"fmt"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
)

// CheckpointRef names a record of Checkpoints.
type CheckpointRef struct {
	Owner  string `json:"owner"`
	Number int    `json:"number"`
}

// ID is the record's.
func (r CheckpointRef) ID() string { return ID(r.Owner, cluster.Number(r.Number)) }

// PairOf returns the "FROM/TO" with which the id of an entry of Unmirrored begins.
func PairOf(id string) string {
	from, rest := Split(id)
	to, _ := Split(rest)
	return ID(from, to)
}

// mirrorLater only writes, so that the mirror's commits never make a step's be tried again.
func mirrorLater(tx *cluster.Tx, record checkpoint.Record, to work.Copy) {
	if ref := (CheckpointRef{record.Owner, record.Number}); to.To != "" && record.Mirror != to.To {
		Unmirrored.Put(tx, ID(ID(to.From, to.To), fmt.Sprint(time.Now().UnixNano(), " ", ref.ID())), ref)
	}
}

// MirrorLast puts entries whose copy failed behind all others, even those yet to come.
func MirrorLast(tx *cluster.Tx, entries []string) {
	for _, id := range entries {
		if ref, queued := Unmirrored.Get(tx, id); queued {
			Unmirrored.Delete(tx, id)
			Unmirrored.Put(tx, ID(PairOf(id), fmt.Sprint("~", time.Now().UnixNano(), " ", ref.ID())), ref)
		}
	}
}

// resettle is for a plan that has gone to another terminal.
func resettle(tx *cluster.Tx, m *plan.Machine, left string) {
	Runs.Delete(tx, ID(left, m.Plan.ID))
	dropContainers(tx, m.Plan.ID)
	for id, record := range Checkpoints.Scan(tx, Under(m.Plan.ID)) {
		if m.Changes.Rescued && record.Mirror != m.Plan.Terminal {
			Checkpoints.Delete(tx, id)
			Bookmarks.Delete(tx, ID(m.Plan.ID, record.ID))
		} else {
			mirrorLater(tx, record, m.Mirror(record))
		}
	}
}

// Unmirror is for a terminal that is gone, with the copies that it had. They are made again if it comes back.
func (s Store) Unmirror(tx *cluster.Tx, terminal string) {
	for id, record := range Checkpoints.Scan(tx, "") {
		if record.Mirror == terminal {
			record.Mirror = ""
			Checkpoints.Put(tx, id, record)
			_ = s.Read(tx, record.Owner, func(o work.Owner) { mirrorLater(tx, record, o.Mirror(record)) })
		}
	}
}
