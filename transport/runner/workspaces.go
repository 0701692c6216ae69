package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
)

// lockFile lets one call at a time use a workspace.
const lockFile = "lock"

// workspace is a sandbox whose lock is held.
type workspace struct {
	checkpoint.Workspace
	progress
	borrowed bool
}

func (s *Service) locate(named work.Workspace) checkpoint.Workspace {
	return checkpoint.Workspace{
		Store: s.store, Dir: cmp.Or(disk.ExpandHome(named.Place), s.root.path(workspacesDir, named.Name)), Owner: named.Name, Policy: named.Policy, Era: named.Era,
	}
}

// locked calls use under the workspace's lock, if this leader is still authorized. It may call use twice: see despiteContainers.
func (s *Service) locked(w checkpoint.Workspace, use func() error) error {
	if err := s.root.authorize(); err != nil {
		return err
	}
	lock, err := disk.Lock(filepath.Join(w.Scratch(), lockFile))
	if errors.Is(err, os.ErrNotExist) {
		return errNeverMade(w)
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.root.authorize(); err != nil { // The wait for the lock may have been long.
		return err
	}
	s.reclaimFromRoot(w.Dir)
	return explainFullDisk(s.despiteContainers(w.Dir, use))
}

func explainFullDisk(err error) error {
	if disk.IsFull(err) {
		return fmt.Errorf("%w; free some space on the terminal, as with `agentsctl plan delete ID` or `agentsctl issue forget KEY`", err)
	}
	return err
}

func errNeverMade(w checkpoint.Workspace) error {
	return &fault.Error{Code: fault.Failed, Reason: work.NoSandbox, Message: "the sandbox " + w.Dir + " was removed, or never made in this root; " +
		"point the terminal back at the one that has it. If that is gone, `agentsctl terminal abandon NAME` lets the work start afresh"}
}

// withWorkspace is like locked, and also loads the workspace's progress. It fails unless the sandbox was made in this root.
func withWorkspace[T any](s *Service, named work.Workspace, use func(*workspace) (T, error)) (result T, err error) {
	w := &workspace{Workspace: s.locate(named), borrowed: named.Place != ""}
	err = s.locked(w.Workspace, func() error {
		w.progress, err = readProgress(w.Scratch())
		if errors.Is(err, os.ErrNotExist) {
			return errNeverMade(w.Workspace)
		}
		if err == nil {
			result, err = use(w)
		}
		return err
	})
	return result, err
}

// revive recreates, empty, a sandbox that a step has removed, so that an undo can fill it again.
func (w *workspace) revive() error {
	if _, err := os.Lstat(w.Dir); w.borrowed || !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return makeEmpty(w.Dir)
}

func makeEmpty(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(dir))
}
