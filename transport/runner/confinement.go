package runner

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"

	"agentsctl/domain/agent"
	"agentsctl/domain/preflight"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/confine"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/redirect"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/shim"
)

// These are the parts of a root that confined runs use. scratchDir is within a run's directory.
const (
	cacheDir   = "cache"
	threadsDir = "threads"
	pythonDir  = "python"
	scratchDir = "own"
)

// levelCache holds the host's level of confinement, once a probe has found one.
type levelCache struct {
	sync.Mutex
	level confine.Level
}

// confinementLevel probes again if afresh is set.
func (s *Service) confinementLevel(afresh bool) (confine.Level, error) {
	s.probed.Lock()
	defer s.probed.Unlock()
	if s.probed.level.Confines() && !afresh {
		return s.probed.level, nil
	}
	if err := disk.MakeDir(s.root.path(execsDir)); err != nil {
		return confine.Level{}, err
	}
	level, err := confine.Probe(s.root.path(execsDir))
	if err != nil {
		return confine.Level{}, fmt.Errorf("trying to confine a command: %w", explainFullDisk(err))
	}
	s.probed.level = level
	return level, nil
}

// clisCanConfine says that a CLI's own sandbox can work where the runner cannot confine. On Linux it would need the same mechanisms.
const clisCanConfine = runtime.GOOS != "linux"

// confinedOrder is orderIn, held to the command's permissions. If nothing can do that, the order starts nothing, and says why.
func (s *Service) confinedOrder(dir rundir.Dir, launch Launch) (shim.Order, error) {
	command, threads := launch.Command, s.root.path(threadsDir, launch.Run.Owner, launch.Run.Agent)
	if launch.Run.Agent == "" { // A trial keeps no thread.
		threads = filepath.Join(string(dir), threadsDir)
	}
	var level confine.Level
	var err error
	if command.Permissions.Confined() || command.ConfinedCheck {
		if level, err = s.confinementLevel(false); err != nil {
			return shim.Order{}, err
		}
	}
	confined := command.Permissions.Confined() && level.Confines()
	if confined {
		launch.Command = agent.WithoutSandbox(command)
	}
	order, err := s.orderIn(dir, launch)
	if err != nil {
		return order, err
	}
	confine.CarryThread(command, order.Env, threads, confined)
	order.Metering = meteringOf(launch)
	if driver := agent.For(command.Kind); driver.Journal != nil {
		order.Metering.Home = confine.ThreadHome(driver.JournalHome(), order.Env, threads, confined)
	}
	hasSandbox := clisCanConfine && agent.For(command.Kind).Confinement.HasSandbox
	switch {
	case confined:
		order.Confinement, order.Env, err = confine.Plan(confine.Run{
			Command: command, Env: order.Env, Workspace: order.WorkDir, InPlace: filepath.IsAbs(disk.ExpandHome(command.Dir)),
			Root: s.root.Root, ScratchDir: dir.Path(scratchDir), Cache: s.root.path(cacheDir), Threads: threads,
			Installs: s.overlaysOf(command, order.WorkDir),
			Hidden:   append([]string{redirect.AllOverlays(s.root.Root)}, launch.Env.Hidden...),
			Readable: []string{dir.Path(rundir.PromptFile), s.root.path(pythonDir), s.self},
		}, level)
		if missing, is := errors.AsType[*confine.MissingError](err); is {
			order.Refusal, err = missing.Error(), nil
		}
	case command.Permissions.Confined() && !hasSandbox:
		order.Refusal = fmt.Sprintf("nothing on this terminal can hold it to `permissions: %s` (%s). "+
			"Run it in a container, or unconfined with `permissions: full`", command.Permissions, level.Lacks)
	case command.ConfinedCheck && !level.Confines():
		order.Refusal = fmt.Sprintf("nothing on this terminal can confine the step's `verify` (%s). "+
			"Run the step in a container, or give it `verify_permissions: full`", level.Lacks)
	case command.Permissions.Confined():
		order.Env = confine.Environ(order.Env, command)
		if trial := sandboxTrial(command); trial != nil && runtime.GOOS != "windows" {
			trial[0] = order.Argv[0]
			order.Refusal = s.trySandbox(trial, order.Env, order.WorkDir)
		}
	}
	return order, err
}

// overlaysOf returns the Python environments that go with a run's sandbox. A run that works in place has none.
func (s *Service) overlaysOf(command run.Command, workDir string) []string {
	if filepath.IsAbs(disk.ExpandHome(command.Dir)) {
		return nil
	}
	return redirect.Overlays(s.root.Root, workDir)
}

func (s *Service) examineConfinement() (preflight.Confinement, error) {
	level, err := s.confinementLevel(true)
	if level.Confines() {
		return preflight.Confinement{Level: level.String()}, err
	}
	return preflight.Confinement{Lacks: level.Lacks, CLIsCan: clisCanConfine}, err
}
