package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

const (
	// If the leader has not answered after quorumDoubt, each node is asked whom it reaches. A node gives a silent peer one second,
	// so after quorumVerdict all that can answer have.
	quorumDoubt, quorumVerdict = 200 * time.Millisecond, 1500 * time.Millisecond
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
	asking, giveUp := context.WithCancel(ctx)
	defer giveUp()
	seen := make(chan api.Cluster, 1)
	go func() {
		best, hopeless := bestView(asking, clients)
		switch {
		case hopeless:
			giveUp()
		case best.client == nil && asking.Err() == nil:
			fmt.Fprintln(a.stderr, "waiting: no node has answered yet; they may all be down, or the link to them slow")
		}
		seen <- best.status
	}()
	status, err := call(asking, a, api.ShowCluster, api.None{})
	gaveUp := asking.Err() != nil
	giveUp()
	partial := <-seen
	switch {
	case err == nil || ctx.Err() != nil:
		return status, err
	case gaveUp:
		return partial, errNoQuorum
	case fault.Is(err, fault.Unavailable):
		return partial, err
	}
	return status, err
}

var errNoQuorum = fault.New(fault.Unavailable, "the cluster has no leader that can be reached: most of its nodes are down, cut off or without data; "+
	"start them, or check the context's `nodes`. If they are lost for good, see `agentsctl cluster recover --help`")

// nodeView is the status as one node sees it.
type nodeView struct {
	client *api.Client
	status api.Cluster
	err    error
}

// bestView asks the nodes until one reaches a quorum, or the time is up. It reports whether there is then proof that no leader can be
// reached: a node sees no quorum and none sees one, or half of the nodes are down. One that has not answered may only be slow.
func bestView(ctx context.Context, clients []*api.Client) (best nodeView, hopeless bool) {
	ctx, cancel := context.WithTimeout(ctx, quorumVerdict)
	defer cancel()
	views := make(chan nodeView)
	for _, client := range clients {
		go func() {
			for sleep(ctx, quorumDoubt) == nil {
				status, err := api.ShowCluster.Call(ctx, client, api.None{})
				select {
				case views <- nodeView{client, status, err}:
				case <-ctx.Done():
				}
			}
		}()
	}
	down := map[*api.Client]bool{}
	for !best.status.HasQuorum() {
		select {
		case view := <-views:
			if fault.Is(view.err, fault.Unavailable) {
				down[view.client] = true
			}
			if view.err == nil {
				best = view
			}
		case <-ctx.Done():
			return best, best.client != nil || 2*len(down) >= len(clients)
		}
	}
	return best, false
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
