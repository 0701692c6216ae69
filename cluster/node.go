// Package cluster is the replicated store: a raft log over records in pebble.
//
// It knows no domain rules. A leader reads records, decides, and proposes a batch of writes that commits only if those records
// are unchanged. So replicas agree, whatever version of the rules each one has.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"agentsctl/domain/identity"
)

const (
	// alone names the local controller, which is its cluster's only voter.
	alone         = "local"
	keptSnapshots = 2
	cachedEntries = 512
	// A small log keeps start-up quick: raft reads every entry after the snapshot.
	snapshotEvery = 2048
	snapshotCheck = 10 * time.Second
	// raftTimeout is how long a peer may take over one call.
	raftTimeout = 5 * time.Second

	// Keys in raft's stable store.
	termKey    = "CurrentTerm"
	lineageKey = "Lineage"
)

// Node is one member of the cluster.
type Node struct {
	self identity.Member
	// network is nil for the local controller.
	network *Network
	lineage string

	config    *raft.Config
	raft      *raft.Raft
	logs      *raftboltdb.BoltStore
	transport raft.WithClose
	snapshots raft.SnapshotStore
	fsm       *fsm
	// restoring lets one backup at a time be staged.
	restoring sync.Mutex
	// handingOver counts the hand-overs under way.
	handingOver atomic.Int32
	// restarts receives requests to establish the current term afresh.
	restarts chan struct{}

	// welcoming is held while a member's vote is removed or granted. welcomed counts the votes that were removed from joining
	// nodes.
	welcoming sync.Mutex
	welcomed  int

	mu         sync.Mutex
	watchers   map[*func([]string)]struct{}
	nextCommit chan struct{}

	// open is held for reading by each transaction, since pebble panics if used after Close.
	open   sync.RWMutex
	closed bool
}

// Open starts the local controller's node, whose data is in dir, creating it if need be.
// The caller makes sure that no other process has dir open.
func Open(dir string, log *slog.Logger) (*Node, error) {
	n, err := open(dir, identity.Member{Name: alone}, log)
	if err != nil {
		return nil, err
	}
	address, transport := raft.NewInmemTransport(alone)
	transport.Connect(address, transport)
	n.transport = transport
	if err := n.start(dir, transport, func() error { return n.found(transport, raft.Server{ID: alone, Address: alone}) }); err != nil {
		return nil, err
	}
	// A lone voter need not wait for an election timeout. If this call fails, the usual timeout elects the node.
	now := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: n.config.ProtocolVersion}}
	_ = transport.TimeoutNow(alone, address, &now, &raft.TimeoutNowResponse{})
	return n, nil
}

// Open starts a cluster's node. With no data, it first waits to found or to join the cluster.
func (w *Network) Open(ctx context.Context, log *slog.Logger) (*Node, error) {
	dir := storeDir(w.NodeFile)
	n, err := open(dir, identity.Member{Name: w.Self().Name}, log)
	if err != nil {
		return nil, err
	}
	n.network = w
	n.config.HeartbeatTimeout, n.config.ElectionTimeout, n.config.LeaderLeaseTimeout = w.ElectionTimeout, w.ElectionTimeout, w.ElectionTimeout
	if every := uint64(w.SnapshotEvery); every > 0 {
		n.config.SnapshotThreshold = every
		n.config.TrailingLogs = every
		n.config.SnapshotInterval = w.ElectionTimeout
	}
	for _, member := range slices.Concat(w.Founders, w.Peers) {
		if member.Name == n.self.Name {
			n.self = member
		}
	}
	transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: raftStream{w.raft, n}, Logger: n.config.Logger, MaxPool: 3, Timeout: raftTimeout, MsgpackUseNewTimeFormat: true,
		// No pipelining: after a follower's refusal, raft 1.7 can block for ever on sending the next
		// request, which strands that follower and hangs Shutdown.
		MaxRPCsInFlight: 1,
	})
	n.transport = transport
	if err := n.start(dir, transport, func() error {
		welcome, err := w.findCluster(ctx, log)
		if err != nil {
			return err
		}
		if welcome != nil {
			return errors.Join(n.logs.Set([]byte(lineageKey), []byte(welcome.Lineage)), n.logs.SetUint64([]byte(termKey), welcome.Term))
		}
		var founders []raft.Server
		for _, founder := range w.Founders {
			founders = append(founders, serverFor(founder, raft.Voter))
		}
		if err := n.found(transport, founders...); err != nil || len(founders) > 1 {
			return err
		}
		return errors.Join(os.Remove(w.FirstStartFile()), syncDir(w.Data))
	}); err != nil {
		return nil, err
	}
	n.Watch(func(keys []string) {
		if slices.ContainsFunc(keys, func(key string) bool { _, removed := removedKeys.ID(key); return removed }) {
			go w.hangUpOnRemoved(n)
		}
	})
	w.node.Store(n)
	return n, nil
}

