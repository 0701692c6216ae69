package service

import (
	"context"
	"fmt"
	"io"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
)

// ShowCluster implements api.Service.
func (s Service) ShowCluster(ctx context.Context, _ api.None) (api.Cluster, error) {
	credentials, err := s.ListCredentials(ctx, api.None{})
	if err != nil {
		return api.Cluster{}, err
	}
	status := DescribeCluster(s.store().KnownLeader().Name, s.store().Poll(ctx, s.KeyFiles()))
	for _, c := range credentials {
		if !c.Revoked {
			status.WarnOfExpiry("the credential "+c.Name, c.Expires, "agentsctl cluster credential "+c.Name+" --role "+string(c.Role)+" --out FILE")
		}
	}
	if s.Caller.Name == identity.Founder {
		status.WarnOfExpiry("this context's certificate", s.Caller.Expires, "agentsctl cluster renew")
	}
	return status, nil
}

// KeyFiles lists the files that a node must be able to read in order to lead.
func (s Service) KeyFiles() []string {
	files, _ := view(s, func(tx *cluster.Tx) ([]string, error) {
		return s.store().Config(tx).KeyFiles(func(terminal string) bool {
			_, pinned := store.HostKeys.Get(tx, terminal)
			return pinned
		}), nil
	})
	return files
}

// DescribeCluster turns what the nodes said into what clients see.
func DescribeCluster(leader string, reports []cluster.Report) api.Cluster {
	status := api.Cluster{Leader: leader, Nodes: []api.Node{}, Warnings: []string{}}
	for _, r := range reports {
		node := api.Node{Name: r.Name, Address: r.Address, Role: api.Follower, Reachable: r.Error == "", Error: r.Error, Applied: max(r.Applied, r.Stored), Format: r.Format}
		switch {
		case r.Name == leader:
			node.Role = api.Leader
		case !r.Voter || node.Reachable && !r.Started:
			node.Role = api.Joining
		}
		if certificate, err := identity.ParseCertificate(r.Certificate); err == nil {
			node.Expires = certificate.NotAfter
			status.WarnOfExpiry("the certificate of node "+r.Name, node.Expires, "agentsctl cluster renew")
		}
		for _, problem := range r.Unreadable {
			status.Warnings = append(status.Warnings, fmt.Sprintf("node %s cannot read %s; put it there, since the config names it", r.Name, problem))
		}
		for _, trouble := range r.Troubles {
			status.Warnings = append(status.Warnings, fmt.Sprintf("node %s: %s", r.Name, trouble))
		}
		if r.Voter && r.Started && r.Behind > cluster.MostBehind {
			status.Warnings = append(status.Warnings, fmt.Sprintf("node %s is %d entries behind, so restart no other node until it has caught up", r.Name, r.Behind))
		}
		node.NonVoter = !r.Voter
		status.Nodes = append(status.Nodes, node)
	}
	return status
}

// announce records an event for a change to the cluster, once for each request. made is the change's error; if it is not nil,
// nothing is recorded.
func (s Service) announce(kind event.Type, message string, made error) (api.None, error) {
	if made != nil {
		return api.None{}, unavailable(made) // A leader that is to be removed hands over, and the client then asks the next one.
	}
	return api.None{}, s.commitOnce(func(tx *cluster.Tx) error {
		store.Announce(tx, kind, s.Caller.Name, message)
		return nil
	})
}

// AddNode implements api.Service.
func (s Service) AddNode(_ context.Context, request api.AddNode) (api.None, error) {
	member, err := identity.ParseMember(request.String())
	if err == nil {
		err = s.store().Add(member, request.Key)
	}
	return s.announce(event.NodeAdded, "added node "+member.String(), err)
}

// RemoveNode implements api.Service.
func (s Service) RemoveNode(ctx context.Context, ref api.Ref) (api.None, error) {
	return s.announce(event.NodeRemoved, "removed node "+ref.ID, s.store().Remove(ctx, ref.ID))
}

// Transfer implements api.Service.
func (s Service) Transfer(ctx context.Context, ref api.Ref) (api.None, error) {
	if ref.ID == s.store().Name() {
		return api.None{}, nil
	}
	return api.None{}, unavailable(s.store().HandOver(ctx, ref.ID))
}

// ListCredentials implements api.Service.
func (s Service) ListCredentials(context.Context, api.None) ([]identity.Credential, error) {
	return view(s, func(tx *cluster.Tx) ([]identity.Credential, error) { return cluster.Credentials.All(tx, ""), nil })
}

func (s Service) changeCredential(name string, kind event.Type, what string, change func(identity.Credential, bool) (identity.Credential, error)) (identity.Credential, error) {
	if name == identity.Founder {
		return identity.Credential{}, fault.New(fault.Refused, "%s is the founder, whose context has the authority's key and so cannot be shut out; "+
			"`agentsctl cluster renew` renews it. If it has leaked, restore a backup into a new cluster", name)
	}
	err := s.commitOnce(func(tx *cluster.Tx) error {
		credential, err := change(cluster.Credentials.Get(tx, name))
		cluster.Credentials.Put(tx, name, credential)
		store.Announce(tx, kind, s.Caller.Name, what)
		return err
	})
	if err != nil {
		return identity.Credential{}, err
	}
	return view(s, func(tx *cluster.Tx) (identity.Credential, error) {
		credential, _ := cluster.Credentials.Get(tx, name)
		return credential, nil
	})
}

// GrantCredential implements api.Service.
func (s Service) GrantCredential(_ context.Context, holder identity.Holder) (identity.Credential, error) {
	what := fmt.Sprintf("issued the credential %s (%s) until %s", holder.Name, holder.Role, holder.Expires.Format(time.DateOnly))
	return s.changeCredential(holder.Name, event.CredentialIssued, what, func(c identity.Credential, _ bool) (identity.Credential, error) {
		return c.With(holder), identity.CheckName(holder.Name)
	})
}

// RevokeCredential implements api.Service.
func (s Service) RevokeCredential(_ context.Context, ref api.Ref) (identity.Credential, error) {
	return s.changeCredential(ref.ID, event.CredentialRevoked, "revoked the credential "+ref.ID, func(c identity.Credential, known bool) (identity.Credential, error) {
		if !known {
			return c, fault.New(fault.NotFound, "credential %q not found; `agentsctl cluster credential` lists them", ref.ID)
		}
		return c.Revoke(), nil
	})
}

// Backup implements api.Service.
func (s Service) Backup(context.Context) (io.ReadCloser, error) {
	backup, err := s.store().Backup()
	return backup, unavailable(err)
}

// Restore implements api.Service.
func (s Service) Restore(ctx context.Context, backup io.Reader) error {
	failpoint.Reach("before-restore-of-store")
	return unavailable(s.store().Restore(ctx, backup, s.Request))
}
