package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	json "github.com/go-json-experiment/json/v1"
	"github.com/hashicorp/raft"

	"agentsctl/domain/run"
)

// metaKey sorts before every table, and endKey after.
const (
	metaKey = "!meta"
	endKey  = "\xff"
)

// meta is written in the same pebble batch as each entry's records, so the state
// on disk always knows which entries it holds.
type meta struct {
	Format  int       `json:"format"`
	Applied uint64    `json:"applied"`
	Epoch   run.Epoch `json:"epoch"`
	Seq     uint64    `json:"seq"`
	// Restored is the request ID of the last restore.
	Restored string `json:"restored,omitempty"`
}

// fsm keeps records in pebble. Each value is prefixed with its revision, which is the index of the log entry that last wrote
// it. Applying an entry does not sync to disk, because raft has already synced the entry to its log.
type fsm struct {
	db *pebble.DB
	// scratch is a directory on the same disk, for building a restore.
	scratch string
	// knows is the latest format that this node reads.
	knows atomic.Int64
	// meta belongs to raft's apply goroutine.
	meta meta
	// changed is called with the keys of each commit, or with nil if any key may have changed.
	changed func(keys []string)
}

func openFSM(dir string, log *slog.Logger, changed func([]string)) (*fsm, error) {
	options := &pebble.Options{
		Logger: pebbleLogger{log.With("part", "pebble")},
		// Pinned, so that a newer pebble does not quietly change what is on disk.
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		// The memtable is small because a scan steps over every version of a deleted key that is still in memory, and a run's
		// key is rewritten at each step.
		MemTableSize: 1 << 20,
	}
	// Most reads are of keys that are about to be written for the first time.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	f := &fsm{db: db, scratch: filepath.Dir(dir), changed: changed}
	f.knows.Store(LatestFormat)
	f.meta, err = readMeta(db)
	if err == nil {
		err = checkFormat("the store in "+dir, f.meta.Format, f.latest())
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return f, nil
}

func (f *fsm) latest() int { return int(f.knows.Load()) }

func readMeta(from pebble.Reader) (meta, error) {
	var m meta
	_, value, err := readRecord(from, metaKey)
	if err != nil || value == nil {
		return m, err
	}
	return m, json.Unmarshal(value, &m)
}

const revisionSize = 8

func encodeRecord(revision uint64, value []byte) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, revisionSize+len(value)), revision), value...)
}

// readRecord returns revision 0 and a nil value for an absent key.
func readRecord(from pebble.Reader, key string) (revision uint64, value []byte, err error) {
	raw, closer, err := from.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil, nil
	}
	if err != nil {
		return 0, nil, err
	}
	revision = binary.BigEndian.Uint64(raw)
	value = append([]byte(nil), raw[revisionSize:]...)
	return revision, value, closer.Close()
}

// Apply returns the error with which the batch was refused, or nil. It panics if it cannot apply the entry, because this
// replica could then diverge from the others.
func (f *fsm) Apply(entry *raft.Log) any {
	if entry.Index <= f.meta.Applied {
		return nil // Raft replays entries at start-up, and the state already holds this one.
	}
	refusal, err := f.apply(entry)
	if err != nil {
		panic(fmt.Errorf("applying log entry %d: %w", entry.Index, err))
	}
	return refusal
}

func (f *fsm) apply(entry *raft.Log) (refusal, err error) {
	var b batch
	if err := json.Unmarshal(entry.Data, &b); err != nil {
		return nil, err
	}
	if err := checkFormat("the entry", b.Format, f.latest()); err != nil {
		return nil, err
	}
	// A refusal writes nothing, so replaying the entry refuses it again.
	if b.Epoch.Term != entry.Term || b.Epoch.Before(f.meta.Epoch) {
		return ErrNotLeader, nil
	}
	for key, read := range b.Reads {
		switch revision, _, err := readRecord(f.db, key); {
		case err != nil:
			return nil, err
		case revision != read:
			return errConflict, nil
		}
	}
	if b.Restore != nil {
		return nil, f.swapIn(b, entry.Index)
	}
	return nil, f.commit(b, entry.Index)
}

func (f *fsm) commit(b batch, index uint64) error {
	next := meta{Format: max(b.Format, f.meta.Format), Applied: index, Epoch: b.Epoch, Seq: f.meta.Seq, Restored: f.meta.Restored}
	for _, w := range b.Appends {
		if !w.Beside {
			next.Seq++
		}
		b.Writes = append(b.Writes, write{Key: w.Key + Number(next.Seq), Value: w.Value})
	}
	encoded, err := json.Marshal(next)
	if err != nil {
		return err
	}

	out := f.db.NewBatch()
	defer out.Close()
	keys := make([]string, len(b.Writes))
	for i, w := range b.Writes {
		keys[i] = w.Key
		if w.Value == nil {
			err = errors.Join(err, out.Delete([]byte(w.Key), nil))
		} else {
			err = errors.Join(err, out.Set([]byte(w.Key), encodeRecord(index, w.Value), nil))
		}
	}
	if err = errors.Join(err, out.Set([]byte(metaKey), encodeRecord(index, encoded), nil)); err != nil {
		return err
	}
	if err := out.Commit(pebble.NoSync); err != nil {
		return err
	}
	f.meta = next
	f.changed(keys)
	return nil
}
