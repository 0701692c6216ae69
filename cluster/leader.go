package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/hashicorp/raft"

	"agentsctl/domain/run"
)

// clusterIDs holds the cluster's id, which terminals remember.
var clusterIDs = Table[string]{Name: "cluster"}

// Leader is the right to read and write the store during one term.
type Leader struct {
	*Node
	ClusterID string
	Epoch     run.Epoch
	// Format is the store format that this term writes. It is below LatestFormat until every node has been upgraded.
	Format int
	// Committed, if set, is called for each transaction that is known to have committed. It must be set before the first
	// Update, and must not block.
	Committed func(Commit)
	// retired says that a restore has replaced the store, so this Leader may no longer use it.
	retired atomic.Bool
	scans   scanGuard
	// turns is read-locked by each attempt at an Update, and write-locked by an attempt that has to run alone.
	turns sync.RWMutex
}

// optimisticTries is how many conflicts an Update may have before it runs alone, with other updates waiting.
const optimisticTries = 3

// Replica returns a Leader that is only for reading this node's own copy of the store, which may be behind.
func (n *Node) Replica() *Leader { return &Leader{Node: n, Format: LatestFormat} }

// establish prepares a newly elected leader. It first waits until every earlier log entry is applied, because until then the
// store may be behind.
func (n *Node) establish(ctx context.Context) (*Leader, error) {
	l := &Leader{Node: n, Epoch: run.Epoch{Term: n.raft.CurrentTerm()}}
	if err := n.await(func() error { return n.raft.Barrier(0).Error() }); err != nil {
		return nil, explain(err)
	}
	stored, err := readMeta(n.fsm.db)
	if err != nil {
		return nil, err
	}
	l.Epoch.Generation = max(stored.Epoch.Generation, 1)
	l.Format = max(stored.Format, 1)
	if l.Format < n.fsm.latest() {
		// A member that is down must not delay the start of the term. ManageMembers asks again later.
		brief, cancel := context.WithTimeout(ctx, formatPatience)
		defer cancel()
		l.Format, err = l.raiseFormat(n.Poll(brief, nil))
		if err != nil {
			return nil, err
		}
	}
	err = l.Update(func(tx *Tx) error {
		staged.DeleteAll(tx, "") // These pieces are left from an interrupted restore.
		var known bool
		l.ClusterID, known = clusterIDs.Get(tx, "id")
		if !known {
			l.ClusterID = rand.Text()
			clusterIDs.Put(tx, "id", l.ClusterID)
		}
		return nil
	})
	return l, err
}

// formatPatience is how long a new leader waits to hear which formats the members know.
const formatPatience = 200 * time.Millisecond

// raiseFormat moves the store to the latest format that every member reads, and returns the store's format.
func (l *Leader) raiseFormat(members []Report) (int, error) {
	known := l.fsm.latest()
	for _, member := range members {
		known = min(known, member.Format)
	}
	if known <= l.Format {
		return l.Format, nil
	}
	return known, l.propose(batch{Format: known, Epoch: l.Epoch})
}

// restartTerm has this node establish its term afresh, with a new Leader.
func (l *Leader) restartTerm() {
	select {
	case l.restarts <- struct{}{}:
	default:
	}
}

// View calls read with a consistent view of the store. Writes to it are dropped.
func (l *Leader) View(read func(*Tx) error) error {
	l.open.RLock()
	defer l.open.RUnlock()
	_, err := l.transact(read)
	return err
}

// Update calls decide and commits what decide wrote, provided that nothing it read or scanned has changed since. Otherwise
// Update calls decide again, so decide must have no effect outside the transaction. After a few conflicts the transaction runs
// alone, so that quick transactions cannot starve a slow one.
func (l *Leader) Update(decide func(*Tx) error) error {
	l.open.RLock()
	defer l.open.RUnlock()
	for tries := 0; ; tries++ {
		turn := l.turns.RLocker()
		if tries >= optimisticTries {
			turn = &l.turns
		}
		if err := l.tryUpdate(turn, decide); !errors.Is(err, errConflict) {
			return err
		}
	}
}

func (l *Leader) tryUpdate(turn sync.Locker, decide func(*Tx) error) error {
	turn.Lock()
	defer turn.Unlock()
	watch, stopWatching := l.scans.watch()
	defer stopWatching()
	tx, err := l.transact(decide)
	if err != nil || len(tx.writes)+len(tx.appends) == 0 {
		return err
	}
	began := time.Now()
	err = l.scans.propose(watch, tx, func() error { return l.propose(tx.batch(l.Format, l.Epoch)) })
	if err == nil && l.Committed != nil {
		l.Committed(Commit{tx, time.Since(began)})
	}
	return err
}

func (l *Leader) transact(use func(*Tx) error) (*Tx, error) {
	if l.closed || l.retired.Load() {
		return nil, ErrNotLeader
	}
	if err := l.refusal(); err != nil {
		return nil, err
	}
	view := l.fsm.db.NewSnapshot()
	defer view.Close()
	tx := &Tx{view: view, reads: map[string]uint64{}, values: map[string][]byte{}, writes: map[string]json.RawMessage{}}
	err := use(tx)
	if errors.Is(tx.err, ErrStateDamaged) {
		l.halt(tx.err)
		return nil, l.refusal()
	}
	if tx.err != nil {
		return nil, fmt.Errorf("reading the store: %w", tx.err)
	}
	return tx, err
}

func (l *Leader) propose(b batch) error {
	entry, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return l.await(func() error { return l.replicate(entry) })
}

func (l *Leader) replicate(entry []byte) error {
	future := l.raft.Apply(entry, 0)
	// If a hand-over fails, this node stays the leader and its actors must still be working. So retry, and do not fail.
	for errors.Is(future.Error(), raft.ErrLeadershipTransferInProgress) {
		time.Sleep(5 * time.Millisecond)
		future = l.raft.Apply(entry, 0)
	}
	if err := future.Error(); err != nil {
		return explain(err)
	}
	refusal, _ := future.Response().(error)
	return refusal
}

func explain(err error) error {
	if err == nil || errors.Is(err, ErrNotLeader) {
		return err
	}
	for _, lost := range []error{raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrRaftShutdown} {
		if errors.Is(err, lost) {
			return ErrNotLeader
		}
	}
	// Raft steps down when it cannot write its log, as on a full disk.
	return fmt.Errorf("%w: writing the log: %w", ErrNotLeader, err)
}
