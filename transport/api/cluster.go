package api

import (
	"fmt"
	"time"

	"agentsctl/domain/identity"
)

// Cluster is the status of the controller's nodes. Its lists are never null.
type Cluster struct {
	// Leader is a node's name; empty if there is none.
	Leader   string   `json:"leader"`
	Nodes    []Node   `json:"nodes"`
	Warnings []string `json:"warnings"`
}

// HasQuorum reports whether most of the nodes that may have a vote are there to give it.
func (c Cluster) HasQuorum() bool {
	present, absent := 0, 0
	for _, node := range c.Nodes {
		switch {
		case node.NonVoter:
		case node.Reachable && node.Role != Joining:
			present++
		default:
			absent++
		}
	}
	return present > absent
}

// Node is one member of a Cluster.
type Node struct {
	// NonVoter is set for a node that does not count towards a quorum, as one that was just added.
	NonVoter bool `json:"non_voter,omitempty"`

	Name      string   `json:"name"`
	Address   string   `json:"address"`
	Role      NodeRole `json:"role"`
	Reachable bool     `json:"reachable"`
	Error     string   `json:"error"`
	// Applied is the index of the last log entry in the node's store. Format is the latest store format that the node can read.
	Applied uint64    `json:"applied"`
	Format  int       `json:"format"`
	Expires time.Time `json:"certificate_expires,omitzero"`
}

// NodeRole is a Node's part in its cluster.
type NodeRole string

// The roles. A node is Joining until it has caught up and has a vote.
const (
	Leader   NodeRole = "leader"
	Follower NodeRole = "follower"
	Joining  NodeRole = "joining"
)

// WarnOfExpiry adds a warning if a certificate has expired or soon will.
func (c *Cluster) WarnOfExpiry(what string, expires time.Time, remedy string) {
	if left := time.Until(expires); left < identity.ExpiryWarning {
		verb := map[bool]string{true: "expires", false: "expired"}[left > 0]
		c.Warnings = append(c.Warnings, fmt.Sprintf("%s %s on %s; renew it with: %s", what, verb, expires.UTC().Format(time.DateTime+" MST"), remedy))
	}
}

// AddNode asks for a new member.
type AddNode struct {
	identity.Member
	// Key is the fingerprint of the new node's key.
	Key string `json:"key"`
}

// RenewPath is the route that takes a node's new certificate, in PEM. Each node handles it locally, without the leader.
const RenewPath = "/v1/node/renew"

// Survivor is a stopped node that a cluster could be recovered from.
type Survivor struct {
	Name    string            `json:"name"`
	Members []identity.Member `json:"members"`
	// LastIndex and LastWrite are the index and the time of the node's last log entry.
	LastIndex uint64    `json:"last_index"`
	LastWrite time.Time `json:"last_write,omitzero"`
	// Damage says what is wrong with the node's files, if anything is. Lost then counts the entries that cannot be recovered, and Kept
	// is where the damaged files were put.
	Damage string `json:"damage,omitempty"`
	Lost   uint64 `json:"lost,omitempty"`
	Kept   string `json:"kept,omitempty"`
}
