package cluster

import (
	"errors"
	"fmt"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// LatestFormat is the version of log entries, stored records and snapshots. A reader
// refuses a higher one: skipping what it does not know would let replicas diverge.
// So a leader writes the store's own, until every member knows a later one.
const LatestFormat = 2

var (
	// ErrNotLeader means that this leadership is over. A batch that was already
	// proposed may still commit.
	ErrNotLeader = errors.New("this controller is no longer the leader")
	// errConflict means that a record changed between being read and being written.
	errConflict = errors.New("a record changed after it was read")
)

// batch is one log entry: the outcome of a decision, not the decision.
type batch struct {
	Format int       `json:"format"`
	Epoch  run.Epoch `json:"epoch"`
	// Reads holds the revision at which each key was read; 0 for an absent key.
	Reads   map[string]uint64 `json:"reads,omitempty"`
	Writes  []write           `json:"writes,omitempty"`
	Appends []write           `json:"appends,omitempty"`
	// Restore stands in place of writes.
	Restore *swap `json:"restore,omitempty"`
}

// write stores Value under Key, or deletes Key if there is none. In Appends, the
// next sequence number is added to Key.
type write struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
	// Beside gives an append the number of the one before it.
	Beside bool `json:"beside,omitempty"`
}

func checkFormat(what string, found, knows int) error {
	if found > knows {
		return fmt.Errorf("%s has format %d, and this agentsctl reads up to %d; upgrade agentsctl", what, found, knows)
	}
	return nil
}
