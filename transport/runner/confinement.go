package runner

import (
	"errors"
	"fmt"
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
	command, driver := launch.Command, agent.For(launch.Command.Kind)
	var level confine.Level
	var err error
	if command.Permissions.Confined() || command.ConfinedCheck {
		if level, err = s.confinementLevel(false); err != nil {
			return shim.Order{}, err
		}
	}
	confined := command.Permissions.Confined() && level.Confines()
	asStarted := launch
	if confined {
		asStarted.Command = agent.WithoutSandbox(command)
	}
	order, err := s.orderIn(dir, asStarted)
	if err != nil {
		return order, err
	}
	threads := s.threadsOf(dir, launch.Run)
	confine.CarryThread(command, order.Env, threads, confined)
	order.Metering = meteringOf(launch)
	if driver.Journal != nil {
		order.Metering.Home = confine.ThreadHome(driver.JournalHome(), order.Env, threads, confined)
	}
	if confined {
		return s.confine(order, launch, level)
	}
	return s.leaveToCLI(order, command, level), nil
}

// threadsOf returns the directory that keeps the threads of a confined run. A trial has no agent, and keeps none.
func (s *Service) threadsOf(dir rundir.Dir, r run.Run) string {
	if r.Agent == "" {
		return dir.Path(threadsDir)
	}
	return s.root.path(threadsDir, r.Owner, r.Agent)
}

// confine has the shim hold an order to its command's permissions.
func (s *Service) confine(order shim.Order, launch Launch, level confine.Level) (shim.Order, error) {
	r := confine.Run{
		Command: launch.Command, Env: order.Env, Workspace: order.WorkDir, InPlace: worksInPlace(launch.Command), Source: launch.Source,
		Root: s.root.Root, ScratchDir: order.Dir.Path(scratchDir), Cache: s.root.path(cacheDir), Threads: s.threadsOf(order.Dir, launch.Run),
		Hidden:   append([]string{redirect.AllOverlays(s.root.Root)}, launch.Env.Hidden...),
		Readable: append(s.checkLogPaths(launch.Command), order.Dir.Path(rundir.PromptFile), s.root.path(pythonDir), s.self),
	}
	if launch.Messages != nil {
		r.Readable = append(r.Readable, s.root.path(notesDir, launch.Run.Owner))
	}
	if !r.InPlace {
		r.Installs = redirect.Overlays(s.root.Root, order.WorkDir)
	}
	var err error
	order.Confinement, order.Env, err = confine.Plan(r, level)
	if missing, found := errors.AsType[*confine.MissingError](err); found {
		order.Refusal = missing.Error()
		return order, nil
	}
	return order, err
}

// leaveToCLI is for an order that the runner does not confine. If it has to be confined, it needs the sandbox of its own CLI.
func (s *Service) leaveToCLI(order shim.Order, command run.Command, level confine.Level) shim.Order {
	hasSandbox := clisCanConfine && agent.For(command.Kind).Confinement.HasSandbox
	switch {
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
	return order
}

func (s *Service) examineConfinement() (preflight.Confinement, error) {
	level, err := s.confinementLevel(true)
	if level.Confines() {
		return preflight.Confinement{Level: level.String()}, err
	}
	return preflight.Confinement{Lacks: level.Lacks, CLIsCan: clisCanConfine}, err
}
