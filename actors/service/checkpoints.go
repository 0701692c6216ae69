package service

import (
	"context"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// ListCheckpoints implements api.Service.
func (s Service) ListCheckpoints(_ context.Context, ref api.Ref) ([]checkpoint.Record, error) {
	return view(s, with(s, findOwner, ref, func(tx *cluster.Tx, o owner) ([]checkpoint.Record, error) {
		records := []checkpoint.Record{}
		for _, record := range store.Checkpoints.Scan(tx, store.Under(o.facts().id)) {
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
		var began checkpoint.Mark
		name, err := view(s, with(s, findOwner, request.Ref, func(_ *cluster.Tx, o owner) (string, error) {
			save.Workspace, began = o.facts().workspace, o.Mark()
			return o.facts().terminal, o.CanCheckpoint()
		}))
		var saved runner.Saved
		if err == nil {
			err = s.Tree.AskTerminal(ctx, name, func(conn *terminal.Conn) (err error) {
				saved, err = conn.Save(ctx, save)
				return err
			})
		}
		if err != nil {
			return checkpoint.Record{}, err
		}
		if record, err := s.recordCheckpoint(request, began, saved.Content); err != nil || record.ID != "" {
			return record, err
		}
	}
	return checkpoint.Record{}, fault.New(fault.Refused, "%s moved on each time that its workspace was being saved; try again or, for a plan, first: agentsctl plan pause %[1]s", request.ID)
}

// recordCheckpoint returns no record if the owner has moved since began.
func (s Service) recordCheckpoint(request api.Errand, began checkpoint.Mark, content checkpoint.Content) (checkpoint.Record, error) {
	return update(s, with(s, findOwner, request.Ref, func(tx *cluster.Tx, o owner) (checkpoint.Record, error) {
		receipt := store.ID(o.facts().id, request.Request)
		if earlier, known := store.Errands.Get(tx, receipt); known {
			return o.Checkpoint(earlier.CheckpointID)
		}
		taken := o.TakeCheckpoint(began, content)
		if taken == nil {
			return checkpoint.Record{}, nil
		}
		o.save()
		store.Errands.Put(tx, receipt, checkpoint.Receipt{Request: request.Request, CheckpointID: taken.ID})
		return *taken, nil
	}))
}

// PreviewDeleteCheckpoint implements api.Service.
func (s Service) PreviewDeleteCheckpoint(_ context.Context, request api.DeleteCheckpoint) (checkpoint.Record, error) {
	return view(s, with(s, findOwner, request.Ref, func(_ *cluster.Tx, o owner) (checkpoint.Record, error) {
		return o.DeleteCheckpoint(request.Checkpoint)
	}))
}

// DeleteCheckpoint implements api.Service. Space that is not freed now is freed by the
// owner's next deletion.
func (s Service) DeleteCheckpoint(ctx context.Context, request api.DeleteCheckpoint) (api.Deleted, error) {
	if err := checkRequest(request.Errand); err != nil {
		return api.Deleted{}, err
	}
	var prune runner.Prune
	name, err := update(s, with(s, findOwner, request.Ref, func(tx *cluster.Tx, o owner) (string, error) {
		receipt := store.ID(o.facts().id, request.Request)
		if _, known := store.Errands.Get(tx, receipt); !known {
			if _, err := o.DeleteCheckpoint(request.Checkpoint); err != nil {
				return "", err
			}
			o.save()
			store.Errands.Put(tx, receipt, checkpoint.Receipt{Request: request.Request})
		}
		prune = runner.Prune{Workspace: o.facts().workspace, Keep: o.Needs()}
		for _, record := range store.Checkpoints.All(tx, store.Under(o.facts().id)) {
			prune.Keep = append(prune.Keep, record.Tree)
		}
		return o.facts().terminal, nil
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
