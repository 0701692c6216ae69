// Package service implements the API for one leadership term. It commits the
// domain's transitions like any actor, and the actors hear of them from the store.
package service

import (
	"errors"
	"strings"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
)

// Service is an api.Service.
type Service struct {
	Tree *actors.Tree
	// OnDemand says that a command started the controller.
	OnDemand bool
	// Stop asks the controller to end, and returns at once.
	Stop func(api.Stop)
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
	if errors.Is(err, cluster.ErrNotLeader) {
		err = fault.New(fault.Unavailable, "%v", err)
	}
	return result, err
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
