package cluster

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

// A node with no data cannot tell whether it is new or has lost its disk. A node that has forgotten its votes and its log must
// not vote. So a node with no data does not start raft until one of two things happens: every founder says that the cluster has
// never had a leader, or the leader demotes the node to a non-voter. The node gets its vote back once it has caught up.

const (
	lookForClusterEvery = 100 * time.Millisecond
	changeTimeout       = 5 * time.Second
)

// welcome is the leader's answer to a node with no data that asks to join.
type welcome struct {
	Lineage string `json:"lineage"`
	// Term keeps the node from following an earlier leader.
	Term uint64 `json:"term"`
}

// findCluster waits until a leader lets this node join. It returns nil if there is no cluster yet and the founders should start
// one.
func (w *Network) findCluster(ctx context.Context, log *slog.Logger) (*welcome, error) {
	w.blank.Store(true)
	defer w.blank.Store(false)
	self, told := w.Self().Name, ""
	founder := slices.ContainsFunc(w.Founders, func(m identity.Member) bool { return m.Name == self })
	for {
		var obstacles []string
		// A lone founder has no peer that could tell it whether the cluster already existed, so it needs the marker file.
		if _, err := os.Stat(w.FirstStartFile()); err != nil && founder && len(w.Founders) == 1 {
			obstacles = append(obstacles, "it may have lost its data, so name the other nodes under `peers`; or, to found an empty cluster, create "+w.FirstStartFile())
		}
		for _, r := range w.poll(ctx, slices.Concat(w.Founders, w.Peers), question{}) {
			switch {
			case r.Error != "":
				obstacles = append(obstacles, r.Name+": "+r.Error)
			case r.Leader.Name != "" && r.Leader.Name != self:
				asking, cancel := context.WithTimeout(ctx, changeTimeout)
				answer, err := ask[welcome](asking, w, r.Leader, "join", question{})
				cancel()
				if err == nil {
					return &answer, nil
				}
				obstacles = append(obstacles, r.Leader.Name+": "+err.Error())
			case !r.Fresh || !founder:
				obstacles = append(obstacles, r.Name+": it knows no leader")
			}
		}
		if len(obstacles) == 0 {
			return nil, nil //nolint:nilnil // There is no cluster yet.
		}
		waiting := strings.Join(slices.Compact(obstacles), "; ")
		w.waiting.Store(&waiting)
		if waiting != told {
			told = waiting
			log.Info("this node has no data, and waits for every founder or for a leader", "waiting", waiting)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lookForClusterEvery):
		}
	}
}

// Waiting says why a node with no data has not yet found its cluster.
func (w *Network) Waiting() string {
	if waiting := w.waiting.Load(); waiting != nil {
		return *waiting
	}
	return "it is starting"
}

// welcome demotes the joining node to a non-voter. That change commits without the joining node's vote, which proves that this
// node is still the leader.
func (n *Node) welcome(name string) (welcome, error) {
	if _, known := n.server(name); !known {
		return welcome{}, fault.New(fault.Refused, "%s is not a member; add it with `agentsctl cluster add`", name)
	}
	n.welcoming.Lock()
	defer n.welcoming.Unlock()
	n.welcomed++
	if err := n.await(n.raft.DemoteVoter(raft.ServerID(name), 0, changeTimeout).Error); err != nil {
		return welcome{}, explain(err)
	}
	return welcome{n.lineage, n.raft.CurrentTerm()}, nil
}

// AdmitPeer returns an error if a certificate's holder may not act as a node. n may be nil.
func (n *Node) AdmitPeer(peer identity.Holder) error {
	if peer.Role != identity.Node {
		return fault.New(fault.Refused, "only a node may do that, and %s is not one", peer.Name)
	}
	if n == nil {
		return nil
	}
	return n.Replica().View(func(tx *Tx) error {
		if _, gone := removedKeys.Get(tx, peer.Key); gone {
			return fault.New(fault.Refused, "the node %s was removed from the cluster; `agentsctl cluster add` gives it a new file", peer.Name)
		}
		return nil
	})
}
