package service

import (
	"context"
	"fmt"
	"slices"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
)

// RollbackPlan implements api.Service.
func (s Service) RollbackPlan(ctx context.Context, request api.Rollback) (api.RollbackReply, error) {
	return rollBack(ctx, s, findPlan, request.Errand, func(o planOwner) error { return o.Rollback(request.Request, request.Target) })
}

func rollBack[O owner](ctx context.Context, s Service, find finder[O], request api.Errand, begin func(O) error) (api.RollbackReply, error) {
	now, err := errand(ctx, s, find, request, begin)
	reply, e := api.RollbackReply{Pending: now.Pending}, now.errand
	if err != nil || !now.Done {
		return reply, err
	}
	// The lists can be long, so they are not stored.
	changes, err := s.compare(ctx, now.terminal, runner.Compare{Workspace: now.workspace, Span: checkpoint.Span{From: e.Move.From, To: e.Move.To, WithGit: true}})
	if err != nil {
		return reply, fmt.Errorf("%s was rolled back to %s, which %s undoes, but the paths cannot be listed: %w", now.id, e.CheckpointID, e.UndoID, err)
	}
	reply.RolledBack = describeRollback(e.CheckpointID, e.Discarded, changes.Changes, e.Kept)
	reply.UndoCheckpointID = e.UndoID
	return reply, nil
}

func describeRollback(checkpointID string, discarded []string, changes []checkpoint.Change, kept []checkpoint.Path) api.RolledBack {
	result := api.RolledBack{
		CheckpointID: checkpointID, Restored: []checkpoint.Path{}, Removed: []checkpoint.Path{},
		Kept: listed(kept), DiscardedSteps: listed(discarded),
	}
	for _, change := range changes {
		switch {
		case slices.Contains(kept, change.Path):
		case change.Action == checkpoint.Removed:
			result.Removed = append(result.Removed, change.Path)
		default:
			result.Restored = append(result.Restored, change.Path)
		}
	}
	return result
}

// listed makes an empty list [] in JSON, not null.
func listed[T any](list []T) []T { return append([]T{}, list...) }

// PreviewRollback implements api.Service.
func (s Service) PreviewRollback(ctx context.Context, request api.Rollback) (api.RollbackPreview, error) {
	return previewRollback(ctx, s, findPlan, request.Ref, func(o planOwner) (plan.Prospect, error) { return o.Prospect(request.Target) })
}

func previewRollback[O owner](ctx context.Context, s Service, find finder[O], ref api.Ref, foresee func(O) (plan.Prospect, error)) (api.RollbackPreview, error) {
	var compare runner.Compare
	var name string
	prospect, err := view(s, with(s, find, ref, func(_ *cluster.Tx, o O) (plan.Prospect, error) {
		compare.Workspace, name = o.facts().workspace, o.facts().terminal
		return foresee(o)
	}))
	if err != nil {
		return api.RollbackPreview{}, err
	}
	compare.Span = checkpoint.Span{To: prospect.Checkpoint.Tree, Paths: prospect.Paths, WithGit: true}
	changes, err := s.compare(ctx, name, compare)
	return api.RollbackPreview{
		RolledBack: describeRollback(prospect.Checkpoint.ID, prospect.Discarded, changes.Changes, nil),
		Checkpoint: prospect.Checkpoint, Stops: prospect.Stops,
	}, err
}
