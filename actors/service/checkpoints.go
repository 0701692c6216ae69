package service

import (
	"context"
	"errors"

	"agentsctl/actors/operations"
	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

// ListCheckpoints implements api.Service.
func (s Service) ListCheckpoints(_ context.Context, ref api.Ref) ([]checkpoint.Record, error) {
	return view(s, with(s, ref.ID, func(tx *cluster.Tx, o work.Owner) ([]checkpoint.Record, error) {
		return store.Checkpoints.All(tx, store.Under(o.ID())), nil
	}))
}

// CreateCheckpoint implements api.Service.
func (s Service) CreateCheckpoint(ctx context.Context, request api.Intent) (checkpoint.Record, error) {
	const tries = 5
	s, err := s.named(request)
	if err != nil {
		return checkpoint.Record{}, err
	}
	for range tries {
		if err = s.takeCheckpoint(ctx, request.ID); !errors.Is(err, errNotNow) {
			break
		}
	}
	if errors.Is(err, errNotNow) {
		err = fault.New(fault.Refused, "%s moved on each time that its workspace was being saved; try again or, for a plan, first: agentsctl plan pause %[1]s", request.ID)
	}
	if err != nil {
		return checkpoint.Record{}, err
	}
	return view(s, with(s, request.ID, func(tx *cluster.Tx, o work.Owner) (checkpoint.Record, error) {
		receipt, _ := s.receipt(tx)
		return o.Core().Checkpoint(receipt.Progress.CheckpointID)
	}))
}

// takeCheckpoint returns errNotNow if the owner moves on while its workspace is being saved.
func (s Service) takeCheckpoint(ctx context.Context, written string) error {
	var save work.Save
	var began work.Position
	id, err := view(s, with(s, written, func(_ *cluster.Tx, o work.Owner) (id string, err error) {
		save, began, err = o.Core().BeginCheckpoint()
		return o.ID(), err
	}))
	if err != nil {
		return err
	}
	saved, err := operations.Perform(ctx, operations.For(s.System, id, system.ToAsk), save)
	if err != nil {
		return err
	}
	return changeOnce(s, id, func(tx *cluster.Tx, o work.Owner) error {
		record, taken := o.Core().FinishCheckpoint(began, saved)
		if !taken {
			return errNotNow
		}
		s.store().NoteProgress(tx, id, work.Request{ID: s.Request, CheckpointID: record.ID})
		return nil
	})
}

// PreviewDeleteCheckpoint implements api.Service.
func (s Service) PreviewDeleteCheckpoint(_ context.Context, request api.DeleteCheckpoint) (checkpoint.Record, error) {
	return view(s, with(s, request.ID, func(_ *cluster.Tx, o work.Owner) (checkpoint.Record, error) {
		return o.Core().DeleteCheckpoint(request.Checkpoint)
	}))
}

// DeleteCheckpoint implements api.Service. Space that is not freed now is freed by the owner's next deletion.
func (s Service) DeleteCheckpoint(ctx context.Context, request api.DeleteCheckpoint) (api.Deleted, error) {
	s, err := s.named(request.Intent)
	if err != nil {
		return api.Deleted{}, err
	}
	err = changeOnce(s, request.ID, func(tx *cluster.Tx, o work.Owner) error {
		s.store().NoteProgress(tx, o.ID(), work.Request{ID: s.Request})
		_, err := o.Core().DeleteCheckpoint(request.Checkpoint)
		return err
	})
	if err != nil {
		return api.Deleted{}, err
	}
	var id string
	prune, err := view(s, with(s, request.ID, func(_ *cluster.Tx, o work.Owner) (work.Prune, error) {
		id = o.ID()
		return o.Core().Prune(), nil
	}))
	if err == nil {
		_, err = operations.For(s.System, id, system.ToAsk).Perform(ctx, prune)
	}
	deleted := api.Deleted{Pending: api.Pending{Done: true}}
	if err != nil {
		deleted.Warning = "its space is not yet freed: " + err.Error()
	}
	return deleted, nil
}
