package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
	"agentsctl/transport/runner/sandbox"
)

// partialSuffix names a sandbox that is being built, or removed.
const partialSuffix = ".partial"

func (s *Service) prepare(c Call, prepare work.Prepare) (work.Prepared, error) {
	ctx, end := s.abortable(c.Abortable)
	defer end()
	w := s.locate(prepare.Workspace)
	saved := work.Prepared{Dir: w.Dir}
	err := s.making(w, func() (err error) {
		if _, err := os.Lstat(w.Dir); err != nil && prepare.Place != "" {
			return fmt.Errorf("the resource's folder cannot be used: %w; put it back, or add the resource again with another --location", err)
		} else if errors.Is(err, os.ErrNotExist) {
			if err := s.makeSandbox(ctx, w.Dir, prepare, c.Env); err != nil {
				return err
			}
		}
		if err := startProgress(w.Scratch()); err != nil {
			return err
		}
		if prepare.URL != "" {
			saved.Commit, err = (git.Git{Env: s.environ(c.Env)}).Head(ctx, w.Dir)
			if err != nil {
				return err
			}
		}
		if !prepare.Resumes && prepare.URL == "" && prepare.Place == "" {
			saved.Copied, err = s.describeCopy(ctx, w, c.Env)
			if err != nil {
				return err
			}
		}
		if !prepare.Unseen {
			saved.Content, saved.Work, err = w.Save(ctx)
		}
		return err
	})
	return saved, err
}

// makeSandbox builds the sandbox under a temporary name and renames it, so a sandbox that exists is complete.
func (s *Service) makeSandbox(ctx context.Context, dir string, prepare work.Prepare, env Environment) error {
	partial := dir + partialSuffix
	if err := disk.RemoveAll(partial); err != nil {
		return err
	}
	own := append([]string{s.root.Root, s.root.path(workspacesDir)}, mapEach(env.Private, disk.ExpandHome)...)
	maker := sandbox.Maker{Env: s.environ(env), Omit: own, Rules: prepare.Rules, Final: dir}
	var err error
	switch {
	case prepare.Tree != "":
		err = s.store.CheckOut(ctx, prepare.Tree, partial)
		if err == nil && prepare.Times != "" {
			err = s.applyMetadata(prepare, partial)
		}
	case prepare.URL != "":
		err = clone(ctx, maker, prepare.URL, prepare.Start, partial)
	case prepare.Dir != "":
		err = copySource(ctx, maker, s.locate(prepare.Workspace), disk.ExpandHome(prepare.Dir), partial)
	default:
		return makeEmpty(dir)
	}
	if err == nil && prepare.Branch != "" {
		err = maker.SwitchTo(ctx, partial, prepare.Branch)
	}
	if err == nil {
		err = s.noteInherited(ctx, prepare, env, partial)
	}
	if err == nil {
		err = disk.SyncAll(partial)
	}
	if err != nil {
		return errors.Join(err, disk.RemoveAll(partial))
	}
	return disk.Publish(partial, dir)
}

// applyMetadata applies what was sent along with a tree: its modification times and, for an upload, the source's ignore rules.
func (s *Service) applyMetadata(prepare work.Prepare, dir string) error {
	if err := s.store.SetTimes(prepare.Tree, prepare.Times, dir); err != nil {
		return err
	}
	note, err := s.store.NoteIn(prepare.Times)
	if err != nil {
		return err
	}
	origin, err := sandbox.DecodeOrigin(note)
	if err != nil {
		return err
	}
	return noteOrigin(s.locate(prepare.Workspace), origin)
}

// copySource copies source to dir. It writes the copy notes before the sandbox is published, so that no crash
// leaves a sandbox without them.
func copySource(ctx context.Context, maker sandbox.Maker, w checkpoint.Workspace, source, dir string) error {
	selection, err := maker.Copy(ctx, source, dir)
	if err != nil {
		return err
	}
	if source, err = disk.Resolve(source); err != nil {
		return err
	}
	origin := maker.OriginOf(ctx, source, selection)
	notes := copyNotes{Notices: record.DescribeOmissions(selection.Omitted), Outer: origin.Outer, Excludes: origin.Excludes}
	if len(notes.Notices) == 0 && origin.IsZero() {
		return disk.RemoveAll(filepath.Join(w.Scratch(), copyNotesFile))
	}
	return notes.write(w)
}

func (s *Service) describeCopy(ctx context.Context, w checkpoint.Workspace, env Environment) (record.Copied, error) {
	notes, err := readCopyNotes(w)
	// A repository that git cannot read is no reason not to work on its files.
	submodules, readErr := git.Git{Env: s.environ(env)}.SubmodulesOf(ctx, w.Dir)
	copied := record.Copied{Notices: notes.Notices, Submodules: submodules, SubmodulesKnown: readErr == nil}
	if has(w.Dir, ".git") {
		copied.Head, _ = git.Git{Env: s.environ(env)}.Head(ctx, w.Dir) // Without it, only `apply --branch` is refused.
	}
	return copied, errors.Join(err, ctx.Err())
}
