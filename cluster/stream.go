package cluster

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"agentsctl/domain/identity"
)

// raftStream is a raft.StreamLayer. Raft's address for a node is NAME=HOST:PORT, so that a
// connection can be checked against the name.
type raftStream struct {
	inbox
	node *Node
}

type raftAddress string

func (a raftAddress) Network() string { return "tcp" }
func (a raftAddress) String() string  { return string(a) }

func (s raftStream) Addr() net.Addr { return raftAddress(s.node.self.String()) }

func (s raftStream) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, redialFor)
	defer cancel()
	for {
		conn, err := s.network.dial(ctx, memberAt(address), raftProtocol+s.node.lineage)
		if err == nil || s.node.handingOver.Load() > 0 { // Do not redial in a hand-over: all writes wait for its outcome.
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(redialEvery):
		}
	}
}

func memberAt(address raft.ServerAddress) identity.Member {
	name, at, _ := strings.Cut(string(address), "=")
	return identity.Member{Name: name, Address: at}
}

func serverFor(member identity.Member, suffrage raft.ServerSuffrage) raft.Server {
	return raft.Server{ID: raft.ServerID(member.Name), Address: raft.ServerAddress(member.String()), Suffrage: suffrage}
}
