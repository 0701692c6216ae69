package service

import (
	"context"
	"fmt"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// PreviewDelete implements api.Service.
func (s Service) PreviewDelete(_ context.Context, ref api.Ref) (api.Plan, error) {
	return view(s, with(s, ref.ID, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) {
		return s.describe(tx).summary(m), checkDeletable(m, false)
	}))
}

// PreviewForget implements api.Service.
func (s Service) PreviewForget(_ context.Context, request api.Delete) (api.Issue, error) {
	return view(s, with(s, request.ID, func(tx *cluster.Tx, m *issue.Machine) (api.Issue, error) {
		return s.describe(tx).issue(m), checkDeletable(m, request.RecordsOnly)
	}))
}

// checkDeletable is CheckDeletable, except that it lets a person join a deletion that is under way.
func checkDeletable(o work.Owner, recordsOnly bool) error {
	if o.Core().Request().Activity == work.Deleting {
		return nil
	}
	return o.Core().CheckDeletable(recordsOnly)
}

// DeletePlan implements api.Service.
func (s Service) DeletePlan(ctx context.Context, request api.Delete) (api.Deleted, error) {
	return deleteOwner[*plan.Machine](ctx, s, request)
}

// ForgetIssue implements api.Service.
func (s Service) ForgetIssue(ctx context.Context, request api.Delete) (api.Deleted, error) {
	return deleteOwner[*issue.Machine](ctx, s, request)
}

func deleteOwner[O work.Owner](ctx context.Context, s Service, request api.Delete) (api.Deleted, error) {
	now, err := runRequest(ctx, s, request.Intent, func(o O) error { return o.Core().Delete(request.Request, request.RecordsOnly) })
	switch {
	case err == nil:
	case fault.Is(err, fault.NotFound) && s.wasDeleted(request.ID): // An earlier request deleted it, while this one waited.
		return api.Deleted{Pending: api.Pending{Done: true}}, nil
	case fault.Is(err, fault.Unreachable) || now.Progress.Failure != nil || fault.From(err).Reason == system.TerminalRemoved:
		err = fmt.Errorf("%w\nTo forget it and leave its files on the terminal, add --records-only", err)
	}
	return api.Deleted{Pending: now.Pending, Warning: now.Progress.Warning}, err
}

func (s Service) wasDeleted(id string) bool {
	deleted, _ := view(s, func(tx *cluster.Tx) (bool, error) { return store.WasDeleted(tx, id), nil })
	return deleted
}
