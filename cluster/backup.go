package cluster

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// spool returns a file with no name, so that nothing is left of it after a crash.
func (n *Node) spool() (*os.File, error) {
	file, err := os.CreateTemp(n.fsm.scratch, "spool-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// Backup returns a snapshot of the store as it is now, to be read and closed. Writes go on meanwhile.
func (l *Leader) Backup() (io.ReadCloser, error) {
	file, err := l.spool()
	if err != nil {
		return nil, err
	}
	err = l.View(func(tx *Tx) error {
		stored, err := readMeta(tx.view)
		return errors.Join(err, snapshot{tx.view, stored}.write(file))
	})
	if _, rewound := file.Seek(0, io.SeekStart); err != nil || rewound != nil {
		return nil, errors.Join(err, rewound, file.Close())
	}
	return file, nil
}

// nextGeneration is above that of any earlier restore or recovery, also of one that this
// store never heard of and of terminals that cannot be asked now, because it is the time.
func nextGeneration(known ...uint64) run.Epoch {
	next := run.Epoch{Generation: uint64(time.Now().UnixMilli())}
	for _, generation := range known {
		next.Generation = max(next.Generation, generation+1)
	}
	return next
}

// Restore replaces the state of every node with a backup's, under a new generation. Only who
// may take part stays as it is. This Leader can write no more, and its term starts afresh.
func (l *Leader) Restore(backup io.Reader) error {
	file, err := l.spool()
	if err != nil {
		return err
	}
	defer file.Close()
	var applied uint64
	err = readSnapshot(io.NopCloser(backup), l.fsm.knows, func(header snapshotHeader, in *gob.Decoder) error {
		applied, header.Generation = header.Applied, nextGeneration(header.Generation, l.Epoch.Generation).Generation
		return l.View(func(tx *Tx) error {
			return writeSnapshot(file, header, func(out *gob.Encoder) error { return transplant(in, tx.view, out, header.Generation) })
		})
	})
	if err != nil {
		return fault.New(fault.Invalid, "the file is not a whole backup, and nothing was changed: %v", err)
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	// Raft goes on from above this index, and so above every revision in the backup.
	described := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax, Index: applied, Size: size}
	err = l.raft.Restore(described, io.NewSectionReader(file, 0, size), changeTimeout)
	select {
	case l.restarts <- struct{}{}:
	default:
	}
	return explain(err)
}

// transplant copies a backup's records, with a new epoch and this cluster's own access tables.
func transplant(in *gob.Decoder, own *pebble.Snapshot, out *gob.Encoder, generation uint64) error {
	stored, err := readMeta(own)
	if err != nil {
		return err
	}
	accessCopied := false
	return eachRecord(in, func(record snapshotRecord) error {
		key := string(record.Key)
		if key == metaKey {
			var restored meta
			if err := json.Unmarshal(record.Value[min(revisionSize, len(record.Value)):], &restored); err != nil {
				return err
			}
			// Numbers of events go on rising, for whoever is following them.
			restored.Epoch, restored.Seq = run.Epoch{Generation: generation}, max(restored.Seq, stored.Seq)
			encoded, err := json.Marshal(restored)
			return errors.Join(err, out.Encode(snapshotRecord{record.Key, encodeRecord(restored.Applied, encoded)}))
		}
		if key >= accessPrefix && !accessCopied { // Every backup has a later key: the cluster's id.
			accessCopied = true
			if err := copyRecords(own, &pebble.IterOptions{LowerBound: []byte(accessPrefix), UpperBound: []byte(accessPrefix + endKey)}, out); err != nil {
				return err
			}
		}
		if strings.HasPrefix(key, accessPrefix) {
			return nil
		}
		return out.Encode(record)
	})
}
