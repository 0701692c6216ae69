package runner

import (
	"context"
	"os"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/rundir"
)

// An agent whose work has failed a check is given that check's whole logs, in the directory that run.CheckLogsVariable names.

var checkLogs = []string{rundir.StdoutFile, rundir.StderrFile}

// checkLogsLimit is the most that copying them into a container may delay a launch.
const checkLogsLimit = 5 * time.Second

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
func (s *Service) sendCheckLogs(way containerAccess, launch Launch) []string {
	if launch.Command.FailedCheck == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, checkLogsLimit)
	defer cancel()
	dir := "/tmp/agentsctl-check-" + launch.Run.Owner
	for _, name := range checkLogs {
		_ = way.send(ctx, s.root.runDir(launch.Command.FailedCheck).Path(name), dir, name)
	}
	return []string{run.CheckLogsVariable + "=" + dir}
}

// send copies a file of the host to a private directory in the container.
func (e containerAccess) send(ctx context.Context, from, dir, name string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	argv := []string{"/bin/sh", "-c", `umask 077 && mkdir -p "$1" && cat > "$1/$2"`, "sh", dir, name}
	client := e.engine.Client(e.Container, devcontainer.Command{Argv: argv, WorkDir: "/", Stdin: true})
	cmd := process.Command(ctx, client.Env, "/", client.Argv)
	cmd.Stdin = file
	return process.Run(cmd)
}
