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
	// callerHeader names the client whose request a node passes on. Only a node is believed.
	callerHeader = "Agentsctl-Caller"
	// electionWait is how long a request waits for there to be a leader.
	electionWait = 2 * time.Second
	// lastWords is how long a deposed leader is given to finish an answer.
	lastWords = 300 * time.Millisecond
)

var errNotLeading = fault.New(fault.Unavailable, "the node that was leading no longer is")

// front is a member's HTTP side. It is the one place that says who is asking, and that
// passes requests on to the leader.
type router struct {
	*node
	network *cluster.Network
}

func (f *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, cluster.PeerPrefix) {
		f.network.ServeHTTP(w, r)
	} else if err := f.route(w, r); err != nil {
		api.Refuse(w, err)
	}
}

func (f *router) route(w http.ResponseWriter, r *http.Request) error {
	caller, replica := identity.HolderOf(r.TLS.PeerCertificates[0]), f.replica.Load()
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
	case time.Now().After(caller.Expires): // Its connection may have been open since before.
		return fault.New(fault.Refused, "the certificate of %s has expired; ask an admin for a new one", caller.Name)
	case r.URL.Path == api.RenewPath:
		return f.renew(caller, r.Body)
	case replica == nil:
		return fault.New(fault.Unavailable, "node %s has no data yet, and waits for every founder or for a leader (%s)", f.network.Self().Name, f.network.Waiting())
	case api.VisitOf(r).Stale:
		api.Handler(f.admitStale(caller, replica)).ServeHTTP(w, r)
		return nil
	}
	switch leader := awaitLeader(r.Context(), replica); {
	case leader.Name == replica.Name():
		api.Handler(f.admit(caller)).ServeHTTP(w, r)
	case leader.Name == "" || passedOn:
		return fault.New(fault.Unavailable, "node %s knows no leader: most of the cluster's nodes are down, or cut off from it; see `agentsctl cluster status`", replica.Name())
	default:
		f.forward(w, r, caller, leader)
	}
	return nil
}

func (f *router) renew(caller identity.Holder, body io.Reader) error {
	if caller.Name != identity.Founder || caller.Role != identity.Admin {
		return fault.New(fault.Refused, "only the founder's context renews certificates")
	}
	certificate, err := io.ReadAll(io.LimitReader(body, 64<<10))
	if err != nil {
		return err
	}
	return f.network.Renew(string(certificate))
}

func awaitLeader(ctx context.Context, replica *cluster.Node) identity.Member {
	for deadline := time.Now().Add(electionWait); ; time.Sleep(2 * time.Millisecond) {
		if leader := replica.KnownLeader(); leader.Name != "" || ctx.Err() != nil || time.Now().After(deadline) {
			return leader
		}
	}
}

// forward does not try again: the client does, and its request is applied once.
func (f *router) forward(w http.ResponseWriter, r *http.Request, caller identity.Holder, leader identity.Member) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() { // A leader that has frozen would never answer.
		for f.replica.Load().KnownLeader() == leader && ctx.Err() == nil {
			time.Sleep(lastWords / 6)
		}
		time.AfterFunc(lastWords, cancel)
	}()
	named, _ := json.Marshal(caller) // Strings and a time always encode.
	proxy := httputil.ReverseProxy{
		Transport: f.network.To(leader), ErrorLog: f.httpLog(slog.LevelDebug), // Its client is told, or has gone.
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

// admit serves a request as the leader. It makes sure of still being that first, so what the
// request reads, its own credential included, is current.
func (f *router) admit(caller identity.Holder) api.Admit {
	return func(ctx context.Context, visit api.Visit, serve func(context.Context, api.Service) error) error {
		return f.gate.admit(ctx, func(ctx context.Context, s service.Service) error {
			if err := s.System.Store.Confirm(ctx); err != nil {
				return fault.New(fault.Unavailable, "%v", err)
			}
			return servePermitted(ctx, s, caller, visit, serve)
		})
	}
}

func (f *router) admitStale(caller identity.Holder, replica *cluster.Node) api.Admit {
	return func(ctx context.Context, visit api.Visit, serve func(context.Context, api.Service) error) error {
		s := service.Service{System: system.ReadOnly(store.New(replica.Replica(), config.Host{}, f.Log)), Stale: true}
		return servePermitted(ctx, s, caller, visit, serve)
	}
}

func servePermitted(ctx context.Context, s service.Service, caller identity.Holder, visit api.Visit, serve func(context.Context, api.Service) error) error {
	s.Caller, s.Request = caller, visit.Request
	if err := s.Permit(visit.Access == api.Writes); err != nil {
		return err
	}
	return serve(ctx, s)
}
