package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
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
	// files waits for room where the disk is full.
	files vfs.FS
	disk  *disk
	mark  *mark
	// knows is the latest format that this node reads.
	knows atomic.Int64
	// meta belongs to raft's apply goroutine.
	meta meta
	// changed is called with the keys of each commit, or with nil if any key may have changed.
	changed func(keys []string)
}

func openFSM(d *disk, m *mark, log *slog.Logger, changed func([]string)) (f *fsm, err error) {
	dir := filepath.Join(d.dir, stateDir)
	f = &fsm{files: vfs.OnDiskFull(vfs.Default, d.awaitRoom), disk: d, mark: m, changed: changed}
	f.knows.Store(LatestFormat)
	options := stateOptions(log, func(err error) {
		d.park(fmt.Errorf("the state in %s failed, and is rebuilt at the next start: %w", dir, err))
	})
	options.FS = f.files
	options.EventListener = &pebble.EventListener{DataCorruption: func(found pebble.DataCorruptionInfo) {
		d.halt(fmt.Errorf("%w: %s cannot be read", ErrStateDamaged, found.Path))
	}}
	if f.db, err = pebble.Open(dir, options); err != nil {
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	if f.meta, err = readMeta(f.db); err != nil {
		return nil, errors.Join(err, f.db.Close())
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

// unreadable marks an error of pebble's, if there is one. Whatever its cause, a new state is the remedy.
func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStateDamaged, err)
}

// readRecord returns revision 0 and a nil value for an absent key.
func readRecord(from pebble.Reader, key string) (revision uint64, value []byte, err error) {
	raw, closer, err := from.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil, nil
	}
	if err != nil {
		return 0, nil, unreadable(err)
	}
	revision = binary.BigEndian.Uint64(raw)
	value = append([]byte(nil), raw[revisionSize:]...)
	return revision, value, closer.Close()
}

// Apply returns the error with which the batch was refused, or nil. If it cannot apply the entry it halts the node, and applies
// no further entry, because this replica would then diverge from the others.
func (f *fsm) Apply(entry *raft.Log) any {
	if err := f.disk.refusal(); err != nil {
		return err
	}
	if entry.Index <= f.meta.Applied {
		return nil // Raft replays entries at start-up, and the state already holds this one.
	}
	refusal, err := f.apply(entry)
	if err != nil {
		f.disk.halt(fmt.Errorf("applying log entry %d: %w", entry.Index, err))
		return f.disk.refusal()
	}
	return refusal
}

// replay applies an entry of any type, while raft is not running.
func (f *fsm) replay(entry *raft.Log) error {
	if entry.Type == raft.LogCommand {
		f.Apply(entry)
	}
	return context.Cause(f.disk.halted)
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

// sync makes what has been applied durable. Only a recovery from a damaged log depends on that, so a failure is ignored.
func (f *fsm) sync() { _ = f.db.LogData(nil, pebble.Sync) }

// beginGeneration follows a recovery, which has kept the entries up to index.
func (f *fsm) beginGeneration(index uint64) error {
	if err := f.disk.refusal(); err != nil {
		return err
	}
	return f.commit(batch{Format: f.meta.Format, Epoch: run.Epoch{Generation: nextGeneration(f.meta.Epoch.Generation)}}, index)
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
	f.mark.noteApplied(index)
	f.changed(keys)
	return nil
}
