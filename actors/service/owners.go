package service

import (
	"cmp"
	"context"
	"strings"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/terminal"
)

// with returns a transaction that calls use with the owner that a person has named. O is
// *plan.Machine, *issue.Machine or, for a request that takes either, work.Owner.
func with[O work.Owner, T any](s Service, written string, use func(*cluster.Tx, O) (T, error)) func(*cluster.Tx) (T, error) {
	return func(tx *cluster.Tx) (result T, err error) {
		id, err := find[O](s, tx, written)
		if err != nil {
			return result, err
		}
		panicked := s.store().Guard(tx, id, func() {
			o := s.store().Load(tx, id)
			o.Core().By = s.Caller.Name
			result, err = use(tx, o.(O))
		})
		return result, cmp.Or(panicked, err)
	}
}

// find returns the id of an owner of the type O that exists.
func find[O work.Owner](s Service, tx *cluster.Tx, written string) (string, error) {
	switch work.Owner(*new(O)).(type) {
	case *plan.Machine:
		return resolve(tx, written)
	case *issue.Machine:
		return s.findIssue(tx, written)
	}
	if issue.IsKey(written) {
		return s.findIssue(tx, written)
	}
	return resolve(tx, written)
}

// canonicalKey returns an issue's key as it is stored, whatever case its project was written in.
func (s Service) canonicalKey(tx *cluster.Tx, key string) (string, error) {
	project, number, ok := issue.SplitKey(key)
	if !ok {
		return "", fault.New(fault.Invalid, "%q is not an issue's key; write its project and its number, such as GW-12. `agentsctl issue list` shows the keys", key)
	}
	for name := range s.store().Config(tx).Projects {
		if strings.EqualFold(name, project) {
			project = name
		}
	}
	return issue.Key(project, number), nil
}

func (s Service) findIssue(tx *cluster.Tx, written string) (string, error) {
	key, err := s.canonicalKey(tx, written)
	if i, _ := store.Issues.Get(tx, key); err == nil && !i.Known() {
		err = fault.New(fault.NotFound, "issue %s not found; `agentsctl issue why %[1]s` says why it has not been taken up", key)
	}
	return key, err
}

// workspaceOf returns the current workspace of the owner that a person has named.
func (s Service) workspaceOf(written string) (work.Workspace, error) {
	return view(s, with(s, written, func(_ *cluster.Tx, o work.Owner) (work.Workspace, error) { return o.Workspace(), nil }))
}

// checkReachable fails if a terminal does not answer.
func (s Service) checkReachable(ctx context.Context, name string) error {
	return s.System.Links.Ask(ctx, name, func(*terminal.Conn) error { return nil })
}
