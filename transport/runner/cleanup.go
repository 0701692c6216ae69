package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentsctl/domain/run"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/redirect"
)

func (s *Service) prune(_ Call, prune work.Prune) (work.Done, error) {
	_, err := withWorkspace(s, prune.Workspace, func(w *workspace) (work.Done, error) {
		return work.Done{}, s.root.withReserve(func() error { return w.Release(prune.Keep) })
	})
	if err == nil {
		err = s.store.Sweep()
	}
	return work.Done{}, err
}

func (s *Service) stopRun(_ Call, stop work.StopRun) (work.Done, error) {
	if stop.Run.Root != s.root.id {
		return work.Done{}, nil
	}
	_, err := s.stop(stop.Run)
	return work.Done{}, err
}

func (s *Service) forward(_ Call, forward work.Forward) (work.Done, error) {
	if err := s.root.authorize(); err != nil {
		return work.Done{}, err
	}
	return work.Done{}, s.leaveForwarding(forward.Name, forward.Forwarding)
}

func (s *Service) leaveForwarding(workspace string, forwarding []byte) error {
	return s.root.withReserve(func() error { return disk.Replace(s.tombstone(workspace), forwarding) })
}

// delete writes almost nothing until the sweep, so a full disk does not stop it.
func (s *Service) delete(_ Call, named work.Delete) (deleted work.Deleted, err error) {
	named.Place = ""
	w := s.locate(named.Workspace)
	if err := s.vacate(w.Dir, named.Expired); err != nil {
		return deleted, err
	}
	remove := func() error {
		if len(named.Forwarding) > 0 { // Do this first, or a restored store would assume that the sandbox is still here.
			if err := s.leaveForwarding(named.Name, named.Forwarding); err != nil {
				return err
			}
		}
		if err := errors.Join(s.removeLogs(named), disk.RemoveAll(w.Dir), disk.RemoveAll(w.Dir+partialSuffix)); err != nil {
			return err
		}
		if err := disk.RemoveAll(redirect.OverlaysOf(s.root.Root, w.Dir)); err != nil {
			return err
		}
		s.root.forgetWriter(w.Dir)
		if len(named.Forwarding) == 0 {
			_ = os.WriteFile(s.tombstone(named.Name), nil, 0o600) // Without it, the only risk is a stray sandbox.
		}
		return nil
	}
	err = s.root.authorize()
	if _, statErr := os.Stat(filepath.Join(w.Scratch(), lockFile)); err == nil && statErr == nil {
		err = s.locked(w, remove)
	} else if err == nil {
		err = s.despiteContainers(w.Dir, remove)
	}
	if err == nil {
		err = disk.RemoveAll(w.Scratch())
	}
	// Sync the removal. Otherwise a power cut could bring back pins for objects that the sweep has removed.
	if synced := disk.Sync(filepath.Dir(w.Scratch())); err == nil && !errors.Is(synced, os.ErrNotExist) {
		err = synced
	}
	if err != nil {
		return deleted, fmt.Errorf("%w; remove that by hand, and try again", err)
	}
	if err := s.store.Sweep(); err != nil {
		deleted.Warning = err.Error()
	}
	return deleted, nil
}

// tombstone returns the path of the file that keeps a delayed Prepare from recreating a deleted owner's sandbox.
func (s *Service) tombstone(owner string) string { return s.root.path(runsDir, owner+".deleted") }

func (s *Service) checkNotDeleted(owner string) error {
	if _, err := os.Lstat(s.tombstone(owner)); err == nil {
		return errOvertaken
	}
	return nil
}

func (s *Service) removeLogs(named work.Delete) error {
	if named.KeepLogs {
		return nil
	}
	owner, _, _ := strings.Cut(named.Name, ".")
	s.root.forgetInterventions(owner)
	dirs, err := os.ReadDir(s.root.path(runsDir))
	err = errors.Join(err, disk.RemoveAll(s.root.path(threadsDir, owner)), disk.RemoveAll(s.root.path(notesDir, owner)))
	for _, entry := range dirs {
		if parts := runDirName.FindStringSubmatch(entry.Name()); parts == nil || parts[1] != owner {
			continue
		}
		dir := s.root.runDir(entry.Name())
		if status, failed := dir.Probe(); failed == nil && status.State != run.Alive {
			err = errors.Join(err, dir.Empty())
		}
	}
	return err
}
