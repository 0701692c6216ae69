package node

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/actors/service"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

const (
	// callerHeader names the client whose request a node forwards. The header is trusted only if it comes from a node.
	callerHeader = "Agentsctl-Caller"
	// electionWait is how long a request waits for there to be a leader.
	electionWait = 2 * time.Second
	// deposedGrace is how long a deposed leader is given to finish an answer.
	deposedGrace = 300 * time.Millisecond
)

var errNotLeading = fault.New(fault.Unavailable, "the node that was leading no longer is")

// router is a member's HTTP handler. It is the only place that identifies the caller, and that forwards requests to the leader.
type router struct {
	*node
	network *cluster.Network
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, cluster.PeerPrefix) {
		rt.network.ServeHTTP(w, r)
	} else if err := rt.route(w, r); err != nil {
		api.Refuse(w, err)
	}
}

func (rt *router) route(w http.ResponseWriter, r *http.Request) error {
	caller, replica := identity.HolderOf(r.TLS.PeerCertificates[0]), rt.replica.Load()
	passedOn := caller.Role == identity.Node && r.Header.Get(callerHeader) != ""
	if passedOn {
		if err := replica.AdmitPeer(caller); err != nil {
			return fault.New(fault.Unavailable, "%v", err)
		}
		if err := json.Unmarshal([]byte(r.Header.Get(callerHeader)), &caller); err != nil {
			return err
		}
	}
	switch {
	case time.Now().After(caller.Expires): // The connection may have been opened before the certificate expired.
		return fault.New(fault.Refused, "the certificate of %s has expired; ask an admin for a new one", caller.Name)
	case r.URL.Path == api.RenewPath:
		return rt.renew(caller, r.Body)
	case replica == nil:
		return fault.New(fault.Unavailable, "node %s has no data yet, and waits for every founder or for a leader (%s)", rt.network.Self().Name, rt.network.Waiting())
	case api.VisitOf(r).Stale:
		api.Handler(rt.admitStale(caller, replica)).ServeHTTP(w, r)
		return nil
	}
	switch leader := awaitLeader(r.Context(), replica); {
	case leader.Name == replica.Name():
		api.Handler(rt.admit(caller)).ServeHTTP(w, r)
	case leader.Name == "" || passedOn:
		return fault.New(fault.Unavailable, "node %s knows no leader: most of the cluster's nodes are down, or cut off from it; see `agentsctl cluster status`", replica.Name())
	default:
		rt.forward(w, r, caller, leader)
	}
	return nil
}

func (rt *router) renew(caller identity.Holder, body io.Reader) error {
	if caller.Name != identity.Founder || caller.Role != identity.Admin {
		return fault.New(fault.Refused, "only the founder's context renews certificates")
	}
	certificate, err := io.ReadAll(io.LimitReader(body, 64<<10))
	if err != nil {
		return err
	}
	return rt.network.Renew(string(certificate))
}

func awaitLeader(ctx context.Context, replica *cluster.Node) identity.Member {
	for deadline := time.Now().Add(electionWait); ; time.Sleep(2 * time.Millisecond) {
		if leader := replica.KnownLeader(); leader.Name != "" || ctx.Err() != nil || time.Now().After(deadline) {
			return leader
		}
	}
}

// forward passes a request on to the leader. It does not retry: the client does, and a repeated request is applied only once.
func (rt *router) forward(w http.ResponseWriter, r *http.Request, caller identity.Holder, leader identity.Member) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() { // A leader that has frozen would never answer.
		for rt.replica.Load().KnownLeader() == leader && ctx.Err() == nil {
			time.Sleep(deposedGrace / 6)
		}
		time.AfterFunc(deposedGrace, cancel)
	}()
	named, _ := json.Marshal(caller) // Strings and a time always encode.
	proxy := httputil.ReverseProxy{
		Transport: rt.network.To(leader), ErrorLog: rt.httpLog(slog.LevelDebug), // The client gets the error, or has gone.
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "https", leader.Name
			p.Out.Header.Set(callerHeader, string(named))
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			api.Refuse(w, fault.New(fault.Unavailable, "the leader, %s, did not answer: %v", leader.Name, err))
		},
	}
	proxy.ServeHTTP(w, r.WithContext(ctx))
}

// admit serves a request as the leader. It first confirms that this node still leads, so everything that the request reads is
// current, including the caller's credential.
func (rt *router) admit(caller identity.Holder) api.Admit {
	return func(ctx context.Context, visit api.Visit, serve func(context.Context, api.Service) error) error {
		return rt.gate.admit(ctx, func(ctx context.Context, s service.Service) error {
			if err := s.System.Store.Confirm(ctx); err != nil {
				return fault.New(fault.Unavailable, "%v", err)
			}
			return servePermitted(ctx, s, caller, visit, serve)
		})
	}
}

func (rt *router) admitStale(caller identity.Holder, replica *cluster.Node) api.Admit {
	return func(ctx context.Context, visit api.Visit, serve func(context.Context, api.Service) error) error {
		s := service.Service{System: system.ReadOnly(store.New(replica.Replica(), config.Host{}, rt.Log)), Stale: true}
		return servePermitted(ctx, s, caller, visit, serve)
	}
}

func servePermitted(ctx context.Context, s service.Service, caller identity.Holder, visit api.Visit, serve func(context.Context, api.Service) error) error {
	s.Caller, s.Request = caller, visit.Request
	if err := s.Permit(visit.Access.NeedsAdmin()); err != nil {
		return err
	}
	if err := checkRoom(s.System.Store.Node, visit.Access); err != nil {
		return err
	}
	return serve(ctx, s)
}
