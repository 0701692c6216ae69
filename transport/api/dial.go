package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

const (
	// headStart is how long one node is given to answer before the next is tried as well.
	headStart   = 150 * time.Millisecond
	dialTimeout = 3 * time.Second
)

// NewClusterClient returns a client that uses whichever node answers first. Each new connection tries a different node first,
// so that the client does not keep asking a node that is cut off from the others.
func NewClusterClient(nodes []identity.Member, settings *tls.Config) *Client {
	settings = settings.Clone()
	settings.NextProtos = []string{"h2"}
	var turn atomic.Uint64
	return &Client{scheme: "https", transport: &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			first := int((turn.Add(1) - 1) % uint64(len(nodes)))
			return dialAny(ctx, append(nodes[first:len(nodes):len(nodes)], nodes[:first]...), settings)
		},
		// Requests have no timeout, so only pings can show that a node has frozen during a request.
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: 2 * time.Second},
	}}
}

type dialed struct {
	conn net.Conn
	err  error
}

func dialAny(ctx context.Context, nodes []identity.Member, settings *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	results, decided := make(chan dialed), make(chan struct{})
	defer close(decided)
	var failures []string
	foreign := 0
	for started := 0; len(failures) < len(nodes); {
		if started < len(nodes) {
			go func(node identity.Member) {
				conn, err := (&tls.Dialer{Config: settings}).DialContext(ctx, "tcp", node.Address)
				if err != nil {
					err = fmt.Errorf("%s: %w", node.Name, err)
				}
				select {
				case results <- dialed{conn, err}:
				case <-decided:
					if err == nil {
						_ = conn.Close()
					}
				}
			}(nodes[started])
			started++
		}
		select {
		case result := <-results:
			if result.err == nil {
				return result.conn, nil
			}
			if _, ok := errors.AsType[x509.UnknownAuthorityError](result.err); ok {
				foreign++
			}
			failures = append(failures, result.err.Error())
		case <-time.After(headStart):
		}
	}
	if foreign > 0 {
		return nil, fault.New(fault.Refused, "the context is another cluster's, or its addresses lead to one; check its `nodes`:\n  %s", strings.Join(failures, "\n  "))
	}
	return nil, fault.New(fault.Unavailable, "no node of the cluster answers; start them, or check the context's `nodes`:\n  %s", strings.Join(failures, "\n  "))
}
