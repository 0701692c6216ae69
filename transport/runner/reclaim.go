package runner

import (
	"errors"
	"fmt"
	"os"

	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

func (s *Service) reclaimSandbox(_ Call, reclaim work.Reclaim) (work.Reclaimed, error) {
	abandoned, dir := reclaim.Run, s.root.runDir(reclaim.Run.Dir())
	if abandoned.Root == s.root.id || dir.Taken() { // The root has a new id if only its owner file was removed.
		abandoned.Root = s.root.id
		_, err := s.stop(abandoned)
		return work.Reclaimed{}, err
	}
	sandbox := s.locate(reclaim.Workspace).Dir
	_, err := os.Lstat(sandbox)
	wiped := sandbox == reclaim.Sandbox && errors.Is(err, os.ErrNotExist)
	if !wiped && !reclaim.InAnyRoot {
		return work.Reclaimed{}, fmt.Errorf("%s is not the root that the run was launched in; point the terminal back at that one, "+
			"or run the plan's file again as a new plan", s.root.Root)
	}
	if abandoned.Container != (run.Container{}) {
		return work.Reclaimed{Wiped: true}, s.root.authorize() // Only its directory said how to find it in its container.
	}
	// Removing a root ends none of its processes.
	return work.Reclaimed{Wiped: true}, s.sweep(dir, 0, abandoned.Grace)
}
