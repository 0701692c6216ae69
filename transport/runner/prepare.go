package runner

import (
	"context"
	"errors"
	"fmt"
	"os"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
	"agentsctl/transport/runner/sandbox"
)

// partialSuffix names a sandbox that is being built, or removed.
const partialSuffix = ".partial"

// Prepare implements Client.Prepare.
func (s *Service) Prepare(prepare Prepare, reply *Reply[Saved]) error {
	ctx, end := s.abortable(prepare.Abortable)
	defer end()
	w := s.locate(prepare.Workspace)
	saved := Saved{Sandbox: w.Dir}
	err := s.making(w, func() (err error) {
		if _, err := os.Lstat(w.Dir); err != nil && prepare.Place != "" {
			return fmt.Errorf("the resource's folder cannot be used: %w; put it back, or add the resource again with another --location", err)
		} else if errors.Is(err, os.ErrNotExist) {
			if err := s.makeSandbox(ctx, w.Dir, prepare); err != nil {
				return err
			}
		}
		if err := startProgress(w.Scratch()); err != nil {
			return err
		}
		if prepare.URL != "" {
			if saved.Commit, err = (git.Git{Env: s.environ(prepare.Env)}).Head(ctx, w.Dir); err != nil {
				return err
			}
		}
		if !prepare.Unseen {
			saved.Content, saved.Work, err = w.Save(ctx)
		}
		return err
	})
	return reply.set(saved, err)
}

// makeSandbox builds aside and renames, so a sandbox that exists is whole.
func (s *Service) makeSandbox(ctx context.Context, dir string, prepare Prepare) error {
	partial := dir + partialSuffix
	if err := disk.RemoveAll(partial); err != nil {
		return err
	}
	maker := sandbox.Maker{Env: s.environ(prepare.Env), Omit: append([]string{s.root.Root, s.root.path(workspacesDir)}, prepare.Omit...)}
	var err error
	switch {
	case prepare.Tree != "":
		err = s.store.CheckOut(ctx, prepare.Tree, partial)
	case prepare.URL != "":
		err = clone(ctx, maker, prepare.URL, prepare.Start, partial)
	case prepare.Dir != "":
		err = maker.Copy(ctx, disk.ExpandHome(prepare.Dir), partial)
	default:
		return makeEmpty(dir)
	}
	if err == nil && prepare.Branch != "" {
		err = maker.SwitchTo(ctx, partial, prepare.Branch)
	}
	if err == nil && !prepare.Resumes {
		err = s.noteInherited(ctx, prepare, partial)
	}
	if err == nil {
		err = disk.SyncAll(partial)
	}
	if err != nil {
		return errors.Join(err, disk.RemoveAll(partial))
	}
	return disk.Publish(partial, dir)
}
