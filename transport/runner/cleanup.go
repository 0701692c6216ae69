package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
)

// Prune implements Client.Prune.
func (s *Service) Prune(prune Prune, reply *Reply[bool]) error {
	_, err := withWorkspace(s, prune.Workspace, func(w *workspace) (bool, error) {
		return true, s.root.withReserve(func() error { return w.Release(prune.Keep) })
	})
	if err == nil {
		err = s.store.Sweep()
	}
	return reply.set(true, err)
}

// Delete implements Client.Delete.
func (s *Service) Delete(named Workspace, reply *Reply[string]) error {
	owner, _, _ := strings.Cut(named.Owner, ".")
	return reply.set(s.discard(Vacate{Workspace: named}, func() error { return s.emptyRuns(owner) }))
}

// Free implements Client.Free.
func (s *Service) Free(named Vacate, reply *Reply[string]) error {
	return reply.set(s.discard(named, func() error { return nil }))
}

// discard only removes until the sweep, so a full disk does not stop it.
func (s *Service) discard(named Vacate, removeLogs func() error) (warning string, err error) {
	named.Place = ""
	w := s.locate(named.Workspace)
	remove := func() error {
		if len(named.Forwarding) > 0 { // First, since without it a restored store would take the sandbox to be here.
			if err := s.root.withReserve(func() error { return disk.Replace(s.tombstone(named.Owner), named.Forwarding) }); err != nil {
				return err
			}
		}
		if err := errors.Join(removeLogs(), disk.RemoveAll(w.Dir), disk.RemoveAll(w.Dir+partialSuffix)); err != nil {
			return err
		}
		s.root.forgetWriter(w.Dir)
		if len(named.Forwarding) == 0 {
			_ = os.WriteFile(s.tombstone(named.Owner), nil, 0o600) // Lacking it risks only a leftover.
		}
		return nil
	}
	err = s.root.authorize()
	if _, missing := os.Stat(filepath.Join(w.Scratch(), lockFile)); err == nil && missing == nil {
		err = s.locked(w, remove)
	} else if err == nil {
		err = s.despiteContainers(w.Dir, remove)
	}
	if err == nil {
		err = disk.RemoveAll(w.Scratch())
	}
	// Pins that a power cut brought back would name what the sweep has removed.
	if synced := disk.Sync(filepath.Dir(w.Scratch())); err == nil && !errors.Is(synced, os.ErrNotExist) {
		err = synced
	}
	if err != nil {
		return "", fmt.Errorf("%w; remove that by hand, and try again", err)
	}
	if err := s.store.Sweep(); err != nil {
		return err.Error(), nil //nolint:nilerr // It is only a warning.
	}
	return "", nil
}

// tombstone keeps a delayed Prepare from making a deleted owner's sandbox again.
func (s *Service) tombstone(owner string) string { return s.root.path(runsDir, owner+".deleted") }

func (s *Service) checkNotDeleted(owner string) error {
	if _, err := os.Lstat(s.tombstone(owner)); err == nil {
		return errOvertaken
	}
	return nil
}

func (s *Service) emptyRuns(owner string) error {
	dirs, err := os.ReadDir(s.root.path(runsDir))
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
