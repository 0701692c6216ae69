package cluster

import (
	"errors"
	"fmt"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// LatestFormat is the version of log entries, stored records and snapshots. A reader refuses a higher version, because skipping
// what it does not understand would let replicas diverge. So a leader keeps writing the store's current format until every
// member can read a later one.
const LatestFormat = 2

var (
	// ErrNotLeader means that this leadership is over. A batch that was already
	// proposed may still commit.
	ErrNotLeader = errors.New("this controller is no longer the leader")
	// errConflict means that a record changed between being read and being written.
	errConflict = errors.New("a record changed after it was read")
)

// batch is one log entry. It holds the writes that a decision produced, so replicas never repeat the decision.
type batch struct {
	Format int       `json:"format"`
	Epoch  run.Epoch `json:"epoch"`
	// Reads holds the revision at which each key was read; 0 for an absent key.
	Reads   map[string]uint64 `json:"reads,omitempty"`
	Writes  []write           `json:"writes,omitempty"`
	Appends []write           `json:"appends,omitempty"`
	// Restore is set, instead of Writes, in the entry that replaces the store with a backup.
	Restore *swap `json:"restore,omitempty"`
}

// write stores Value under Key, or deletes Key if Value is nil. In Appends, the next sequence number is appended to Key.
type write struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value,omitempty"`
	// Beside makes an append reuse the sequence number of the previous append.
	Beside bool `json:"beside,omitempty"`
}

func checkFormat(what string, found, knows int) error {
	if found > knows {
		return fmt.Errorf("%s has format %d, and this agentsctl reads up to %d; upgrade agentsctl", what, found, knows)
	}
	return nil
}
