// Package cluster is the replicated store: a raft log over records in pebble.
//
// It knows no domain rules. A leader reads records, decides, and proposes a batch of writes that commits only if those records
// are unchanged. So replicas agree, whatever version of the rules each one has.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/identity"
)

const (
	// alone names the local controller, which is its cluster's only voter.
	alone         = "local"
	cachedEntries = 512
	// A small log keeps start-up quick: raft reads every entry after the snapshot.
	snapshotEvery = 2048
	snapshotCheck = 10 * time.Second
	// raftTimeout is how long a peer may take over one call.
	raftTimeout = 5 * time.Second
)

var aloneServer = raft.Server{ID: alone, Address: alone}

// Node is one member of the cluster.
type Node struct {
	*storage
	self identity.Member
	// network is nil for the local controller.
	network *Network
	lineage string

	config    *raft.Config
	raft      *raft.Raft
	transport raft.WithClose
	// restoring lets one backup at a time be staged.
	restoring sync.Mutex
	// handingOver counts the hand-overs under way.
	handingOver atomic.Int32
	// restarts receives requests to establish the current term afresh.
	restarts chan struct{}

	// leadersCommit is the commit index that the leader last told. Raft tells a follower only what that follower has stored.
	leadersCommit atomic.Uint64
	note          atomic.Pointer[note]
	// backedUp is the last entry in the automatic backup, if this process has made that.
	backedUp uint64
	// endUpkeep and shutDown return once keepUp and raft have ended.
	endUpkeep func()
	shutDown  func() error

	// welcoming is held while a member's vote is removed or granted. welcomed counts the votes that were removed from joining
	// nodes.
	welcoming sync.Mutex
	welcomed  int

	mu         sync.Mutex
	watchers   map[*func([]string)]struct{}
	nextCommit chan struct{}

	// open is held for reading by each transaction, since pebble panics if used after Close.
	open    sync.RWMutex
	closed  bool
	closing sync.Once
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
	if err := n.start(transport, func() error { return n.found(transport, aloneServer) }); err != nil {
		return nil, err
	}
	// A lone voter need not wait for an election timeout. If this call fails, the usual timeout elects the node.
	now := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: n.config.ProtocolVersion}}
	_ = transport.TimeoutNow(alone, address, &now, &raft.TimeoutNowResponse{})
	return n, nil
}

// Open starts a cluster's node. With no data, it first waits to found or to join the cluster.
func (w *Network) Open(ctx context.Context, log *slog.Logger) (*Node, error) {
	n, err := open(StoreDir(w.NodeFile), identity.Member{Name: w.Self().Name}, log)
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
	if err := n.start(transport, func() error {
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
	n.config.NoSnapshotRestoreOnStart = true // Opening the storage has done that.
	if n.storage, err = openStorage(dir, log, n.notify); err != nil {
		return nil, err
	}
	return n, nil
}

// start starts raft. If the node has no log, it calls ifBlank first. If start fails, it closes the node.
func (n *Node) start(transport raft.Transport, ifBlank func() error) error {
	// Raft uses the stores before NewRaft returns.
	var running atomic.Bool
	n.logs.isOnlyVoter = func() bool { return running.Load() && n.voters() == 1 }
	n.snapshots.foundDamaged = func() {
		if running.Load() {
			go n.Snapshot() //nolint:errcheck // Raft logs a failure, and asks for a snapshot again.
		}
	}
	err := n.starting(func() error {
		if n.blank {
			if err := ifBlank(); err != nil {
				return err
			}
		}
		lineage, _ := n.logs.Get([]byte(lineageKey)) // A cluster that was never recovered has an empty lineage.
		n.lineage = string(lineage)
		logs, err := raft.NewLogCache(cachedEntries, n.logs)
		if err == nil {
			n.raft, err = raft.NewRaft(n.config, n.fsm, logs, n.logs, n.snapshots, transport)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("starting the store in %s: %w", n.dir, err)
	}
	running.Store(true)
	n.shutDown = sync.OnceValue(func() error {
		_ = n.transport.Close() // This comes first, because raft's Shutdown waits for its calls, and so for their dials.
		return n.raft.Shutdown().Error()
	})
	context.AfterFunc(n.halted, func() { _ = n.shutDown() }) // Its heartbeats would keep another node from leading.

	upkeep, end := context.WithCancel(n.halted)
	var ended sync.WaitGroup
	ended.Go(func() { n.keepUp(upkeep) })
	n.endUpkeep = func() {
		end()
		ended.Wait()
	}
	return nil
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
func (n *Node) Snapshot() error { return n.await(n.raft.Snapshot().Error) }

// Close stops the node. Transactions that come later fail with ErrNotLeader.
func (n *Node) Close() (err error) {
	n.closing.Do(func() { err = n.stop() })
	return err
}

func (n *Node) stop() error {
	if n.network != nil {
		_ = n.network.listener.Close() // Peers keep redialling a closed port, but back off from one that rejects them.
	}
	n.disk.stop()
	closed := make(chan error, 1)
	go func() {
		n.endUpkeep()
		stopped := n.shutDown()
		n.open.Lock()
		defer n.open.Unlock()
		n.closed = true
		n.backUpIfDue()
		closed <- errors.Join(stopped, n.close())
	}()
	select {
	case err := <-closed:
		return err
	case <-n.abandoned:
		return nil // The next start treats this as a crash.
	}
}

// Lead calls lead for each term in which this node is the leader, until ctx ends, lead fails or the node halts. The context that
// lead gets ends with the term. Lead waits for one call to return before it makes the call for the next term.
func (n *Node) Lead(ctx context.Context, lead func(context.Context, *Leader) error) error {
	defer context.AfterFunc(ctx, n.disk.stop)()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.halted, cancel)()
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
			return cmp.Or(context.Cause(n.halted), err)
		}
	}
	return context.Cause(n.halted)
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
