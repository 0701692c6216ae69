package service

import (
	"context"
	"fmt"
	"slices"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
)

// RollbackPlan implements api.Service.
func (s Service) RollbackPlan(ctx context.Context, request api.Rollback) (api.RollbackReply, error) {
	return rollBack[*plan.Machine](ctx, s, request.Intent, request.Target)
}

// RollbackIssue implements api.Service.
func (s Service) RollbackIssue(ctx context.Context, request api.IssueRollback) (api.RollbackReply, error) {
	return rollBack[*issue.Machine](ctx, s, request.Intent, work.Target{Checkpoint: request.Checkpoint})
}

// rollBack begins a rollback, and lists the paths that it changed once it is done.
func rollBack[O work.Owner](ctx context.Context, s Service, request api.Intent, target work.Target) (api.RollbackReply, error) {
	now, err := runRequest(ctx, s, request, func(o O) error { return o.Core().RollBack(request.Request, target) })
	reply, made := api.RollbackReply{Pending: now.Pending}, now.Progress
	if err != nil || !now.Done {
		return reply, err
	}
	// The lists of paths can be long, so they are not stored.
	var changes runner.Compared
	workspace, err := s.workspaceOf(now.Owner)
	if err == nil {
		changes, err = s.compare(ctx, runner.Compare{Workspace: workspace, Span: checkpoint.Span{From: made.TreeChange.From, To: made.TreeChange.To, WithGit: true}})
	}
	if err != nil {
		return reply, fmt.Errorf("%s was rolled back to %s, which %s undoes, but the paths cannot be listed: %w", now.Owner, made.CheckpointID, made.UndoID, err)
	}
	reply.RolledBack = describeRollback(made.CheckpointID, made.Discarded, changes.Changes, made.Kept)
	reply.UndoCheckpointID, reply.Warning = made.UndoID, made.Warning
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
	return previewRollback[*plan.Machine](ctx, s, request.ID, request.Target)
}

// PreviewIssueRollback implements api.Service.
func (s Service) PreviewIssueRollback(ctx context.Context, request api.IssueRollback) (api.RollbackPreview, error) {
	return previewRollback[*issue.Machine](ctx, s, request.ID, work.Target{Checkpoint: request.Checkpoint})
}

func previewRollback[O work.Owner](ctx context.Context, s Service, written string, target work.Target) (api.RollbackPreview, error) {
	var compare runner.Compare
	rollback, err := view(s, with(s, written, func(_ *cluster.Tx, o O) (work.Rollback, error) {
		compare.Workspace = o.Workspace()
		return o.Core().PreviewRollback(target)
	}))
	if err != nil {
		return api.RollbackPreview{}, err
	}
	compare.Span = checkpoint.Span{To: rollback.Checkpoint.Tree, Paths: rollback.Paths, WithGit: true}
	changes, err := s.compare(ctx, compare)
	return api.RollbackPreview{
		RolledBack: describeRollback(rollback.Checkpoint.ID, rollback.Discarded, changes.Changes, nil),
		Checkpoint: rollback.Checkpoint, Stops: rollback.Stops,
	}, err
}
