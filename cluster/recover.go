package cluster

import (
	"crypto/rand"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

// Survivor is a node that is not running, opened to rebuild a cluster from.
type Survivor struct {
	Name string
	// Members are the cluster's members as this node last knew them.
	Members []identity.Member
	// LastIndex is the last entry that a recovery keeps. LastWrite is its time, or zero if that is not known.
	LastIndex uint64
	LastWrite time.Time
	// Damage is nil if the node's files are sound. Otherwise Lost counts the entries that the node had applied and cannot recover.
	Damage *Damage
	Lost   uint64

	log *slog.Logger
	// One of these is set.
	node  *Node
	wreck *wreck
}

// OpenSurvivor opens a stopped node's data. The caller makes sure that no other process has the data open.
func OpenSurvivor(file identity.NodeFile, log *slog.Logger) (*Survivor, error) {
	proof, err := file.Load()
	if err != nil {
		return nil, err
	}
	return openSurvivor(StoreDir(file), proof.Name, slices.Concat(file.Founders, file.Peers), log)
}

// OpenLocalSurvivor is OpenSurvivor for the local controller.
func OpenLocalSurvivor(dir string, log *slog.Logger) (*Survivor, error) {
	s, err := openSurvivor(dir, alone, nil, log)
	if err == nil {
		s.Members = []identity.Member{{Name: alone}}
	}
	return s, err
}

func openSurvivor(dir, name string, named []identity.Member, log *slog.Logger) (*Survivor, error) {
	s := &Survivor{Name: name, log: log}
	var err error
	s.node, err = open(dir, identity.Member{Name: name}, log)
	if errors.As(err, &s.Damage) {
		return s, s.surveyDamaged(dir, named)
	}
	if err != nil {
		return nil, err
	}
	if err := s.survey(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// StoreDir returns the directory of a member's store.
func StoreDir(file identity.NodeFile) string { return filepath.Join(file.Data, "store") }

func (s *Survivor) surveyDamaged(dir string, named []identity.Member) (err error) {
	if s.wreck, err = surveyWreck(dir); err != nil {
		return err
	}
	s.Members, s.LastIndex = s.wreck.knownMembers(named), s.wreck.lastIndex()
	s.Lost = max(s.wreck.had, s.LastIndex) - s.LastIndex
	if entries := s.wreck.entries; len(entries) > 0 {
		s.LastWrite = entries[len(entries)-1].AppendedAt
	}
	return nil
}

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

// Recover makes the node its cluster's only voter, under a new generation and lineage. The others stay members, and get their
// votes back when they join with no data. If the node's files are damaged, Recover returns where it has put them.
func (s *Survivor) Recover() (kept string, err error) {
	var members []raft.Server
	for _, member := range s.Members {
		switch {
		case member.Address == "":
			members = append(members, aloneServer)
		case member.Name == s.Name:
			members = append(members, serverFor(member, raft.Voter))
		default:
			members = append(members, serverFor(member, raft.Nonvoter))
		}
	}
	if s.wreck != nil {
		return s.wreck.salvage(members, s.log)
	}
	n := s.node
	// The lineage is changed first. A crash right after that leaves a node that is isolated, and cannot mislead the others.
	if err := n.logs.Set([]byte(lineageKey), []byte(rand.Text())); err != nil {
		return "", err
	}
	_, transport := raft.NewInmemTransport("")
	state := &recovering{fsm: n.fsm}
	err = raft.RecoverCluster(n.config, state, n.logs, n.logs, n.snapshots, transport, raft.Configuration{Servers: members})
	if state.taken != nil {
		state.taken.Release() // RecoverCluster does not release the snapshot.
	}
	return "", err
}

// recovering raises the generation just before raft takes the snapshot that it will start from.
type recovering struct {
	*fsm
	taken raft.FSMSnapshot
}

func (r *recovering) Snapshot() (_ raft.FSMSnapshot, err error) {
	if err := r.beginGeneration(r.meta.Applied); err != nil {
		return nil, err
	}
	r.taken, err = r.fsm.Snapshot()
	return r.taken, err
}

// Close closes the node's data.
func (s *Survivor) Close() error {
	if s.node == nil {
		return nil
	}
	return s.node.close()
}
