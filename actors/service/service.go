// Package service implements the API for one leadership term. It commits the
// domain's transitions like any actor, and the actors hear of them from the store.
package service

import (
	"errors"
	"strings"
	"time"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/transport/api"
)

// Service is an api.Service.
type Service struct {
	System *system.System
	// Stop asks the local controller to end, and returns at once. It is nil in a cluster.
	Stop func(api.Stop)
	// Warnings returns what the nodes last said is wrong. It may be nil.
	Warnings func() []string

	// The remaining fields describe one request.

	// Caller is empty for the local controller, which has one user.
	Caller identity.Holder
	// Request is the request's id, which is the same each time that a client repeats the request; empty if the client gave none.
	Request string
	// Stale says that this node may not lead, and its store may be behind.
	Stale bool
}

var _ api.Service = Service{}

func (s Service) store() store.Store { return s.System.Store }

// view returns what read makes of a consistent view of the store.
func view[T any](s Service, read func(*cluster.Tx) (T, error)) (T, error) {
	return transact(s.store().View, read)
}

// update is like view, but also commits what change wrote.
func update[T any](s Service, change func(*cluster.Tx) (T, error)) (T, error) {
	return transact(s.store().Update, change)
}

func transact[T any](within func(func(*cluster.Tx) error) error, use func(*cluster.Tx) (T, error)) (result T, err error) {
	err = within(func(tx *cluster.Tx) (err error) {
		result, err = use(tx)
		return err
	})
	return result, unavailable(err)
}

func unavailable(err error) error {
	if errors.Is(err, cluster.ErrNotLeader) {
		return fault.New(fault.Unavailable, "%v", err)
	}
	return err
}

// Permit returns why the caller may not read or, with writes, change anything.
func (s Service) Permit(writes bool) error {
	_, err := view(s, func(tx *cluster.Tx) (api.None, error) {
		recorded, _ := cluster.Credentials.Get(tx, s.Caller.Name)
		return api.None{}, identity.Permit(s.Caller, recorded, writes)
	})
	return err
}

// once is the one way in which a repeated request is recognised. It calls change unless an earlier copy
// of this request did, and the request's receipt is committed with whatever change wrote.
func (s Service) once(tx *cluster.Tx, change func() error) (store.Receipt, error) {
	if receipt, repeated := s.receipt(tx); repeated {
		return receipt, nil
	}
	receipt := store.Receipt{At: time.Now().UTC(), After: tx.Seq()}
	if s.Request != "" {
		store.Receipts.Put(tx, s.Request, receipt)
	}
	return receipt, change()
}

// receipt returns this request's receipt. It reports false if the request has not been applied.
func (s Service) receipt(tx *cluster.Tx) (store.Receipt, bool) {
	if s.Request == "" {
		return store.Receipt{}, false
	}
	return store.Receipts.Get(tx, s.Request)
}

// commitOnce commits a change, unless an earlier copy of this request did. The caller then reads its
// reply in a view of its own: a write that read much would conflict with every other write.
func (s Service) commitOnce(change func(*cluster.Tx) error) error {
	_, err := update(s, func(tx *cluster.Tx) (store.Receipt, error) { return s.once(tx, func() error { return change(tx) }) })
	return err
}

// resolve turns a prefix into the id of the one plan that has it.
func resolve(tx *cluster.Tx, prefix string) (string, error) {
	const shown = 5
	if strings.TrimSpace(prefix) == "" {
		return "", fault.New(fault.Invalid, "the id is empty; `agentsctl plan list` shows the ids")
	}
	var matches []string
	for id := range store.Plans.Scan(tx, prefix) {
		matches = append(matches, id)
		if len(matches) == shown {
			break
		}
	}
	switch len(matches) {
	case 0:
		return "", fault.New(fault.NotFound, "plan %q not found; `agentsctl plan list` shows the ids", prefix)
	case 1:
		return matches[0], nil
	}
	return "", fault.New(fault.Invalid, "%q begins several ids (%s); give more of it", prefix, strings.Join(matches, ", "))
}
