package cluster

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
	"github.com/klauspost/compress/zstd"
)

// A snapshot is a zstd stream of gob values: a snapshotHeader, each record in key
// order, and a record with no key that proves the stream is whole.
type (
	snapshotHeader struct {
		Format  int
		Applied uint64
	}
	snapshotRecord struct{ Key, Value []byte }
)

type snapshot struct {
	view *pebble.Snapshot
	meta meta
}

// Snapshot pins a view. Applies go on while Persist streams it.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	if err := f.disk.refusal(); err != nil {
		return nil, err
	}
	return snapshot{f.db.NewSnapshot(), f.meta}, nil
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := s.write(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (s snapshot) Release() { _ = s.view.Close() }

func (s snapshot) write(to io.Writer) error {
	compressed, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	out := gob.NewEncoder(compressed)
	if err = out.Encode(snapshotHeader{Format: max(s.meta.Format, 1), Applied: s.meta.Applied}); err == nil {
		err = eachStored(s.view, nil, func(record snapshotRecord) error { return out.Encode(record) })
	}
	if err == nil { // A snapshot that failed must not look whole.
		err = out.Encode(snapshotRecord{})
	}
	return errors.Join(err, compressed.Close())
}

// writeSnapshot writes the state as it is now.
func writeSnapshot(db *pebble.DB, to io.Writer) error {
	view := db.NewSnapshot()
	defer view.Close()
	stored, err := readMeta(view)
	if err != nil {
		return err
	}
	return snapshot{view, stored}.write(to)
}

func eachStored(view *pebble.Snapshot, bounds *pebble.IterOptions, use func(snapshotRecord) error) error {
	records, err := view.NewIter(bounds)
	if err != nil {
		return err
	}
	for records.First(); err == nil && records.Valid(); records.Next() {
		err = use(snapshotRecord{records.Key(), records.Value()})
	}
	return errors.Join(err, records.Close())
}

// readSnapshot checks a snapshot's header and hands the rest to use.
func readSnapshot(from io.ReadCloser, knows int, use func(snapshotHeader, *gob.Decoder) error) error {
	defer from.Close()
	plain, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	in := gob.NewDecoder(plain)
	var header snapshotHeader
	if err := in.Decode(&header); err != nil {
		return fmt.Errorf("reading the snapshot: %w", err)
	}
	if err := checkFormat("the snapshot", header.Format, knows); err != nil {
		return err
	}
	return use(header, in)
}

// IsSnapshot reports whether a stream begins as a snapshot or a backup does, in any format.
func IsSnapshot(from io.Reader) bool {
	return readSnapshot(io.NopCloser(from), math.MaxInt, func(snapshotHeader, *gob.Decoder) error { return nil }) == nil
}

// Restore implements raft.FSM.
func (f *fsm) Restore(from io.ReadCloser) error { return f.replaceAll(from, eachRecord) }

// copier reads a snapshot's records, and calls set, in key order, for each record that should be stored.
type copier func(in *gob.Decoder, set func(snapshotRecord) error) error

// replaceAll builds one SSTable outside the database, and ingests it only once the whole snapshot has been read. Ingesting
// replaces all of the old state with the new in one atomic step.
func (f *fsm) replaceAll(from io.ReadCloser, fill copier) error {
	path := filepath.Join(f.disk.dir, "restore.sst")
	err := readSnapshot(from, f.latest(), func(_ snapshotHeader, in *gob.Decoder) error { return f.buildTable(path, in, fill) })
	if err != nil {
		return err
	}
	if err := f.db.Ingest(context.Background(), []string{path}); err != nil {
		return err
	}
	f.meta, err = readMeta(f.db)
	if err != nil {
		return err
	}
	f.mark.noteApplied(f.meta.Applied)
	f.changed(nil)
	return nil
}

func (f *fsm) buildTable(path string, in *gob.Decoder, fill copier) (err error) {
	file, err := f.files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), sstable.WriterOptions{TableFormat: f.db.TableFormat()})
	defer func() { err = errors.Join(err, table.Close()) }()
	// A table's range deletion hides older data, not the table's own keys.
	if err := table.DeleteRange([]byte(metaKey), []byte(endKey)); err != nil {
		return err
	}
	return fill(in, func(record snapshotRecord) error { return table.Set(record.Key, record.Value) })
}

// eachRecord returns nil only if the snapshot is whole.
func eachRecord(in *gob.Decoder, use func(snapshotRecord) error) error {
	for {
		var record snapshotRecord
		if err := in.Decode(&record); err != nil {
			return fmt.Errorf("reading the snapshot: %w", err)
		}
		if record.Key == nil {
			break
		}
		if err := use(record); err != nil {
			return err
		}
	}
	// Reading to the end is what makes zstd compare its checksum.
	if err := in.Decode(&snapshotRecord{}); !errors.Is(err, io.EOF) {
		return errors.Join(errors.New("the snapshot is damaged at its end"), err)
	}
	return nil
}
