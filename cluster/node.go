// Package cluster is the replicated store: a raft log over records in pebble.
//
// It knows no rules. A leader reads records, decides, and proposes a batch of
// writes that holds only if those records are unchanged, so replicas agree
// whatever version of the rules each one has. A node is its cluster's only voter.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const (
	self          = "local"
	keptSnapshots = 2
	cachedEntries = 512
	// A small log keeps start-up quick: raft reads every entry after the snapshot.
	snapshotEvery = 2048
	snapshotCheck = 10 * time.Second
)

// Node is one member of the cluster.
type Node struct {
	raft *raft.Raft
	logs *raftboltdb.BoltStore
	fsm  *fsm

	mu         sync.Mutex
	watchers   map[*func([]string)]struct{}
	nextCommit chan struct{}

	// open is held for reading by each transaction, since pebble panics if used after Close.
	open   sync.RWMutex
	closed bool
}

// Open starts the node whose data is in dir, creating a cluster if there is none.
// The caller makes sure that no other process has dir open.
func Open(dir string, log *slog.Logger) (*Node, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	n := &Node{watchers: map[*func([]string)]struct{}{}, nextCommit: make(chan struct{})}
	var err error
	if n.fsm, err = openFSM(filepath.Join(dir, "state"), log, n.notify); err != nil {
		return nil, err
	}
	n.logs, err = raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "raft.db"),
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the log in %s: %w", dir, err), n.fsm.db.Close())
	}
	if err := n.startRaft(dir, log); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the store in %s: %w", dir, err), n.logs.Close(), n.fsm.db.Close())
	}
	return n, nil
}

func (n *Node) startRaft(dir string, log *slog.Logger) error {
	config := raft.DefaultConfig()
	config.LocalID = self
	config.SnapshotThreshold, config.TrailingLogs, config.SnapshotInterval = snapshotEvery, snapshotEvery, snapshotCheck
	config.Logger = hclog.FromStandardLogger(slog.NewLogLogger(log.Handler(), slog.LevelWarn), &hclog.LoggerOptions{Name: "raft", Level: hclog.Warn})

	// Raft never removes a snapshot that a crash left half written.
	partial, _ := fs.Glob(os.DirFS(dir), "snapshots/*.tmp")
	for _, name := range partial {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, config.Logger)
	if err != nil {
		return err
	}
	if config.NoSnapshotRestoreOnStart, err = n.fsm.covers(snapshots); err != nil {
		return err
	}
	logs, err := raft.NewLogCache(cachedEntries, n.logs)
	if err != nil {
		return err
	}
	address, transport := raft.NewInmemTransport(self)
	transport.Connect(address, transport)
	if err := n.bootstrap(config, snapshots, transport); err != nil {
		return err
	}
	if n.raft, err = raft.NewRaft(config, n.fsm, logs, n.logs, snapshots, transport); err != nil {
		return err
	}
	// A lone voter has nobody to wait for. If this fails, the usual timeout elects it.
	now := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: config.ProtocolVersion}}
	_ = transport.TimeoutNow(self, address, &now, &raft.TimeoutNowResponse{})
	return nil
}

func (n *Node) bootstrap(config *raft.Config, snapshots raft.SnapshotStore, transport raft.Transport) error {
	last, err := n.logs.LastIndex()
	if err != nil || last > 0 {
		return err
	}
	if n.fsm.meta.Applied > 0 {
		return errors.New("raft.db is missing or empty, but the state beside it is not; put raft.db back from a copy")
	}
	// Bootstrapping writes the term, then the first entry. After a crash between the
	// two, raft would see a cluster that has no voter.
	if err := n.logs.SetUint64([]byte("CurrentTerm"), 0); err != nil {
		return err
	}
	voters := raft.Configuration{Servers: []raft.Server{{ID: self, Address: self}}}
	return raft.BootstrapCluster(config, n.logs, n.logs, snapshots, transport, voters)
}

// Snapshot writes a snapshot now, and cuts the log behind it.
func (n *Node) Snapshot() error { return n.raft.Snapshot().Error() }

// Close stops the node. Transactions that come later fail with ErrNotLeader.
func (n *Node) Close() error {
	n.open.Lock()
	defer n.open.Unlock()
	n.closed = true
	return errors.Join(n.raft.Shutdown().Error(), n.logs.Close(), n.fsm.db.Close())
}

// Lead calls lead for each term in which this node leads, until ctx ends or lead
// fails. Its context ends with the term, and it must have returned before the next
// term's begins.
func (n *Node) Lead(ctx context.Context, lead func(context.Context, *Leader) error) error {
	for leading := false; ctx.Err() == nil; {
		if !leading {
			select {
			case leading = <-n.raft.LeaderCh():
			case <-ctx.Done():
			}
			continue
		}
		term, end := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() { done <- n.leadTerm(term, lead) }()
		var err error
		select {
		case leading = <-n.raft.LeaderCh(): // Even true means that the term is over: signals get dropped.
			end()
			err = <-done
		case err = <-done:
			leading = false
			end()
		}
		if err != nil && !errors.Is(err, ErrNotLeader) {
			return err
		}
	}
	return nil
}

func (n *Node) leadTerm(ctx context.Context, lead func(context.Context, *Leader) error) error {
	leader, err := n.establish()
	if err != nil {
		return err
	}
	return lead(ctx, leader)
}

// Watch calls changed with the keys of each commit, or with nil if any key may have
// changed, until stop is called. changed must not block.
func (n *Node) Watch(changed func(keys []string)) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers[&changed] = struct{}{}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.watchers, &changed)
	}
}

// NextCommit returns a channel that the next commit closes. Take it before
// reading, so that no change falls between the read and the wait.
func (n *Node) NextCommit() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.nextCommit
}

func (n *Node) notify(keys []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for changed := range n.watchers {
		(*changed)(keys)
	}
	close(n.nextCommit)
	n.nextCommit = make(chan struct{})
}
