// Package service implements the API for one leadership term. It commits the
// domain's transitions like any actor, and the actors hear of them from the store.
package service

import (
	"errors"
	"strings"
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/identity"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// Service is an api.Service.
type Service struct {
	Tree *actors.Tree
	// Stop asks the local controller to end, and returns at once. It is nil in a cluster.
	Stop func(api.Stop)
	// Warnings returns what the nodes last said is wrong. It may be nil.
	Warnings func() []string

	// The rest is for one request.

	// Caller is empty for the local controller, which has one user.
	Caller identity.Holder
	// Request is the same in each copy that a client sends; empty if it gave none.
	Request string
	// Stale says that this node may not lead, and its store may be behind.
	Stale bool
}

var _ api.Service = Service{}

func (s Service) store() store.Store { return s.Tree.Store }

// view returns what read makes of a consistent view of the store.
func view[T any](s Service, read func(*cluster.Tx) (T, error)) (T, error) {
	return transact(s.store().View, read)
}

// update is view, and commits what change wrote.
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

// repeated reports whether this request was applied before. If not, the transaction says
// that it now is.
func (s Service) repeated(tx *cluster.Tx) (first store.Request, again bool) {
	if s.Request != "" {
		first, again = store.Requests.Get(tx, s.Request)
	}
	if !again {
		first = store.Request{At: time.Now().UTC(), After: tx.Seq()}
	}
	if s.Request != "" {
		store.Requests.Put(tx, s.Request, first)
	}
	return first, again
}

// load returns a plan's machine, whose events will name the caller.
func (s Service) load(tx *cluster.Tx, id string) *plan.Machine {
	m := s.store().Load(tx, id)
	m.By = s.Caller.Name
	return m
}

// resolve turns a prefix into the id of the one plan that has it.
func resolve(tx *cluster.Tx, prefix string) (string, error) {
	const shown = 5
	if strings.TrimSpace(prefix) == "" {
		return "", fault.New(fault.Invalid, "the id is empty; `agentsctl plan list` shows the ids")
	}
	var matches []string
	for id := range store.Plans.Scan(tx, prefix) {
		if matches = append(matches, id); len(matches) == shown {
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
