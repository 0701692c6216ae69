package store

import (
	"fmt"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/domain/travel"
)

// CheckpointRef names a record of Checkpoints.
type CheckpointRef struct {
	Owner  string `json:"owner"`
	Number int    `json:"number"`
}

// ID is the record's.
func (r CheckpointRef) ID() string { return ID(r.Owner, cluster.Number(r.Number)) }

// mirrorLater only writes, so that the courier's commits never make a step's be tried again.
func mirrorLater(tx *cluster.Tx, record checkpoint.Record, to travel.Copy) {
	if ref := (CheckpointRef{record.Owner, record.Number}); to.To != "" && record.Mirror != to.To {
		Unmirrored.Put(tx, ID(ID(to.From, to.To), fmt.Sprint(time.Now().UnixNano(), " ", ref.ID())), ref)
	}
}

// MirrorLast puts entries whose copy failed behind all others, even those yet to come.
func MirrorLast(tx *cluster.Tx, entries []string) {
	for _, id := range entries {
		if ref, queued := Unmirrored.Get(tx, id); queued {
			from, rest := Split(id)
			to, _ := Split(rest)
			Unmirrored.Delete(tx, id)
			Unmirrored.Put(tx, ID(ID(from, to), fmt.Sprint("~", time.Now().UnixNano(), " ", ref.ID())), ref)
		}
	}
}

func putLeftovers(tx *cluster.Tx, leftovers []travel.Leftover) {
	for _, left := range leftovers {
		Leftovers.Put(tx, ID(left.Terminal, left.Name()), left)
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
func Unmirror(tx *cluster.Tx, terminal string, mirrorOf func(checkpoint.Record) travel.Copy) {
	for id, record := range Checkpoints.Scan(tx, "") {
		if record.Mirror == terminal {
			record.Mirror = ""
			Checkpoints.Put(tx, id, record)
			mirrorLater(tx, record, mirrorOf(record))
		}
	}
}
