package service

import (
	"context"

	"agentsctl/actors"
	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// ListCheckpoints implements api.Service.
func (s Service) ListCheckpoints(_ context.Context, ref api.Ref) ([]checkpoint.Record, error) {
	return view(s, withPlan(s, ref, func(tx *cluster.Tx, m *plan.Machine) ([]checkpoint.Record, error) {
		records := []checkpoint.Record{}
		for _, record := range store.Checkpoints.Scan(tx, store.Under(m.Plan.ID)) {
			records = append(records, record)
		}
		return records, nil
	}))
}

// CreateCheckpoint implements api.Service. Saving changes nothing, so no intent comes before it.
func (s Service) CreateCheckpoint(ctx context.Context, request api.Errand) (checkpoint.Record, error) {
	const tries = 5
	if err := checkRequest(request); err != nil {
		return checkpoint.Record{}, err
	}
	for range tries {
		var save runner.Save
		p, err := view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (plan.Plan, error) {
			save.Workspace = actors.WorkspaceOf(m)
			return m.Plan, m.Plan.CanCheckpoint()
		}))
		var saved runner.Saved
		if err == nil {
			err = s.Tree.AskTerminal(ctx, p.Terminal, func(conn *terminal.Conn) (err error) {
				saved, err = conn.Save(ctx, save)
				return err
			})
		}
		if err != nil {
			return checkpoint.Record{}, err
		}
		if record, err := s.recordCheckpoint(request, p.Mark(), saved.Content); err != nil || record.ID != "" {
			return record, err
		}
	}
	return checkpoint.Record{}, fault.New(fault.Refused, "the plan moved on each time that its sandbox was being saved; first: agentsctl plan pause %s", request.ID)
}

// recordCheckpoint returns no record if the plan has moved since began.
func (s Service) recordCheckpoint(request api.Errand, began plan.Mark, content checkpoint.Content) (checkpoint.Record, error) {
	return update(s, withPlan(s, request.Ref, func(tx *cluster.Tx, m *plan.Machine) (checkpoint.Record, error) {
		receipt := store.ID(m.Plan.ID, request.Request)
		if earlier, known := store.Errands.Get(tx, receipt); known {
			return m.Checkpoint(earlier.CheckpointID)
		}
		if !m.TakeCheckpoint(began, content) {
			return checkpoint.Record{}, nil
		}
		store.Save(tx, m)
		store.Errands.Put(tx, receipt, plan.Errand{Request: request.Request, CheckpointID: m.Changes.Checkpoint.ID})
		return *m.Changes.Checkpoint, nil
	}))
}

// PreviewDeleteCheckpoint implements api.Service.
func (s Service) PreviewDeleteCheckpoint(_ context.Context, request api.DeleteCheckpoint) (checkpoint.Record, error) {
	return view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (checkpoint.Record, error) {
		return m.DeleteCheckpoint(request.Checkpoint)
	}))
}

// DeleteCheckpoint implements api.Service. Space that is not freed now is freed by the
// plan's next deletion.
func (s Service) DeleteCheckpoint(ctx context.Context, request api.DeleteCheckpoint) (api.Deleted, error) {
	if err := checkRequest(request.Errand); err != nil {
		return api.Deleted{}, err
	}
	var prune runner.Prune
	name, err := update(s, withPlan(s, request.Ref, func(tx *cluster.Tx, m *plan.Machine) (string, error) {
		receipt := store.ID(m.Plan.ID, request.Request)
		if _, known := store.Errands.Get(tx, receipt); !known {
			if _, err := m.DeleteCheckpoint(request.Checkpoint); err != nil {
				return "", err
			}
			store.Save(tx, m)
			store.Errands.Put(tx, receipt, plan.Errand{Request: request.Request})
		}
		prune = runner.Prune{Workspace: actors.WorkspaceOf(m), Keep: m.Plan.Needs()}
		for _, record := range store.Checkpoints.All(tx, store.Under(m.Plan.ID)) {
			prune.Keep = append(prune.Keep, record.Tree)
		}
		return m.Plan.Terminal, nil
	}))
	deleted := api.Deleted{Pending: api.Pending{Done: true}}
	if err != nil {
		return deleted, err
	}
	if err := s.Tree.AskTerminal(ctx, name, func(conn *terminal.Conn) error { return conn.Prune(ctx, prune) }); err != nil {
		deleted.Warning = "its space is not yet freed: " + err.Error()
	}
	return deleted, nil
}
