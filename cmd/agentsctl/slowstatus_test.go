//go:build integration && release

package main

import (
	"syscall"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

func TestTheStatusOfAClusterBehindASlowLinkIsRight(t *testing.T) {
	b, c := newCluster(t)
	leader := c.Leader()
	slow := c.SlowContext(testbed.Speed{BitsPerSecond: 400_000, RoundTrip: 150 * time.Millisecond})
	status := func() testbed.ClusterStatus {
		return testbed.Decode[testbed.ClusterStatus](b, b.Must("cluster", "status", "--json", "--context", slow))
	}
	equal(t, "the nodes", roles(status()), "a b c")
	// Each node's answer now waits a second for the frozen one, and so comes after the time for a verdict.
	frozen := c.Others(leader)[0]
	frozen.Signal(syscall.SIGSTOP)
	contains(t, roles(status()), frozen.Name+":follower:false")
}
