package runner

import (
	"context"
	"path"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/rundir"
)

// An agent whose work has failed a check is given that check's whole logs, in the directory that run.CheckLogsVariable names.

var checkLogs = []string{rundir.StdoutFile, rundir.StderrFile}

// checkLogsEnv returns the variable for a run on the host.
func (s *Service) checkLogsEnv(command run.Command) []string {
	if command.FailedCheck == "" {
		return nil
	}
	return []string{run.CheckLogsVariable + "=" + string(s.root.runDir(command.FailedCheck))}
}

// checkLogPaths returns the files that a confined run has to be able to read.
func (s *Service) checkLogPaths(command run.Command) []string {
	if command.FailedCheck == "" {
		return nil
	}
	return mapEach(checkLogs, s.root.runDir(command.FailedCheck).Path)
}

// sendCheckLogs copies the logs into a container, over those of the owner's last check, and returns the variable for a run there.
// It ignores errors, since the prompt has the start and the end of the logs.
func (s *Service) sendCheckLogs(ctx context.Context, way containerAccess, launch Launch) []string {
	if launch.Command.FailedCheck == "" {
		return nil
	}
	dir := path.Join(way.tempDir(), "agentsctl-check-"+launch.Run.Owner)
	for _, name := range checkLogs {
		_ = way.send(ctx, s.root.runDir(launch.Command.FailedCheck).Path(name), dir, name)
	}
	return []string{run.CheckLogsVariable + "=" + dir}
}
