package cluster

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/domain/run"
)

// Survivor is a node that is not running, opened to rebuild a cluster from.
type Survivor struct {
	node *Node
	// Members are the cluster's members as this node last knew them.
	Members []identity.Member
	// LastWrite is the time of the node's last log entry, or zero if that is not known.
	LastWrite time.Time
	LastIndex uint64
}

// OpenSurvivor opens a stopped node's data, and changes nothing. The caller makes sure that no other process has the data open.
func OpenSurvivor(file identity.NodeFile, log *slog.Logger) (*Survivor, error) {
	proof, err := file.Load()
	if err != nil {
		return nil, err
	}
	n, err := open(storeDir(file), identity.Member{Name: proof.Name}, log)
	if err != nil {
		return nil, err
	}
	s := &Survivor{node: n}
	if err := s.survey(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func storeDir(file identity.NodeFile) string { return filepath.Join(file.Data, "store") }

func (s *Survivor) survey() error {
	n := s.node
	var known raft.Configuration
	snapshots, err := n.snapshots.List()
	if len(snapshots) > 0 {
		known, s.LastIndex = snapshots[0].Configuration, snapshots[0].Index
	}
	last, errLast := n.logs.LastIndex()
	for err = errors.Join(err, errLast); err == nil && s.LastIndex < last; s.LastIndex++ {
		var entry raft.Log
		if err = n.logs.GetLog(s.LastIndex+1, &entry); entry.Type == raft.LogConfiguration {
			known = raft.DecodeConfiguration(entry.Data)
		}
		s.LastWrite = entry.AppendedAt
	}
	for _, server := range known.Servers {
		s.Members = append(s.Members, memberAt(server.Address))
	}
	if err == nil && (s.LastIndex <= 1 || len(s.Members) == 0) {
		return fault.New(fault.Refused, "this node has no data to recover from; choose another, or restore a backup into a new cluster")
	}
	return err
}

// Recover makes the node its cluster's only voter, under a new generation and lineage. The
// others stay members, and get their votes back when they join with no data.
func (s *Survivor) Recover() error {
	n := s.node
	var members raft.Configuration
	for _, member := range s.Members {
		suffrage := raft.Nonvoter
		if member.Name == n.self.Name {
			suffrage = raft.Voter
		}
		members.Servers = append(members.Servers, serverFor(member, suffrage))
	}
	// The lineage is changed first. A crash right after that leaves a node that is isolated, and cannot mislead the others.
	if err := n.logs.Set([]byte(lineageKey), []byte(rand.Text())); err != nil {
		return err
	}
	_, transport := raft.NewInmemTransport("")
	state := &recovering{fsm: n.fsm}
	err := raft.RecoverCluster(n.config, state, n.logs, n.logs, n.snapshots, transport, members)
	if state.taken != nil {
		state.taken.Release() // RecoverCluster does not release the snapshot.
	}
	return err
}

// recovering raises the generation just before raft takes the snapshot that it will start from.
type recovering struct {
	*fsm
	taken raft.FSMSnapshot
}

func (r *recovering) Snapshot() (_ raft.FSMSnapshot, err error) {
	if err := r.commit(batch{Format: r.meta.Format, Epoch: run.Epoch{Generation: nextGeneration(r.meta.Epoch.Generation)}}, r.meta.Applied); err != nil {
		return nil, err
	}
	r.taken, err = r.fsm.Snapshot()
	return r.taken, err
}

// Name returns the node's name.
func (s *Survivor) Name() string { return s.node.Name() }

// Close closes the node's data.
func (s *Survivor) Close() error { return errors.Join(s.node.logs.Close(), s.node.fsm.db.Close()) }
