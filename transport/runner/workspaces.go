package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/sandbox"
)

// intentFile holds the last intent that was finished in a workspace. It exists from
// the moment that the sandbox is whole.
const intentFile = "intent"

// withWorkspace calls use under the workspace's lock, if this leadership still may.
func (s *Service) withWorkspace(named Workspace, use func(checkpoint.Workspace) error) error {
	if err := s.root.authorize(); err != nil {
		return err
	}
	store, err := s.store()
	if err != nil {
		return err
	}
	w := checkpoint.Workspace{
		Store: store, Policy: named.Policy,
		Dir: s.root.path(workspacesDir, named.Owner), Scratch: s.root.path(checkpointsDir, workspacesDir, named.Owner),
	}
	if err := disk.MakeDir(w.Scratch); err != nil {
		return err
	}
	lock, err := disk.Lock(filepath.Join(w.Scratch, "lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.root.authorize(); err != nil { // The wait for the lock may have been long.
		return err
	}
	if err = use(w); errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w; free some space on the terminal, or remove large files from %s", err, w.Dir)
	}
	return err
}

// Prepare implements Client.Prepare.
func (s *Service) Prepare(prepare Prepare, reply *Reply[Saved]) error {
	ctx, abort := context.WithCancel(s.ctx)
	defer abort()
	s.aborts.Store(prepare.Call, abort)
	defer s.aborts.Delete(prepare.Call)
	var saved Saved
	err := s.withWorkspace(prepare.Workspace, func(w checkpoint.Workspace) (err error) {
		if _, err := os.Lstat(w.Dir); errors.Is(err, os.ErrNotExist) {
			if err := s.makeSandbox(ctx, w, prepare); err != nil {
				return err
			}
		}
		if _, err := lastIntent(w); err != nil {
			if err := finishIntent(w, 0); err != nil {
				return err
			}
		}
		saved, err = s.save(w)
		return err
	})
	return reply.set(saved, err)
}

// Abort ends a Prepare that is under way.
func (s *Service) Abort(call string, reply *Reply[bool]) error {
	stored, _ := s.aborts.Load(call)
	abort, found := stored.(context.CancelFunc)
	if found {
		abort()
	}
	return reply.set(found, nil)
}

// makeSandbox builds aside and renames, so a sandbox that exists is whole.
func (s *Service) makeSandbox(ctx context.Context, w checkpoint.Workspace, prepare Prepare) error {
	s.preparing.RLock()
	defer s.preparing.RUnlock()
	partial := w.Dir + ".partial"
	if err := sandbox.Remove(partial); err != nil {
		return err
	}
	maker := sandbox.Maker{Env: s.environ(prepare.Env), Omit: append([]string{s.root.Root, s.root.path(workspacesDir)}, prepare.Omit...)}
	var err error
	switch {
	case prepare.URL != "":
		err = maker.Clone(ctx, prepare.URL, partial)
	case prepare.Dir != "":
		err = maker.Copy(ctx, expandHome(prepare.Dir), partial)
	default:
		return makeEmpty(w.Dir)
	}
	if err == nil {
		err = disk.SyncAll(partial)
	}
	if err != nil {
		return errors.Join(err, sandbox.Remove(partial))
	}
	return disk.Publish(partial, w.Dir)
}

func makeEmpty(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(dir))
}

// Save implements Client.Save.
func (s *Service) Save(named Workspace, reply *Reply[Saved]) error {
	var saved Saved
	err := s.withWorkspace(named, func(w checkpoint.Workspace) (err error) {
		if _, err = open(w); err == nil {
			saved, err = s.save(w)
		}
		return err
	})
	return reply.set(saved, err)
}

func (s *Service) save(w checkpoint.Workspace) (Saved, error) {
	content, err := w.Save(s.ctx)
	return Saved{Sandbox: w.Dir, Content: content}, err
}

// Restore implements Client.Restore.
func (s *Service) Restore(restore Restore, reply *Reply[bool]) error {
	return reply.set(true, s.withWorkspace(restore.Workspace, func(w checkpoint.Workspace) error {
		finished, err := open(w)
		if err != nil || restore.Intent <= finished {
			return err
		}
		if err := w.Restore(s.ctx, restore.Tree); err != nil {
			return err
		}
		return finishIntent(w, restore.Intent)
	}))
}

// open checks that the sandbox was made in this root. One that a step has since
// removed is an empty one, which an undo can fill again.
func open(w checkpoint.Workspace) (finished uint64, err error) {
	if finished, err = lastIntent(w); errors.Is(err, os.ErrNotExist) {
		return 0, fmt.Errorf("the sandbox %s was never made in this root; point the terminal back at the one that has it, or run the plan's file again", w.Dir)
	}
	if _, missing := os.Lstat(w.Dir); err == nil && errors.Is(missing, os.ErrNotExist) {
		err = makeEmpty(w.Dir)
	}
	return finished, err
}

func lastIntent(w checkpoint.Workspace) (uint64, error) {
	text, err := os.ReadFile(filepath.Join(w.Scratch, intentFile))
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

func finishIntent(w checkpoint.Workspace, intent uint64) error {
	return disk.Replace(filepath.Join(w.Scratch, intentFile), fmt.Appendln(nil, intent))
}
