package cluster

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	keptSnapshots = 2
	// sealFile covers what raft's own checksum leaves out: a snapshot's place in the log, and the cluster's members.
	sealFile = "seal"
)

// snapshotStore is raft's store of snapshots, with a seal on each.
type snapshotStore struct {
	*raft.FileSnapshotStore
	dir string
	// foundDamaged is called when a snapshot that raft asks for is damaged.
	foundDamaged func()
}

func openSnapshotStore(store string) (*snapshotStore, error) {
	s := &snapshotStore{dir: filepath.Join(store, "snapshots"), foundDamaged: func() {}}
	// Raft never removes a snapshot that a crash left half written.
	partial, _ := fs.Glob(os.DirFS(s.dir), "*.tmp")
	err := s.remove(partial)
	if err == nil {
		s.FileSnapshotStore, err = raft.NewFileSnapshotStoreWithLogger(store, keptSnapshots, hclog.NewNullLogger()) // It returns whatever it logs.
	}
	return s, err
}

func (s *snapshotStore) remove(ids []string) (err error) {
	for _, id := range ids {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, id)))
	}
	return err
}

func sealOf(meta raft.SnapshotMeta) []byte {
	return fmt.Appendf(nil, "%s %d %d %d %d %x", meta.ID, meta.Version, meta.Index, meta.Term, meta.ConfigurationIndex, raft.EncodeConfiguration(meta.Configuration))
}

// Create implements raft.SnapshotStore.
func (s *snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	seal := sealOf(raft.SnapshotMeta{ID: sink.ID(), Version: version, Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex})
	if err := replaceFile(filepath.Join(s.dir, sink.ID()+".tmp", sealFile), bytes.NewReader(seal)); err != nil {
		return nil, errors.Join(err, sink.Cancel())
	}
	return sink, nil
}

// Open implements raft.SnapshotStore.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.openSound(id)
	if err != nil {
		s.foundDamaged()
	}
	return meta, content, err
}

func (s *snapshotStore) openSound(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.FileSnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	seal, err := os.ReadFile(filepath.Join(s.dir, id, sealFile))
	sealed := bytes.Equal(seal, sealOf(*meta)) || errors.Is(err, fs.ErrNotExist) // The previous release wrote no seal.
	state, err := os.Stat(filepath.Join(s.dir, id, "state.bin"))
	if err != nil || state.Size() != meta.Size || !sealed || meta.ID != id || !strings.HasPrefix(id, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) {
		return nil, nil, errors.Join(errors.New("its meta.json is not what was written"), content.Close())
	}
	return meta, content, nil
}

// soundSnapshot is a snapshot that has passed its checksums. The zero value stands for the empty state.
type soundSnapshot struct {
	raft.SnapshotMeta
	// applied is the last entry that changed its state.
	applied uint64
}

// snapshotSurvey describes the snapshots of a store.
type snapshotSurvey struct {
	// latest is the latest one that is sound. unsound has the ids of those that are later, and flaw says what is wrong with the last.
	latest  soundSnapshot
	unsound []string
	flaw    error
	// index is the last entry that any of them was to hold.
	index uint64
}

func (s *snapshotStore) survey(knows int) (survey snapshotSurvey, err error) {
	type named struct {
		id          string
		term, index uint64
	}
	var all []named
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		found := named{id: entry.Name()}
		if _, err := fmt.Sscanf(found.id, "%d-%d-", &found.term, &found.index); err == nil && entry.IsDir() {
			all = append(all, found)
			survey.index = max(survey.index, found.index)
		}
	}
	// This is raft's own order, latest first.
	slices.SortFunc(all, func(a, b named) int {
		return cmp.Or(cmp.Compare(b.term, a.term), cmp.Compare(b.index, a.index), cmp.Compare(b.id, a.id))
	})
	for _, found := range all {
		meta, content, flaw := s.openSound(found.id)
		if flaw == nil {
			err = readSnapshot(content, knows, func(header snapshotHeader, _ *gob.Decoder) error {
				survey.latest = soundSnapshot{*meta, header.Applied}
				return nil
			})
			break
		}
		survey.unsound = append(survey.unsound, found.id)
		survey.flaw = cmp.Or[error](survey.flaw, &Damage{filepath.Join(s.dir, found.id), flaw})
	}
	return survey, err
}
