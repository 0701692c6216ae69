package cluster

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// A restore goes through the log: the backup is committed in pieces, and then one entry has
// each node swap it in. Raft's own Restore changes the leader before any other node, and a
// leader that is cut off just then stays apart from them for good.

// staged holds the pieces, by number.
var staged = Table[[]byte]{Name: "staged-backup"}

const pieceSize = 512 << 10

// swap is the part of a batch that swaps the staged backup in.
type swap struct {
	Generation uint64 `json:"generation"`
	Request    string `json:"request"`
}

// nextGeneration is above that of any earlier restore or recovery, also of one that this
// store never heard of and of terminals that cannot be asked now, because it is the time.
func nextGeneration(known ...uint64) uint64 {
	next := uint64(time.Now().UnixMilli())
	for _, generation := range known {
		next = max(next, generation+1)
	}
	return next
}

// Restore replaces the state of every node with a backup's, under a new generation, unless
// the same request already has. Only who may take part stays as it is. This Leader can then
// read and write no more, and its term starts afresh.
func (l *Leader) Restore(ctx context.Context, backup io.Reader, request string) error {
	file, err := l.spool()
	if err != nil {
		return err
	}
	defer file.Close()
	// Each node will have to read it, and cannot refuse then.
	theirs, err := checkBackup(io.TeeReader(backup, file), l.Format)
	if err != nil {
		return fault.New(fault.Invalid, "the file is not a whole backup, and nothing was changed: %v", err)
	}
	l.restoring.Lock()
	defer l.restoring.Unlock()
	var ours meta
	if err := l.Update(func(tx *Tx) (err error) {
		staged.DeleteAll(tx, "")
		ours, err = readMeta(tx.view)
		return err
	}); err != nil || request != "" && ours.Restored == request {
		return err
	}
	for n := 0; ; n++ {
		piece, err := io.ReadAll(io.NewSectionReader(file, int64(n)*pieceSize, pieceSize))
		if err == nil && len(piece) > 0 {
			err = l.Update(func(tx *Tx) error { staged.Put(tx, Number(n), piece); return ctx.Err() })
		}
		if err != nil {
			return err
		}
		if len(piece) == 0 {
			break
		}
	}
	err = l.propose(batch{Format: l.Format, Epoch: l.Epoch, Restore: &swap{nextGeneration(theirs.Epoch.Generation, l.Epoch.Generation), request}})
	l.retired.Store(true)
	l.restartTerm()
	return err
}

func checkBackup(backup io.Reader, format int) (theirs meta, err error) {
	var last []byte
	err = readSnapshot(io.NopCloser(backup), format, func(_ snapshotHeader, in *gob.Decoder) error {
		return eachRecord(in, func(record snapshotRecord) error {
			first, sorted := last == nil, bytes.Compare(last, record.Key) < 0
			last = record.Key
			if !sorted || string(last) >= endKey || len(record.Value) < revisionSize || first != (string(last) == metaKey) {
				return errors.New("its records are out of order")
			}
			if first {
				return json.Unmarshal(record.Value[revisionSize:], &theirs)
			}
			return nil
		})
	})
	if err == nil && string(last) < accessPrefix+endKey {
		err = errors.New("it holds no cluster")
	}
	return theirs, err
}

// swapIn replaces the state with the staged backup in one step, so a crash leaves one or the other.
func (f *fsm) swapIn(b batch, index uint64) error {
	own := f.db.NewSnapshot()
	defer own.Close()
	pieces, feed := io.Pipe()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		tx := &Tx{view: own}
		for _, piece := range staged.Scan(tx, "") {
			_, _ = feed.Write(piece) // The reader has said why it stopped.
		}
		feed.CloseWithError(tx.err)
	}()
	defer func() { <-fed }()
	return f.replaceAll(pieces, func(in *gob.Decoder, set func(snapshotRecord) error) error {
		accessCopied := false
		return eachRecord(in, func(record snapshotRecord) (err error) {
			key, value := string(record.Key), record.Value[revisionSize:]
			if key == metaKey {
				value, err = f.metaAfter(b, index, value)
			} else if key >= accessPrefix && !accessCopied {
				accessCopied = true
				err = eachStored(own, &pebble.IterOptions{LowerBound: []byte(accessPrefix), UpperBound: []byte(accessPrefix + endKey)}, set)
			}
			if _, piece := staged.ID(key); err != nil || piece || strings.HasPrefix(key, accessPrefix) {
				return err
			}
			return set(snapshotRecord{record.Key, encodeRecord(index, value)})
		})
	})
}

func (f *fsm) metaAfter(b batch, index uint64, backedUp []byte) ([]byte, error) {
	var theirs meta
	if err := json.Unmarshal(backedUp, &theirs); err != nil {
		return nil, err
	}
	// Numbers of events go on rising, for whoever is following them.
	return json.Marshal(meta{
		Format: b.Format, Applied: index, Epoch: run.Epoch{Generation: b.Restore.Generation}, Seq: max(theirs.Seq, f.meta.Seq), Restored: b.Restore.Request,
	})
}
