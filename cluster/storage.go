package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

const logFile = "raft.db"

// storage is a node's files: the log and the snapshots, which are the truth, and the state that follows from them.
type storage struct {
	*halter
	dir       string
	disk      *disk
	mark      *mark
	logs      *logStore
	snapshots *snapshotStore
	fsm       *fsm
	// blank says that the node has never had an entry.
	blank bool
}

// openStorage checks a node's files, and rebuilds its state if that cannot be trusted. If the log or the snapshots lack anything
// that the node has had, it returns a *Damage, and leaves the files as they are.
func openStorage(dir string, log *slog.Logger, changed func([]string)) (*storage, error) {
	s := &storage{halter: newHalter(), dir: dir}
	s.disk = newDisk(dir, s.halter)
	if err := cmp.Or(finishSalvage(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	if s.disk.free() != Enough {
		s.disk.release(reserveFiles)
	}
	if s.disk.free() == None {
		return nil, s.disk.errFull()
	}
	if err := s.starting(func() error { return s.open(log, changed) }); err != nil {
		return nil, err
	}
	return s, nil
}

// starting makes one step of a node's start, and closes the files if that fails.
func (s *storage) starting(step func() error) error {
	result := make(chan error, 1)
	go func() { result <- step() }()
	select {
	case err := <-result:
		if err != nil {
			return errors.Join(err, s.close())
		}
		return nil
	case <-s.abandoned:
		return context.Cause(s.halted)
	}
}

func (s *storage) open(log *slog.Logger, changed func([]string)) (err error) {
	if s.mark, err = openMark(s.dir); err != nil {
		return err
	}
	if s.snapshots, err = openSnapshotStore(s.dir); err != nil {
		return err
	}
	state := peekAtMeta(s.dir)
	if err := checkFormat("the store in "+s.dir, state.Format, LatestFormat); err != nil {
		return err
	}
	applied := max(state.Applied, s.mark.applied)
	snapshots, err := s.snapshots.survey(LatestFormat)
	if err != nil {
		return err
	}
	if err := s.checkLog(snapshots, applied); err != nil {
		return err
	}
	for _, id := range snapshots.unsound {
		log.Warn("removing a damaged snapshot, which the log makes up for", "snapshot", id)
	}
	if err := s.snapshots.remove(snapshots.unsound); err != nil {
		return err
	}
	s.mark.noteApplied(applied)
	if !stateIsTrusted(s.dir) {
		if err := os.RemoveAll(filepath.Join(s.dir, stateDir)); err != nil {
			return err
		}
	}
	if s.logs, err = openLogStore(filepath.Join(s.dir, logFile), s.disk, s.mark); err != nil {
		return err
	}
	if s.fsm, err = openFSM(s.disk, s.mark, log, changed); err != nil {
		return err
	}
	s.logs.syncState = s.fsm.sync
	return s.catchUp(snapshots.latest, applied)
}

// checkLog makes sure that the latest sound snapshot and the log together hold every entry that the node is known to have had.
func (s *storage) checkLog(snapshots snapshotSurvey, applied uint64) error {
	path, base := filepath.Join(s.dir, logFile), snapshots.latest
	found, err := readLog(path, func(*raft.Log) {})
	reach := found.reach(base.Index)
	switch {
	case err != nil:
		return err
	case found.last == 0 && applied == 0 && snapshots.index == 0:
		s.blank = true
	case found.term == 0:
		return damaged(path, "it is missing or empty, but the files beside it are not")
	case reach < found.last && snapshots.flaw == nil && base.Index == 0:
		return damaged(s.snapshots.dir, "the log lacks the entries before %d, and no snapshot has them", found.whole)
	case reach < found.last:
		return cmp.Or(snapshots.flaw, damaged(path, "it lacks entries between %d, where the last snapshot ends, and %d", base.Index, found.whole))
	case max(reach, base.applied) < max(applied, snapshots.index):
		return cmp.Or(snapshots.flaw, damaged(path, "it ends at entry %d, but this node has had entry %d, so it is an older copy or has lost its end", reach, max(applied, snapshots.index)))
	case found.term < s.mark.term:
		return damaged(path, "it is at term %d, but this node has been in term %d, so it is an older copy", found.term, s.mark.term)
	}
	return nil
}

// catchUp brings the state to an entry that is known to be committed. So a node that finds no leader still knows what it knew.
func (s *storage) catchUp(base soundSnapshot, committed uint64) error {
	if s.fsm.meta.Applied < base.applied {
		_, content, err := s.snapshots.Open(base.ID)
		if err == nil {
			err = s.fsm.Restore(content)
		}
		if err != nil {
			return fmt.Errorf("restoring the snapshot %s: %w", base.ID, err)
		}
	}
	for index := max(s.fsm.meta.Applied, base.Index) + 1; index <= committed; index++ {
		var entry raft.Log
		if err := s.logs.GetLog(index, &entry); err != nil {
			return err
		}
		if err := s.fsm.replay(&entry); err != nil {
			return err
		}
	}
	return nil
}

// close closes whatever is open.
func (s *storage) close() (err error) {
	if s.logs != nil {
		err = s.logs.bolt.Close()
	}
	if s.fsm != nil {
		closed := s.fsm.db.Close()
		if errors.Is(context.Cause(s.halted), ErrStateDamaged) {
			closed = os.RemoveAll(filepath.Join(s.dir, fingerprintFile))
		} else if closed == nil {
			vouchForState(s.dir)
		}
		err = errors.Join(err, closed)
	}
	if s.mark != nil {
		err = errors.Join(err, s.mark.close())
	}
	s.disk.reserve()
	return err
}
