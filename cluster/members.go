package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

// manageEvery is how often a leader looks at its members while one has no vote.
const manageEvery = 100 * time.Millisecond

// These tables say which clients and nodes have access. A restore leaves them unchanged, because they belong with this
// cluster's certificate authority.
var (
	// Credentials holds the clients' credentials, by name.
	Credentials = Table[identity.Credential]{Name: accessPrefix + "credential"}
	// memberKeys maps each node's name to its key. removedKeys maps the key of each removed node to its name.
	memberKeys  = Table[string]{Name: accessPrefix + "member"}
	removedKeys = Table[string]{Name: accessPrefix + "removed"}
)

const accessPrefix = "access-"

func (n *Node) servers() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

func (n *Node) server(name string) (raft.Server, bool) {
	servers := n.servers()
	if i := slices.IndexFunc(servers, func(s raft.Server) bool { return string(s.ID) == name }); i >= 0 {
		return servers[i], true
	}
	return raft.Server{}, false
}

func (n *Node) voters() (count int) {
	for _, server := range n.servers() {
		if server.Suffrage == raft.Voter {
			count++
		}
	}
	return count
}

// Name returns this node's name.
func (n *Node) Name() string { return n.self.Name }

// KnownLeader returns the leader as far as this node knows. The name is empty if it knows of no leader.
func (n *Node) KnownLeader() identity.Member {
	address, _ := n.raft.LeaderWithID()
	return memberAt(address)
}

// Standing is a node's own view of its raft state.
type Standing struct {
	Leader          string
	Leads, Voter    bool
	Members         int
	Term            uint64
	Applied, Commit uint64
	Room            Room
}

// MostBehind is how many committed entries a node may have left to apply, and still count as caught up.
const MostBehind = 100

// Standing returns this node's raft state, without asking any other node.
func (n *Node) Standing() Standing {
	self, member := n.server(n.self.Name)
	leader := n.KnownLeader().Name
	return Standing{
		Leader: leader, Leads: leader == n.self.Name, Voter: member && self.Suffrage == raft.Voter, Members: len(n.servers()),
		Term: n.raft.CurrentTerm(), Applied: n.raft.AppliedIndex(), Commit: max(n.raft.CommitIndex(), n.leadersCommit.Load()), Room: n.disk.room(),
	}
}

// ManageMembers runs until ctx ends. It gives a vote to each member that has caught up, records the members' keys, and moves
// the store to a later format once every member can read it. At least once a period, it calls polled with the members' reports.
func (l *Leader) ManageMembers(ctx context.Context, period time.Duration, files func() []string, polled func([]Report)) {
	for last := (time.Time{}); ctx.Err() == nil; {
		if time.Since(last) >= period || slices.ContainsFunc(l.servers(), func(s raft.Server) bool { return s.Suffrage != raft.Voter }) {
			last = time.Now()
			polled(l.manageMembers(ctx, files()))
		}
		select {
		case <-ctx.Done():
		case <-time.After(manageEvery):
		}
	}
}

// manageMembers makes one pass over the members. Whatever fails is tried again in the next pass.
func (l *Leader) manageMembers(ctx context.Context, files []string) []Report {
	l.welcoming.Lock()
	committed, welcomed := l.raft.CommitIndex(), l.welcomed
	l.welcoming.Unlock()
	reports := l.Poll(ctx, files)
	for _, r := range reports {
		if r.Error != "" || r.Voter || r.Applied < committed || r.Format < l.Format {
			continue
		}
		l.welcoming.Lock()
		// Since it answered, the member may have lost its disk again or been removed.
		if _, member := l.server(r.Name); member && l.welcomed == welcomed {
			_ = l.await(l.raft.AddVoter(raft.ServerID(r.Name), raft.ServerAddress(r.String()), 0, changeTimeout).Error)
		}
		l.welcoming.Unlock()
	}
	if raised, err := l.raiseFormat(reports); err == nil && raised > l.Format {
		l.restartTerm() // The records are migrated at the start of a term.
	}
	_ = l.noteKeys(reports)
	l.leaveFullDisk(ctx, reports)
	return reports
}

// leaveFullDisk hands the leadership to a node that has room, if this one has too little to take new work.
func (l *Leader) leaveFullDisk(ctx context.Context, reports []Report) {
	if l.disk.room() == Enough {
		return
	}
	for _, r := range reports {
		if r.Voter && r.Name != l.self.Name && r.Ready() && l.HandOver(ctx, r.Name) == nil {
			return
		}
	}
}

// noteKeys records the members' keys that are not yet known. Those are the founders' keys, since founders never go through Add.
func (l *Leader) noteKeys(reports []Report) error {
	return l.Update(func(tx *Tx) error {
		for _, r := range reports {
			_, noted := memberKeys.Get(tx, r.Name)
			if certificate, err := identity.ParseCertificate(r.Certificate); err == nil && !noted {
				memberKeys.Put(tx, r.Name, identity.HolderOf(certificate).Key)
			}
		}
		return nil
	})
}

