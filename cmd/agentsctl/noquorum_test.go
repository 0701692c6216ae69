package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"agentsctl/deploy/testbed"
)

// A command that waits out its eight seconds ends with other words than these.
const noQuorum = "most of its nodes are down"

const noAnswer = "no node of the cluster has answered in"

// answeredStatus asks again while no node answers, since a busy machine can keep a live one from its handshake for too long.
func answeredStatus(b *testbed.Bed) (status testbed.Result) {
	b.Until("a node answers", func() bool {
		status = b.Run("cluster", "status")
		return !strings.Contains(status.Stderr, noAnswer)
	})
	return status
}

func TestTheStatusOfAClusterWithNoQuorumDoesNotWaitForAnElection(t *testing.T) {
	b, c := newCluster(t)
	last, others := c.Nodes[0], c.Nodes[1:]
	each := func(nodes []*testbed.Node, do func(*testbed.Node)) {
		for _, n := range nodes {
			do(n)
		}
	}
	freeze := func(n *testbed.Node) { n.Signal(syscall.SIGSTOP) }

	each(others, freeze)
	b.Until("the last node has no leader", func() bool { return last.Metric("agentsctl_has_leader") == "0" })
	exits(t, answeredStatus(b), 3, noQuorum, "unreachable")

	freeze(last)
	others[0].Kill()
	silent := b.Run("cluster", "status")
	exits(t, silent, 3, noAnswer)

	others[1].Kill()
	lost := b.Run("cluster", "status")
	exits(t, lost, 3, noQuorum)
	contains(t, obey(t, b, lost.Stderr, "cluster recover"), "--config a/node.yaml")

	last.Signal(syscall.SIGCONT)
	exits(t, answeredStatus(b), 3, noQuorum, "unreachable")
	contains(t, obey(t, b, silent.Stderr, "--stale"), last.Address)

	each(others, (*testbed.Node).Wipe)
	each(others, (*testbed.Node).Start)
	exits(t, answeredStatus(b), 3, noQuorum, "joining")
}

func TestASurvivorThatIsRestartedAloneSaysHowMuchItHas(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	survivor := c.Leader()
	for _, n := range c.Nodes {
		n.Kill()
	}
	survivor.Start()
	status := testbed.Decode[testbed.ClusterStatus](b, b.Must("cluster", "status", "--json", "--stale", "--context", survivor.Context()))
	if !slices.ContainsFunc(status.Nodes, func(n testbed.NodeStatus) bool { return n.Name == survivor.Name && n.Applied > 0 }) {
		t.Errorf("got %+v", status)
	}
}
