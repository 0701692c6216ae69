package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// errandWait is how long a request waits for its errand, before it tells the client to ask again.
const errandWait = time.Second

// standing is how a request for an errand stands.
type standing struct {
	api.Pending
	errand plan.Errand
	known  bool
	// occupied says that some errand is under way, which may be another's.
	occupied  bool
	terminal  string
	workspace runner.Workspace
}

func checkRequest(request api.Errand) error {
	if len(request.Request) != api.IDLength || !idPattern.MatchString(request.Request) {
		return fault.New(fault.Invalid, "`request` must be %d random lower-case letters and digits", api.IDLength)
	}
	return nil
}

func (s Service) standingOf(request api.Errand) (standing, error) {
	return view(s, func(tx *cluster.Tx) (now standing, err error) {
		id, err := resolve(tx, request.ID)
		if err != nil {
			id = request.ID // The request may be the one that deleted it.
		}
		if now.errand, now.known = store.Errands.Get(tx, store.ID(id, request.Request)); err != nil && !now.known {
			return now, err
		}
		m := s.store().Load(tx, id)
		now.Done, now.occupied = now.known && now.errand.Settled(), m.Plan.Occupied()
		now.Waiting, now.terminal, now.workspace = s.describe(tx).waiting(m), m.Plan.Terminal, actors.WorkspaceOf(m)
		return now, nil
	})
}

// errand has begin committed, unless this request's was, and waits a while for its end.
func (s Service) errand(ctx context.Context, request api.Errand, begin func(*plan.Machine) error) (standing, error) {
	if err := checkRequest(request); err != nil {
		return standing{}, err
	}
	for timeout := time.After(errandWait); ; {
		commit := s.store().NextCommit()
		now, err := s.standingOf(request)
		switch {
		case err != nil:
			return now, err
		case now.Done && now.errand.Failure != nil:
			return now, now.errand.Failure
		case now.Done:
			return now, nil
		case !now.known && !now.occupied:
			if now.Done, err = s.undertake(ctx, request, begin); err != nil || now.Done {
				return now, err
			}
		}
		select {
		case <-commit:
		case <-timeout:
			return now, nil
		case <-ctx.Done():
			return now, nil
		}
	}
}

// undertake reports whether there was nothing to ask of the terminal. An errand for one that
// is down is refused, since it would otherwise be carried out at some later time, unwatched.
func (s Service) undertake(ctx context.Context, request api.Errand, begin func(*plan.Machine) error) (done bool, err error) {
	if err := s.Tree.Superseded(); err != nil {
		return false, err
	}
	tried, err := view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (plan.Plan, error) {
		err := begin(m)
		return m.Plan, err
	}))
	if err == nil && tried.Occupied() {
		err = s.Tree.AskTerminal(ctx, tried.Terminal, func(*terminal.Conn) error { return nil })
	}
	if err != nil {
		return false, err
	}
	return update(s, withPlan(s, request.Ref, func(tx *cluster.Tx, m *plan.Machine) (bool, error) {
		if _, known := store.Errands.Get(tx, store.ID(m.Plan.ID, request.Request)); known || m.Plan.Occupied() {
			return false, nil
		}
		if err := begin(m); err != nil {
			return false, err
		}
		store.Save(tx, m)
		return !m.Plan.Occupied(), nil
	}))
}

// RollbackPlan implements api.Service.
func (s Service) RollbackPlan(ctx context.Context, request api.Rollback) (api.RollbackReply, error) {
	now, err := s.errand(ctx, request.Errand, func(m *plan.Machine) error { return m.Rollback(request.Request, request.Target) })
	reply, e := api.RollbackReply{Pending: now.Pending}, now.errand
	if err != nil || !now.Done {
		return reply, err
	}
	// The lists can be long, so they are not stored.
	changes, err := s.compare(ctx, now.terminal, runner.Compare{Workspace: now.workspace, Span: checkpoint.Span{From: e.Move.From, To: e.Move.To, WithGit: true}})
	if err != nil {
		return reply, fmt.Errorf("the plan was rolled back to %s, which %s undoes, but the paths cannot be listed: %w", e.CheckpointID, e.UndoID, err)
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
	var compare runner.Compare
	var name string
	prospect, err := view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (plan.Prospect, error) {
		compare.Workspace, name = actors.WorkspaceOf(m), m.Plan.Terminal
		return m.Prospect(request.Target)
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

// ApplyPlan implements api.Service.
func (s Service) ApplyPlan(ctx context.Context, request api.Apply) (api.Pending, error) {
	now, err := s.errand(ctx, request.Errand, func(m *plan.Machine) error {
		err := m.Apply(request.Request, request.ApplyOptions)
		if err == nil && m.Plan.Occupied() && m.Plan.Terminal == config.Local {
			s.Tree.SetEnv(m.Plan.ID, request.Env)
		}
		return err
	})
	return now.Pending, err
}

// PreviewDelete implements api.Service.
func (s Service) PreviewDelete(_ context.Context, ref api.Ref) (api.Plan, error) {
	return view(s, withPlan(s, ref, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) {
		if m.Plan.Errand.Activity == plan.Deleting {
			return s.describe(tx).summary(m), nil
		}
		return s.describe(tx).summary(m), m.Deletable()
	}))
}

// DeletePlan implements api.Service.
func (s Service) DeletePlan(ctx context.Context, request api.Delete) (api.Deleted, error) {
	now, err := s.errand(ctx, request.Errand, func(m *plan.Machine) error {
		if request.RecordsOnly || m.Plan.Phase == plan.Action {
			return m.Forget(request.Request)
		}
		return m.Delete(request.Request)
	})
	if fault.Is(err, fault.NotFound) && s.wasDeleted(request.ID) { // By an earlier request, which this one waited for.
		return api.Deleted{Pending: api.Pending{Done: true}}, nil
	}
	if err != nil && (fault.Is(err, fault.Unreachable) || now.errand.Failure != nil || fault.From(err).Reason == actors.TerminalRemoved) {
		err = fmt.Errorf("%w\nTo forget the plan and leave its files on the terminal, add --records-only", err)
	}
	return api.Deleted{Pending: now.Pending, Warning: now.errand.Warning}, err
}

func (s Service) wasDeleted(id string) bool {
	deleted, _ := view(s, func(tx *cluster.Tx) (bool, error) { return store.WasDeleted(tx, id), nil })
	return deleted
}
