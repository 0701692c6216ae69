package runner

import (
	"cmp"
	"context"

	record "agentsctl/domain/checkpoint"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/disk"
)

// Arrival names trees that a workspace is being sent. It needs no sandbox.
type Arrival struct {
	Workspace
	Trees []string
}

// Parcel is a part of what a workspace is being sent.
type Parcel struct {
	Workspace
	Objects []byte
}

// Exported answers Export.
type Exported struct {
	record.Comparison
	Move record.Move
}

// Lacks returns what to send next. When that is nothing, the trees are durable and pinned.
func (c *Client) Lacks(ctx context.Context, arrival Arrival) (checkpoint.Wanted, error) {
	return call[checkpoint.Wanted](ctx, c, "Lacks", arrival)
}

// Take checks a parcel by its hashes, and takes it in.
func (c *Client) Take(ctx context.Context, parcel Parcel) error {
	_, err := call[bool](ctx, c, "Take", parcel)
	return err
}

// Supply returns a parcel of the objects in a list. It waits for no workspace.
func (c *Client) Supply(ctx context.Context, list []byte) ([]byte, error) {
	return call[[]byte](ctx, c, "Supply", list)
}

// Export stores a sandbox's changes, for a source that is on another machine.
func (c *Client) Export(ctx context.Context, delivery Delivery) (Exported, error) {
	return abortable[Exported](ctx, c, "Export", &delivery, &delivery.Abortable)
}

// Lacks implements Client.Lacks.
func (s *Service) Lacks(arrival Arrival, reply *Reply[checkpoint.Wanted]) error {
	var wanted checkpoint.Wanted
	w := s.locate(arrival.Workspace)
	err := s.making(w, func() (err error) {
		wanted, err = w.Lacks(arrival.Trees, false)
		return err
	})
	return reply.set(wanted, err)
}

// Take implements Client.Take.
func (s *Service) Take(parcel Parcel, reply *Reply[bool]) error {
	defer failpoint.Reach("after-parcel")
	w := s.locate(parcel.Workspace)
	return reply.set(true, s.making(w, func() error { return w.Take(parcel.Objects) }))
}

// making is locked for a workspace that may be new, but must not have been deleted.
func (s *Service) making(w checkpoint.Workspace, use func() error) error {
	if err := cmp.Or(s.root.authorize(), s.checkNotDeleted(w.Owner)); err != nil {
		return err
	}
	if err := disk.MakeDir(w.Scratch()); err != nil {
		return explainFullDisk(err)
	}
	return s.locked(w, func() error {
		if err := s.checkNotDeleted(w.Owner); err != nil {
			return err
		}
		return use()
	})
}

// Supply implements Client.Supply.
func (s *Service) Supply(list []byte, reply *Reply[[]byte]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(nil, err)
	}
	return reply.set(s.store.Supply(list))
}

// Export implements Client.Export.
func (s *Service) Export(delivery Delivery, reply *Reply[Exported]) error {
	ctx, end := s.abortable(delivery.Abortable)
	defer end()
	return reply.set(withWorkspace(s, delivery.Workspace, func(w *workspace) (e Exported, err error) {
		delivery.Dir = ""
		e.Move, e.Comparison, err = w.Export(ctx, s.toDirectory(ctx, w, delivery))
		return e, err
	}))
}
