package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"
)

// logStore is raft's log and stable store, with checksums. The leader that proposes an entry sets its checksum, which then travels
// with the entry. Every node checks it before it stores the entry, and whenever it reads the entry back.
type logStore struct {
	bolt *raftboltdb.BoltStore
	path string
	disk *disk
	mark *mark
	// isOnlyVoter says that no other node could take over if a write failed.
	isOnlyVoter func() bool
	// syncState makes the state durable.
	syncState func()
}

func openLogStore(path string, d *disk, m *mark) (*logStore, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        path,
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return &logStore{bolt: bolt, path: path, disk: d, mark: m, isOnlyVoter: func() bool { return false }, syncState: func() {}}, nil
}

// giveUp halts the node for damage to its log. The state is then the only copy of the latest writes, so it is synced first.
func (s *logStore) giveUp(reason error) {
	const patience = 5 * time.Second
	synced := make(chan struct{})
	go func() {
		defer close(synced)
		s.syncState()
	}()
	select {
	case <-synced:
	case <-time.After(patience):
	}
	s.disk.park(&Damage{s.path, reason})
}

// guard makes a call of bolt's. The file was sound when it was opened, but bolt panics or faults if it has been damaged since.
func (s *logStore) guard(call func() error) error {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			s.giveUp(errors.New("it can no longer be read"))
		}
	}()
	return call()
}

// write makes a change. If the disk is full, it either waits for room or returns that error.
func (s *logStore) write(waits bool, change func() error) error {
	for {
		err := s.guard(change)
		s.disk.noteLogWrite(err)
		if !isFull(err) {
			return err
		}
		if !waits {
			s.disk.release(workFiles)
			return err
		}
		s.disk.awaitRoom()
	}
}

func (s *logStore) index(find func() (uint64, error)) (index uint64, err error) {
	err = s.guard(func() error {
		index, err = find()
		return err
	})
	return index, err
}

func (s *logStore) FirstIndex() (uint64, error) { return s.index(s.bolt.FirstIndex) }
func (s *logStore) LastIndex() (uint64, error)  { return s.index(s.bolt.LastIndex) }

// GetLog never returns a damaged entry, so none is applied or sent to another node.
func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	err := s.guard(func() error { return s.bolt.GetLog(index, entry) })
	if err == nil {
		err = checkEntry(entry, index)
	}
	if err != nil && !errors.Is(err, raft.ErrLogNotFound) && !errors.Is(err, berrors.ErrDatabaseNotOpen) {
		s.giveUp(err)
	}
	return err
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs gives its checksum to an entry that has none. On the leader, that is before raft sends the entry to anyone.
func (s *logStore) StoreLogs(entries []*raft.Log) error {
	for _, entry := range entries {
		if len(entry.Extensions) == 0 {
			entry.Extensions = checksumOf(entry)
		} else if err := checkEntry(entry, entry.Index); err != nil {
			return fmt.Errorf("refusing what the leader sent: %w", err)
		}
	}
	// A leader that fails here steps down, which helps only if another node can lead.
	return s.write(s.isOnlyVoter(), func() error { return s.bolt.StoreLogs(entries) })
}

func (s *logStore) DeleteRange(first, last uint64) error {
	return s.write(false, func() error { return s.bolt.DeleteRange(first, last) })
}

// Set never returns an error, since raft would panic.
func (s *logStore) Set(key, value []byte) error {
	if err := s.write(true, func() error { return s.bolt.Set(key, value) }); err != nil {
		s.disk.park(fmt.Errorf("writing %s: %w", s.path, err))
	}
	return nil
}

func (s *logStore) Get(key []byte) (value []byte, err error) {
	err = s.guard(func() error {
		value, err = s.bolt.Get(key)
		return err
	})
	return value, err
}

func (s *logStore) SetUint64(key []byte, number uint64) error {
	if stored, err := s.GetUint64(key); err == nil && stored == number {
		return nil // Raft writes its term back as it starts.
	}
	err := s.Set(key, withChecksum(binary.BigEndian.AppendUint64(nil, number)))
	if string(key) == termKey {
		s.mark.noteTerm(number)
	}
	return err
}

func (s *logStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	number, ok := decodeNumber(value)
	if !ok {
		s.giveUp(fmt.Errorf("%s fails its checksum", key))
	}
	return number, nil
}