// open opens a node's data, and starts nothing.
func open(dir string, self identity.Member, log *slog.Logger) (n *Node, err error) {
	n = &Node{
		self: self, config: raft.DefaultConfig(), restarts: make(chan struct{}, 1),
		watchers: map[*func([]string)]struct{}{}, nextCommit: make(chan struct{}),
	}
	n.config.LocalID = raft.ServerID(self.Name)
	n.config.SnapshotThreshold = snapshotEvery
	n.config.TrailingLogs = snapshotEvery
	n.config.SnapshotInterval = snapshotCheck
	n.config.ShutdownOnRemove = false
	n.config.Logger = raftLogger(log)

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Raft never removes a snapshot that a crash left half written.
	partial, _ := fs.Glob(os.DirFS(dir), "snapshots/*.tmp")
	for _, name := range partial {
		if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	n.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, keptSnapshots, n.config.Logger)
	if err != nil {
		return nil, err
	}
	n.fsm, err = openFSM(filepath.Join(dir, "state"), log, n.notify)
	if err != nil {
		return nil, err
	}
	n.logs, err = raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "raft.db"),
		BoltOptions: &bbolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("opening the log in %s: %w", dir, err), n.fsm.db.Close())
	}
	return n, nil
}

// start starts raft. If the node has no log, it calls ifBlank first. If start fails, it closes the node.
func (n *Node) start(dir string, transport raft.Transport, ifBlank func() error) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("starting the store in %s: %w", dir, err), n.logs.Close(), n.fsm.db.Close())
		}
	}()
	last, errLast := n.logs.LastIndex()
	term, _ := n.logs.GetUint64([]byte(termKey))
	snapshots, err := n.snapshots.List()
	switch err = errors.Join(err, errLast); {
	case err != nil || last > 0 || term > 0 && len(snapshots) > 0:
	case n.fsm.meta.Applied > 0 || len(snapshots) > 0:
		err = errors.New("raft.db is missing or empty, but the state beside it is not; put raft.db back from a copy or, in a cluster, empty the data directory")
	default:
		err = ifBlank()
	}
	if err != nil {
		return err
	}
	lineage, _ := n.logs.Get([]byte(lineageKey)) // A cluster that was never recovered has an empty lineage.
	n.lineage = string(lineage)
	n.config.NoSnapshotRestoreOnStart, err = n.fsm.covers(n.snapshots)
	if err != nil {
		return err
	}
	logs, err := raft.NewLogCache(cachedEntries, n.logs)
	if err == nil {
		n.raft, err = raft.NewRaft(n.config, n.fsm, logs, n.logs, n.snapshots, transport)
	}
	return err
}

func (n *Node) found(transport raft.Transport, founders ...raft.Server) error {
	// Bootstrapping writes the term, then the first entry. After a crash between the
	// two, raft would see a cluster that has no voter.
	if err := n.logs.SetUint64([]byte(termKey), 0); err != nil {
		return err
	}
	return raft.BootstrapCluster(n.config, n.logs, n.logs, n.snapshots, transport, raft.Configuration{Servers: founders})
}

// Snapshot writes a snapshot now, and truncates the log up to it.
func (n *Node) Snapshot() error { return n.raft.Snapshot().Error() }

// Close stops the node. Transactions that come later fail with ErrNotLeader.
func (n *Node) Close() error {
	if n.network != nil {
		_ = n.network.listener.Close() // Peers keep redialling a closed port, but back off from one that rejects them.
	}
	_ = n.transport.Close() // This comes first, because raft's Shutdown waits for its calls, and so for their dials.
	stopped := n.raft.Shutdown().Error()
	n.open.Lock()
	defer n.open.Unlock()
	n.closed = true
	return errors.Join(stopped, n.logs.Close(), n.fsm.db.Close())
}

// Lead calls lead for each term in which this node is the leader, until ctx ends or lead fails. The context that lead gets ends
// with the term. Lead waits for one call to return before it makes the call for the next term.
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
		case leading = <-n.raft.LeaderCh(): // Raft drops signals, so even true means that the previous term is over.
			end()
			err = <-done
		case <-n.restarts:
			end()
			err = <-done
		case err = <-done:
			// The node can still be the leader after the term failed to start, as when a hand-over fails.
			leading = errors.Is(err, ErrNotLeader) && n.raft.State() == raft.Leader
			end()
		}
		if err != nil && !errors.Is(err, ErrNotLeader) {
			return err
		}
	}
	return nil
}

func (n *Node) leadTerm(ctx context.Context, lead func(context.Context, *Leader) error) error {
	leader, err := n.establish(ctx)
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
