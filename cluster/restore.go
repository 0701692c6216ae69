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

// A restore goes through the log: the backup is committed in pieces, and then one entry makes each node swap it in. Raft's own
// Restore is not used, because it changes the leader's state before any other node's. A leader that was cut off at that moment
// would differ from the other nodes for good.

// staged holds the pieces of the backup that is being restored, by number.
var staged = Table[[]byte]{Name: "staged-backup"}

const pieceSize = 512 << 10

// swap is the part of a batch that swaps the staged backup in.
type swap struct {
	Generation uint64 `json:"generation"`
	Request    string `json:"request"`
}

// nextGeneration returns a generation above that of any earlier restore or recovery. It is based on the clock, so it is also
// above generations that this store never heard of, such as those on terminals that cannot be reached now.
func nextGeneration(known ...uint64) uint64 {
	next := uint64(time.Now().UnixMilli())
	for _, generation := range known {
		next = max(next, generation+1)
	}
	return next
}

// Restore replaces the state of every node with a backup, under a new generation. It does nothing if the same request has
// already been carried out. Only the access tables keep their contents. Afterwards this Leader can no longer read or write, and
// its term starts afresh.
func (l *Leader) Restore(ctx context.Context, backup io.Reader, request string) error {
	file, err := l.spool()
	if err != nil {
		return err
	}
	defer file.Close()
	// Check the backup now: every node will have to apply it, and cannot refuse it at that point.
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

// swapIn replaces the state with the staged backup atomically, so a crash leaves either the old state or the new.
func (f *fsm) swapIn(b batch, index uint64) error {
	own := f.db.NewSnapshot()
	defer own.Close()
	pieces, feed := io.Pipe()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		tx := &Tx{view: own}
		for _, piece := range staged.Scan(tx, "") {
			_, _ = feed.Write(piece) // If the reader stops early, it reports its own error.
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
	// Event numbers must keep rising, because clients may be following the events.
	return json.Marshal(meta{
		Format: b.Format, Applied: index, Epoch: run.Epoch{Generation: b.Restore.Generation}, Seq: max(theirs.Seq, f.meta.Seq), Restored: b.Restore.Request,
	})
}
