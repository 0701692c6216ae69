package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
)

const (
	// raftProtocol, followed by a lineage, is the ALPN name of raft connections. Any other protocol is HTTP.
	raftProtocol     = "agentsctl-raft/"
	handshakeTimeout = 3 * time.Second
	// redialFor is how long one dial for raft keeps trying to reach a peer. Raft's own back-off grows to ten seconds, and a
	// node that had come back would be left out for that long.
	redialFor, redialEvery = 30 * time.Second, 100 * time.Millisecond
	// renewedFile holds a certificate that replaces the one in node.yaml, which may be read-only.
	renewedFile = "certificate.pem"
)

// Network is a node's single listening port, and its connections to the other nodes. All traffic uses mutual TLS.
type Network struct {
	identity.NodeFile
	proof atomic.Pointer[identity.Proof]
	// node is nil until the store is open.
	node atomic.Pointer[Node]
	// blank says that the node has no data. waiting says why the node has not yet found its cluster.
	blank   atomic.Bool
	waiting atomic.Pointer[string]

	ctx       context.Context
	end       context.CancelFunc
	listener  net.Listener
	raft, web inbox
	peers     sync.Map // *peerConn to identity.Holder
	clients   sync.Map // identity.Member to *http.Transport
}

// Listen opens a node's port.
func Listen(file identity.NodeFile) (*Network, error) {
	w := &Network{NodeFile: file}
	proof, err := file.Load()
	if err != nil {
		return nil, err
	}
	if renewed, err := os.ReadFile(filepath.Join(file.Data, renewedFile)); err == nil {
		if later, err := w.proofWith(string(renewed)); err == nil && later.Expires.After(proof.Expires) {
			proof = later
		}
	}
	w.proof.Store(&proof)
	w.listener, err = net.Listen("tcp", file.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; end what has that port, or change `listen`", err)
	}
	w.ctx, w.end = context.WithCancel(context.Background())
	w.raft, w.web = newInbox(w), newInbox(w)
	go w.accept()
	return w, nil
}

// Self returns this node's identity.
func (w *Network) Self() identity.Holder { return w.proof.Load().Holder }

func (w *Network) proofWith(certificate string) (identity.Proof, error) {
	return identity.Keys{Authority: w.Authority, Certificate: certificate, Key: w.Key}.Load()
}

// Renew takes a new certificate for the node's key into use. Open connections go on.
func (w *Network) Renew(certificate string) error {
	proof, err := w.proofWith(certificate)
	if err != nil || proof.Name != w.Self().Name || proof.Role != identity.Node {
		return fault.New(fault.Invalid, "the certificate is not one for node %s: %v", w.Self().Name, err)
	}
	if err := replaceFile(filepath.Join(w.Data, renewedFile), strings.NewReader(certificate)); err != nil {
		return err
	}
	w.proof.Store(&proof)
	return nil
}

// Close closes the port.
func (w *Network) Close() error {
	w.end()
	return w.listener.Close()
}

func (w *Network) accept() {
	for w.ctx.Err() == nil {
		conn, err := w.listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, or closed.
			continue
		}
		go w.sort(conn)
	}
}

// sort completes the TLS handshake and passes the connection to raft or to HTTP. If the handshake fails, it closes the
// connection.
func (w *Network) sort(raw net.Conn) {
	node, protocols := w.node.Load(), []string{"h2", "http/1.1"}
	if node != nil {
		protocols = append(protocols, raftProtocol+node.lineage)
	}
	tracked, config := &peerConn{raw, w}, w.proof.Load().ServerTLS(protocols...)
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !strings.HasPrefix(state.NegotiatedProtocol, raftProtocol) {
			return nil
		}
		return tracked.admit(state)
	}
	conn := tls.Server(tracked, config)
	ctx, cancel := context.WithTimeout(w.ctx, handshakeTimeout)
	defer cancel()
	switch {
	case conn.HandshakeContext(ctx) != nil:
		_ = conn.Close()
	case strings.HasPrefix(conn.ConnectionState().NegotiatedProtocol, raftProtocol):
		w.raft.put(conn)
	default:
		w.web.put(conn)
	}
}

// inbox is a net.Listener for one sort of connection.
type inbox struct {
	network *Network
	conns   chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func newInbox(w *Network) inbox {
	open, closeIt := context.WithCancel(w.ctx)
	return inbox{w, make(chan net.Conn), open, closeIt}
}

func (i inbox) put(conn net.Conn) {
	select {
	case i.conns <- conn:
	case <-i.open.Done():
		_ = conn.Close()
	}
}

func (i inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-i.conns:
		return conn, nil
	case <-i.open.Done():
		return nil, net.ErrClosed
	}
}

func (i inbox) Close() error {
	i.close()
	return nil
}

func (i inbox) Addr() net.Addr { return i.network.listener.Addr() }

// HTTP returns the connections that are not raft's. Each has a verified certificate.
func (w *Network) HTTP() net.Listener { return w.web }

func (w *Network) dial(ctx context.Context, peer identity.Member, protocol string) (net.Conn, error) {
	if i := slices.IndexFunc(w.Routes, func(route identity.Member) bool { return route.Name == peer.Name }); i >= 0 {
		peer = w.Routes[i]
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", peer.Address)
	if err != nil {
		return nil, err
	}
	tracked, config := &peerConn{raw, w}, w.proof.Load().ClientTLS(peer.Name, protocol)
	config.VerifyConnection = tracked.admit
	conn := tls.Client(tracked, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, tracked.Close())
	}
	return conn, nil
}

// peerConn is a connection that is ended if the node at its other end is removed.
type peerConn struct {
	net.Conn
	network *Network
}

func (c *peerConn) admit(state tls.ConnectionState) error {
	peer := identity.HolderOf(state.PeerCertificates[0])
	c.network.peers.Store(c, peer)
	return c.network.node.Load().AdmitPeer(peer)
}

func (c *peerConn) Close() error {
	c.network.peers.Delete(c)
	if err := c.Conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (w *Network) hangUpOnRemoved(n *Node) {
	for stored, holder := range w.peers.Range {
		conn, _ := stored.(*peerConn)
		if peer, _ := holder.(identity.Holder); n.AdmitPeer(peer) != nil {
			_ = conn.Close()
		}
	}
}

// To returns a transport for HTTP requests to another node. It authenticates as this node.
func (w *Network) To(peer identity.Member) http.RoundTripper {
	stored, found := w.clients.Load(peer)
	if !found {
		stored, _ = w.clients.LoadOrStore(peer, &http.Transport{
			DialTLSContext:    func(ctx context.Context, _, _ string) (net.Conn, error) { return w.dial(ctx, peer, "h2") },
			ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
			HTTP2: &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: handshakeTimeout},
		})
	}
	transport, _ := stored.(*http.Transport)
	return transport
}
