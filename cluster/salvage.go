package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"agentsctl/domain/identity"
)

// A salvage builds a new store beside a damaged one, and then swaps the two. These follow the store's own name.
const buildingSuffix, builtSuffix, damagedSuffix = ".building", ".built", ".damaged-"

// wreck is what can still be read of a damaged store.
type wreck struct {
	dir string
	// source is the whole copy of the state from which the most can be recovered. entries are those that follow it without a gap.
	source  stateCopy
	entries []*raft.Log
	members raft.Configuration
	// had is the last entry that the node is known to have applied, and term the last term that it is known to have seen.
	had, term uint64
}

// stateCopy is the state as of an entry, in the form of a snapshot.
type stateCopy struct {
	applied uint64
	// index is the entry after which the log is needed. Entries that changed nothing can lie between applied and index.
	index uint64
	// open is nil for the empty state.
	open func() (io.ReadCloser, error)
}

// surveyWreck changes nothing in a store.
func surveyWreck(dir string) (*wreck, error) {
	mark, err := openMark(dir)
	if err != nil {
		return nil, err
	}
	w := &wreck{dir: dir, had: mark.applied, term: mark.term}
	snapshots, err := openSnapshotStore(dir)
	if err := errors.Join(err, mark.close()); err != nil {
		return nil, err
	}
	survey, err := snapshots.survey(LatestFormat)
	if err != nil {
		return nil, err
	}
	w.members, w.term = survey.latest.Configuration, max(w.term, survey.latest.Term)
	sound := map[uint64]*raft.Log{}
	found, _ := readLog(filepath.Join(dir, logFile), func(entry *raft.Log) { // Its damage is known.
		sound[entry.Index] = entry
		if entry.Type == raft.LogConfiguration && entry.Index > survey.latest.ConfigurationIndex {
			w.members = raft.DecodeConfiguration(entry.Data)
		}
	})
	w.term = max(w.term, found.term)

	// The state comes last, so that it is chosen only if it has more than the log could vouch for.
	copies := []stateCopy{{}, {open: func() (io.ReadCloser, error) { return os.Open(filepath.Join(dir, automaticBackup)) }}}
	if survey.latest.ID != "" {
		copies = append(copies, stateCopy{index: survey.latest.Index, open: func() (io.ReadCloser, error) {
			_, content, err := snapshots.Open(survey.latest.ID)
			return content, err
		}})
	}
	for _, candidate := range append(copies, stateCopy{open: func() (io.ReadCloser, error) { return readState(dir), nil }}) {
		if candidate.measure() != nil {
			continue
		}
		var entries []*raft.Log
		for index := candidate.index + 1; sound[index] != nil; index++ {
			entries = append(entries, sound[index])
		}
		w.had = max(w.had, candidate.applied)
		if candidate.index+uint64(len(entries)) > w.lastIndex() {
			w.source, w.entries = candidate, entries
		}
	}
	return w, nil
}

func (w *wreck) lastIndex() uint64 { return w.source.index + uint64(len(w.entries)) }

// measure reads all of a copy, and so learns whether it is whole and how far it goes.
func (c *stateCopy) measure() error {
	if c.open == nil {
		return nil
	}
	content, err := c.open()
	if err != nil {
		return err
	}
	return readSnapshot(content, LatestFormat, func(header snapshotHeader, in *gob.Decoder) error {
		c.applied, c.index = header.Applied, max(c.index, header.Applied)
		return eachRecord(in, func(snapshotRecord) error { return nil })
	})
}

// readState returns a snapshot of a state that is not open. Closing it closes the state.
func readState(store string) io.ReadCloser {
	return streamOf(func(to io.Writer) error {
		return peekAtState(store, func(db *pebble.DB) error { return writeSnapshot(db, to) })
	})
}

// salvage replaces the damaged store with one that has the given members, under a new generation and lineage. It returns where the
// damaged one is kept.
func (w *wreck) salvage(members []raft.Server, log *slog.Logger) (kept string, err error) {
	building := w.dir + buildingSuffix
	if err := errors.Join(os.RemoveAll(building), os.RemoveAll(w.dir+builtSuffix)); err != nil {
		return "", err
	}
	s, err := openStorage(building, log, func([]string) {})
	if err != nil {
		return "", err
	}
	if err := s.starting(func() error { return w.fill(s, raft.Configuration{Servers: members}) }); err != nil {
		return "", err
	}
	if err := s.close(); err != nil {
		return "", err
	}
	if err := os.Rename(building, w.dir+builtSuffix); err != nil {
		return "", err
	}
	kept = w.dir + damagedSuffix + time.Now().UTC().Format("20060102-150405.000")
	if err := os.Rename(w.dir, kept); err != nil {
		return "", err
	}
	_ = os.RemoveAll(filepath.Join(kept, reserveDir)) // It only takes up room.
	return kept, finishSalvage(w.dir)
}

// finishSalvage puts a store that was built in place of one that was set aside. A crash can come between those two renames.
func finishSalvage(dir string) error {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.Rename(dir+builtSuffix, dir); err != nil {
		return ignoreMissing(err)
	}
	return syncDir(filepath.Dir(dir))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// fill gives a new store what was recovered, as one snapshot.
func (w *wreck) fill(s *storage, members raft.Configuration) error {
	if w.source.open != nil {
		content, err := w.source.open()
		if err != nil {
			return err
		}
		if err := s.fsm.Restore(content); err != nil {
			return err
		}
	}
	for _, entry := range w.entries {
		if err := s.fsm.replay(entry); err != nil {
			return err
		}
	}
	index, term := max(w.lastIndex(), 1), max(w.term, s.fsm.meta.Epoch.Term, 1)
	if err := s.fsm.beginGeneration(index); err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, index, term, members, index, transport)
	if err != nil {
		return err
	}
	if err := writeSnapshot(s.fsm.db, sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return cmp.Or(sink.Close(), s.logs.Set([]byte(lineageKey), []byte(rand.Text())), s.logs.SetUint64([]byte(termKey), term))
}

// knownMembers returns the members that the wreck names or, if it names none, the others.
func (w *wreck) knownMembers(others []identity.Member) (members []identity.Member) {
	for _, server := range w.members.Servers {
		members = append(members, memberAt(server.Address))
	}
	if len(members) > 0 {
		return members
	}
	for _, member := range others {
		if !slices.Contains(members, member) {
			members = append(members, member)
		}
	}
	return members
}
