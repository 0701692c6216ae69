package node

import (
	"context"
	"fmt"
	"net"
	"net/http"

	"agentsctl/actors/metrics"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
)

// listenForHealth opens the port for health checks and metrics, which has no TLS. setting names where its address was configured.
func listenForHealth(ctx context.Context, address, setting string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fault.New(fault.Failed, "%v; end what has that port, or set %s to another HOST:PORT", err, setting)
	}
	return listener, nil
}

// health returns the handler for health checks and metrics. It needs no credential, and so reveals nothing about any plan or
// issue. A node keeps metrics only after health has been called.
func (n *node) health() http.Handler {
	n.metrics = metrics.New(n.standing)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch s := n.standing(); {
		case s.Room != cluster.Enough:
			http.Error(w, "its disk is full", http.StatusServiceUnavailable)
		case s.Leader == "":
			http.Error(w, "no leader is known", http.StatusServiceUnavailable)
		case !s.Voter || s.Applied+cluster.MostBehind < s.Commit:
			http.Error(w, "catching up", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	mux.Handle("GET /metrics", n.metrics)
	return mux
}

func (n *node) standing() cluster.Standing {
	if replica := n.replica.Load(); replica != nil {
		return replica.Standing()
	}
	return cluster.Standing{}
}
