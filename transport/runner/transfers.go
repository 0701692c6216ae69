package runner

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
	"agentsctl/transport/runner/sandbox"
)

// Arrival names trees that a workspace is being sent. It needs no sandbox.
type Arrival struct {
	work.Workspace
	Trees []string
	// Aliases is stored once the trees have arrived. It says which of them replaces each tree that a record names.
	Aliases checkpoint.Aliases
	// Origin is stored too, so that the paths that were left out of this copy are also left out of later copies.
	Origin sandbox.Origin
}

// ObjectBatch is a part of what a workspace is being sent.
type ObjectBatch struct {
	work.Workspace
	Objects []byte
}

// Exported answers Export.
type Exported struct {
	record.Comparison
	TreeChange record.TreeChange
}

// Lacks returns what to send next. When that is nothing, the trees are durable and pinned.
func (c *Client) Lacks(ctx context.Context, arrival Arrival) (checkpoint.Wanted, error) {
	return callInPieces[checkpoint.Wanted](ctx, c, "Lacks", arrival)
}

// Take verifies a batch of objects by their hashes, and stores it.
func (c *Client) Take(ctx context.Context, objects ObjectBatch) error {
	_, err := callInPieces[bool](ctx, c, "Take", objects)
	return err
}

// Supply returns a batch of the objects in a list. It takes no workspace's lock.
func (c *Client) Supply(ctx context.Context, list []byte) ([]byte, error) {
	return callInPieces[[]byte](ctx, c, "Supply", list)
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
		if err != nil || len(wanted.List) > 0 {
			return err
		}
		if err := noteOrigin(w, arrival.Origin); err != nil {
			return err
		}
		return w.Adopt(arrival.Aliases)
	})
	return reply.set(wanted, err)
}

// Take implements Client.Take.
func (s *Service) Take(objects ObjectBatch, reply *Reply[bool]) error {
	defer failpoint.Reach("after-objects")
	w := s.locate(objects.Workspace)
	return reply.set(true, s.making(w, func() error { return w.Take(objects.Objects) }))
}

// making is like locked, but creates the workspace's scratch directory if it is new. It refuses a workspace that was deleted.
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
		exported := s.toDirectory(ctx, w, delivery)
		exported.Bumps = func(changes []record.Change) ([]record.Bump, error) { return s.bumps(ctx, w, delivery, changes) }
		e.TreeChange, e.Comparison, err = w.Export(ctx, exported)
		e.Refs = s.undelivered(ctx, w, delivery)
		return e, err
	}))
}

// bumps returns the sandbox's changes to submodules, and to repositories that the source may have as such.
func (s *Service) bumps(ctx context.Context, w *workspace, d Delivery, changes []record.Change) ([]record.Bump, error) {
	now, err := git.Git{Env: s.environ(d.Env)}.SubmodulesOf(ctx, w.Dir)
	if err != nil {
		return nil, err
	}
	bumps := record.Bumps(d.Submodules, now)
	if !d.SubmodulesKnown {
		bumps = record.WithChanges(bumps, changes)
	}
	return slices.DeleteFunc(bumps, func(b record.Bump) bool {
		// A step that removes a whole repository has said nothing about its submodules.
		_, err := os.Lstat(filepath.Join(w.Dir, string(b.In), ".git"))
		return err != nil && !b.Loose
	}), nil
}

// unmade returns the submodule changes that the source lacks. If the source is on another machine, it returns the changes in the
// sandbox's own repository.
func (s *Service) unmade(ctx context.Context, w *workspace, d Delivery, changes []record.Change) ([]record.Bump, error) {
	bumps, err := s.bumps(ctx, w, d, changes)
	if err != nil || d.Dir == "" {
		return slices.DeleteFunc(bumps, func(b record.Bump) bool { return b.Holder != record.Holder{} }), err
	}
	return git.Git{Env: s.environ(d.Env)}.MissingBumps(ctx, disk.ExpandHome(d.Dir), bumps)
}
