package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http/httptrace"
	"slices"
	"strconv"
	"sync"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

const (
	// If the leader has not answered after quorumDoubt, each node is asked whom it reaches. A node gives a silent peer one second,
	// so after quorumVerdict all that can answer have.
	quorumDoubt, quorumVerdict = 200 * time.Millisecond, 1500 * time.Millisecond
	// slowVerdict replaces quorumVerdict while a node that has accepted the connection has yet to answer.
	slowVerdict = 5 * time.Second
)

// clusterStatus prints the cluster's status. If there is no leader, it prints what a single node can see.
func (a *app) clusterStatus(ctx context.Context, _ []string) error {
	status, err := a.askForClusterStatus(ctx)
	if len(status.Nodes) == 0 {
		return err
	}
	return cmp.Or(show(a, status, func(w io.Writer) { writeClusterStatus(w, status) }), err)
}

// askForClusterStatus waits for an election only if there are enough nodes to hold one.
func (a *app) askForClusterStatus(ctx context.Context) (api.Cluster, error) {
	if a.context == "" || a.stale {
		return call(ctx, a, api.ShowCluster, api.None{})
	}
	clients, err := a.clientOfEachNode()
	if err != nil {
		return api.Cluster{}, err
	}
	asking, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	seen := make(chan api.Cluster, 1)
	go func() {
		best, verdict := bestView(asking, clients)
		if verdict != nil {
			giveUp(verdict)
		}
		seen <- best.status
	}()
	status, err := call(asking, a, api.ShowCluster, api.None{})
	verdict := context.Cause(asking)
	giveUp(nil)
	partial := <-seen
	switch {
	case err == nil || ctx.Err() != nil:
		return status, err
	case verdict != nil:
		return partial, verdict
	case fault.Is(err, fault.Unavailable):
		return partial, err
	}
	return status, err
}

var errSilent = fault.New(fault.Unavailable, "no node of the cluster has answered in %v: they are down, frozen or cut off; start them, or check "+
	"the context's `nodes`. If it is your own link that is so slow, `agentsctl cluster status --stale` waits longer", quorumVerdict)

var errNoQuorum = fault.New(fault.Unavailable, "the cluster has no leader that can be reached: most of its nodes are down, cut off or without data; "+
	"start them, or check the context's `nodes`. If they are lost for good, see `agentsctl cluster recover --help`")

// nodeView is the status as one node sees it.
type nodeView struct {
	client *api.Client
	status api.Cluster
	err    error
}

// bestView asks the nodes until one reaches a quorum, or the time is up. It returns an error if there is then no point in waiting for
// a leader: a node sees no quorum and none sees one, half of the nodes are down, or none is working on an answer.
//
// A node that has finished the TLS handshake is working on one. That tells a slow link from frozen nodes: the handshake takes two round
// trips, whereas the answer may also have to wait for a silent peer.
func bestView(ctx context.Context, clients []*api.Client) (best nodeView, verdict error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	views, connections := make(chan nodeView), make(chan *api.Client, len(clients))
	for _, client := range clients {
		go keepAsking(ctx, client, connections, views)
	}
	// The time is counted in ticks, so that a pause of this process is not taken for the nodes' silence.
	const tick = 100 * time.Millisecond
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	connected, answered, down := map[*api.Client]bool{}, map[*api.Client]bool{}, map[*api.Client]bool{}
	owesAnswer := func(client *api.Client) bool { return connected[client] && !answered[client] }
	for waited := time.Duration(0); waited < quorumVerdict || waited < slowVerdict && slices.ContainsFunc(clients, owesAnswer); {
		select {
		case <-ctx.Done():
			return best, nil
		case <-ticker.C:
			waited += tick
		case client := <-connections:
			connected[client] = true
		case view := <-views:
			answered[view.client] = true
			if fault.Is(view.err, fault.Unavailable) {
				down[view.client] = true
			}
			if view.err == nil {
				best = view
			}
			if best.status.HasQuorum() {
				return best, nil
			}
		}
	}
	switch {
	case best.client != nil || 2*len(down) >= len(clients):
		return best, errNoQuorum
	case !slices.ContainsFunc(clients, func(client *api.Client) bool { return connected[client] && !down[client] }):
		return best, errSilent
	}
	return best, nil
}

// keepAsking reports each view of one node's, until ctx ends. It also reports its first connection, for which connections must have room.
func keepAsking(ctx context.Context, client *api.Client, connections chan<- *api.Client, views chan<- nodeView) {
	report := sync.OnceFunc(func() { connections <- client })
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { report() }})
	for sleep(ctx, quorumDoubt) == nil {
		status, err := api.ShowCluster.Call(ctx, client, api.None{})
		select {
		case views <- nodeView{client, status, err}:
		case <-ctx.Done():
		}
	}
}

// clientOfEachNode returns clients that each read one node's own copy of the store.
func (a *app) clientOfEachNode() (clients []*api.Client, err error) {
	context, err := a.loadContext()
	if err != nil {
		return nil, err
	}
	proof, err := context.Load()
	if err != nil {
		return nil, err
	}
	for _, node := range context.Nodes {
		client := api.NewClusterClient([]identity.Member{node}, proof.ClientTLS(""))
		client.Stale = true
		clients = append(clients, client)
	}
	return clients, nil
}

func writeClusterStatus(w io.Writer, status api.Cluster) {
	rows := [][]string{{"NODE", "ADDRESS", "ROLE", "APPLIED", "FORMAT", "CERTIFICATE UNTIL"}}
	for _, node := range status.Nodes {
		row := []string{node.Name, cmp.Or(node.Address, "this machine"), string(node.Role), strconv.FormatUint(node.Applied, 10), "-", "-"}
		if node.Format > 0 {
			row[4] = strconv.Itoa(node.Format)
		}
		if !node.Expires.IsZero() {
			row[5] = node.Expires.Format(time.DateOnly)
		}
		if !node.Reachable {
			row[2], row[3] = "unreachable", "-"
		}
		rows = append(rows, row)
	}
	table(w, rows)
	for _, node := range status.Nodes {
		if node.Error != "" {
			fmt.Fprintf(w, "node %s: %s\n", node.Name, node.Error)
		}
	}
	for _, warning := range status.Warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
}