func (l *Leader) onlyInACluster() error {
	if l.network == nil {
		return fault.New(fault.Refused, "the local controller is one node; make a cluster with `agentsctl cluster init`, and name it with --context")
	}
	return nil
}

// Add makes a node a member. It gets a vote once it runs and has caught up.
func (l *Leader) Add(member identity.Member, key string) error {
	if err := l.onlyInACluster(); err != nil {
		return err
	}
	servers := l.servers()
	for _, server := range servers {
		other := memberAt(server.Address)
		if other != member && (other.Name == member.Name || other.Address == member.Address) {
			return fault.New(fault.Refused, "%s is a member already; first: agentsctl cluster remove %s", other, other.Name)
		}
	}
	_, again := l.server(member.Name)
	if !again && len(servers) == identity.MaxNodes {
		return fault.New(fault.Refused, "a cluster has at most %d nodes; remove one first", identity.MaxNodes)
	}
	if err := l.Update(func(tx *Tx) error {
		if was, _ := memberKeys.Get(tx, member.Name); again && was != key {
			return fault.New(fault.Refused, "%s is a member already. If it has lost its data, start it again with its node.yaml; if that is lost too, remove it first", member.Name)
		}
		memberKeys.Put(tx, member.Name, key)
		return nil
	}); err != nil || again {
		return err
	}
	server := serverFor(member, raft.Nonvoter)
	return explain(l.await(l.raft.AddNonvoter(server.ID, server.Address, 0, changeTimeout).Error))
}

// Remove ends a node's membership, and refuses its certificate from then on. If that node is the leader, it hands the
// leadership over and returns ErrNotLeader, so that the next leader does the removal.
func (l *Leader) Remove(ctx context.Context, name string) error {
	if err := l.onlyInACluster(); err != nil {
		return err
	}
	reports, voters, sound := l.Poll(ctx, nil), 0, 0
	if err := l.noteKeys(reports); err != nil {
		return err
	}
	for _, r := range reports {
		if r.Voter && r.Name != name {
			voters++
			if r.Error == "" && r.Started && r.Room != None {
				sound++
			}
		}
	}
	_, member := l.server(name)
	switch {
	case member && sound <= voters/2:
		return fault.New(fault.Refused, "without %s, %d of %d voting nodes would answer, which is no quorum; bring others back, or add one first", name, sound, voters)
	case name == l.self.Name:
		return cmp.Or(l.HandOver(ctx, ""), ErrNotLeader)
	case member:
		l.welcoming.Lock()
		err := l.await(l.raft.RemoveServer(raft.ServerID(name), 0, changeTimeout).Error)
		l.welcoming.Unlock()
		if err != nil {
			return explain(err)
		}
	}
	return l.Update(func(tx *Tx) error {
		key, known := memberKeys.Get(tx, name)
		if !known && !member {
			return fault.New(fault.NotFound, "node %q not found; `agentsctl cluster status` shows the nodes", name)
		}
		if known {
			removedKeys.Put(tx, key, name)
		}
		return nil
	})
}

// HandOver passes the leadership to the named node or, with no name, to the first that answers.
func (n *Node) HandOver(ctx context.Context, name string) error {
	if _, known := n.server(name); name != "" && !known {
		return fault.New(fault.NotFound, "node %q not found; `agentsctl cluster status` shows the nodes", name)
	}
	n.handingOver.Add(1)
	defer n.handingOver.Add(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	asked, answers := 0, make(chan Report, identity.MaxNodes)
	for _, server := range n.servers() {
		if peer := memberAt(server.Address); server.Suffrage == raft.Voter && peer.Name != n.self.Name && cmp.Or(name, peer.Name) == peer.Name {
			asked++
			go func() { answers <- n.network.reportOf(ctx, peer, question{}) }()
		}
	}
	code, failure := fault.Refused, errors.New("no other node has a vote")
	for range asked {
		r := <-answers
		failure = errors.New(r.Name + ": " + cmp.Or(r.Error, "it has no data"))
		if r.Room != Enough {
			failure = errors.New(r.Name + ": its disk is full")
		} else if r.Started {
			failure = n.await(n.raft.LeadershipTransferToServer(raft.ServerID(r.Name), raft.ServerAddress(r.String())).Error)
			if failure == nil {
				return nil
			}
			code = fault.Unavailable // The node is up, and only behind or slow, so a retry may succeed.
		}
		if n.raft.State() != raft.Leader {
			return ErrNotLeader
		}
	}
	return fault.New(code, "the leadership was not handed over: %v; see `agentsctl cluster status`", failure)
}
