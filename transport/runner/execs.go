package runner

import (
	"errors"
	"io"
	"os"
	"regexp"
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/rundir"
)

const (
	maxExecOutput = 256 << 10
	execWait      = time.Second
	execLook      = 10 * time.Millisecond
	// execMemory is how long a finished request is remembered, so that a repeat does not run it again.
	execMemory = 24 * time.Hour
	// exitUnknown stands for the exit code of a command that never started, or whose end nobody saw.
	exitUnknown = 255
)

var requestName = regexp.MustCompile(`^[a-z0-9]+$`)

// Exec implements Client.Exec.
func (s *Service) Exec(exec Exec, reply *Reply[Executed]) error { return reply.set(s.exec(exec)) }

func (s *Service) exec(exec Exec) (Executed, error) {
	if !requestName.MatchString(exec.Request) || exec.Stdout < 0 || exec.Stderr < 0 {
		return Executed{}, fault.New(fault.Invalid, "a command's request id must be lower-case letters and digits, and its offsets not negative")
	}
	if err := s.root.authorize(); err != nil {
		return Executed{}, err
	}
	dir := rundir.Dir(s.root.path(execsDir, exec.Request))
	err := disk.MakeDir(s.root.path(execsDir))
	switch {
	case err != nil:
	case exec.Stop:
		err = stop(dir, exec.Grace, true)
	case !dir.Taken():
		err = s.startExec(dir, exec)
	}
	if err != nil {
		return Executed{}, err
	}
	for giveUp := time.Now().Add(execWait); ; time.Sleep(execLook) {
		result, err := s.execProgress(dir, exec)
		if err != nil || result.Exit != nil || len(result.Stdout)+len(result.Stderr) > 0 || time.Now().After(giveUp) {
			return result, err
		}
	}
}

func (s *Service) startExec(dir rundir.Dir, exec Exec) error {
	if len(exec.Argv) == 0 {
		return fault.New(fault.Invalid, "no command was given")
	}
	s.forgetOldExecs()
	way, err := s.enter(exec.Tools, exec.Resource, exec.ID)
	if err != nil {
		return err
	}
	names := container.Mounts(way.Mounts)
	if !exec.Existing {
		names = way.Names(s.place(exec.Location))
	}
	command := devcontainer.Command{Argv: mapEach(exec.Argv, names.In), WorkDir: way.Folder, TerminalEnv: exec.Env.Extra, Grace: exec.Grace}
	order := way.order(dir, command, container.Paths{})
	order.Masking = s.masking(run.Shell, exec.Env, way.engine.Env, order.Masking.Values...)
	order.Timeout = exec.Timeout
	_, err = s.shims.Launch(order)
	return err
}

// execProgress returns a command's new output and, once it has ended, its exit. It reads the status before the logs, so that an
// exit is never reported before all of the output.
func (s *Service) execProgress(dir rundir.Dir, exec Exec) (result Executed, err error) {
	status, err := dir.Probe()
	switch {
	case err != nil:
	case status.State == run.Fenced:
		status.Exit = run.Exit{Code: exitUnknown, Stopped: run.ByRequest}
	case status.State == run.Vanished:
		s.tools.Store(&exec.Tools)
		status.Exit, err = run.Exit{Code: exitUnknown, Stopped: run.ByShutdown}, s.sweep(dir, status.Shim, exec.Grace)
	}
	if err == nil {
		result.Stdout, err = readFrom(dir.Path(rundir.StdoutFile), exec.Stdout)
	}
	if err == nil {
		result.Stderr, err = readFrom(dir.Path(rundir.StderrFile), exec.Stderr)
	}
	if status.State != run.Alive && max(len(result.Stdout), len(result.Stderr)) < maxExecOutput {
		result.Exit = &status.Exit
	}
	return result, err
}

func readFrom(path string, offset int64) ([]byte, error) {
	log, err := disk.OpenFile(path, os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return io.ReadAll(io.NewSectionReader(log, offset, maxExecOutput))
}

// forgetOldExecs ignores failures, since the next command tries again.
func (s *Service) forgetOldExecs() {
	entries, _ := os.ReadDir(s.root.path(execsDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < execMemory {
			continue
		}
		dir := rundir.Dir(s.root.path(execsDir, entry.Name()))
		if status, err := dir.Probe(); err == nil && status.State != run.Alive {
			_ = disk.RemoveAll(string(dir))
		}
	}
}
