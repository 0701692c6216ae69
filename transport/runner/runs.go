package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/agent"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/redirect"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/script"
	"agentsctl/transport/runner/shim"
	"agentsctl/transport/runner/zone"
)

// killAllowance is how long past the grace period a stop may take before it counts as failed.
const killAllowance = 10 * time.Second

// Launch implements Client.Launch.
func (s *Service) Launch(launch Launch, reply *Reply[run.Observation]) error {
	return reply.set(s.launch(launch))
}

func (s *Service) launch(launch Launch) (run.Observation, error) {
	if err := s.root.authorizeFor(launch.Run); err != nil {
		return run.Observation{}, err
	}
	if reason := s.busy(launch.Gate); reason != "" {
		return run.Observation{}, fault.New(fault.Busy, "%s", reason)
	}
	s.root.refillReserve()
	order, err := s.order(launch)
	if err != nil && s.root.runDir(launch.Run.Dir()).Taken() {
		return s.observe(launch.Run, rundir.Dir.Probe) // An error would wrongly imply that nothing started.
	}
	if err != nil {
		return run.Observation{}, err
	}
	claimed, err := s.shims.Launch(order)
	if err != nil {
		return run.Observation{}, err
	}
	if !claimed {
		return s.observe(launch.Run, rundir.Dir.Probe)
	}
	return run.Observation{Dir: launch.Run.Dir(), State: run.Alive, Launched: true}, nil
}

func (s *Service) workDir(launch Launch) string {
	return s.place(cmp.Or(launch.Command.Dir, launch.Run.Owner))
}

// worksInPlace reports whether a command works in a person's own directory, and not in a sandbox.
func worksInPlace(command run.Command) bool { return filepath.IsAbs(disk.ExpandHome(command.Dir)) }

func (s *Service) order(launch Launch) (shim.Order, error) {
	if err := s.keepSetup(launch); err != nil {
		return shim.Order{}, explainFullDisk(err)
	}
	if err := s.keepMessages(launch); err != nil {
		return shim.Order{}, explainFullDisk(err)
	}
	launch, err := s.withDiff(launch)
	if err != nil {
		return shim.Order{}, err
	}
	if launch.Run.Container != (run.Container{}) {
		return s.containerOrder(launch)
	}
	s.reclaimFromRoot(s.workDir(launch)) // An earlier step may have run in a container.
	return s.confinedOrder(s.root.runDir(launch.Run.Dir()), launch)
}

func (s *Service) orderIn(dir rundir.Dir, launch Launch) (shim.Order, error) {
	r, command, sandbox := launch.Run, forCLI(launch.Command, expandHomes), s.workDir(launch)
	marked, err := json.Marshal(marker{r, launch.Bookkeeping})
	if err != nil {
		return shim.Order{}, err
	}
	own := []string{"AGENTS_RUN_ID=" + r.ID(), dir.Marker(), "PWD=" + sandbox}
	env := s.environ(launch.Env, slices.Concat(command.Env, s.checkLogsEnv(command), s.messagesEnv(launch), s.diffEnv(launch), own)...)
	masking := s.masking(command.Kind, launch.Env, env)
	if !worksInPlace(command) {
		env, err = redirect.Run{Source: launch.Source, Sandbox: sandbox, Root: s.root.Root}.Environ(env)
	}
	order := shim.Order{
		Dir: dir, Marker: marked, WorkDir: sandbox, Input: command.Input, Env: env,
		Timeout: command.Timeout, Stall: command.Stall, Grace: r.Grace, Masking: masking,
	}
	switch {
	case command.Kind != run.Shell:
		order.Argv, order.Stdin = agent.Argv(command, sandbox), true
	case runtime.GOOS == "windows":
		order.Script = &shim.Script{Shell: strings.Fields(command.Shell), Strict: command.Strict, NoPipefail: command.NoPipefail}
	default:
		bash := noBash
		if command.Shell == "" {
			bash = findBash(env, sandbox, s.root.Root)
		}
		order.Argv = script.OnHost(command, dir.Path(rundir.PromptFile), bash)
	}
	if len(order.Argv) > 0 {
		order.Argv[0] = disk.ExpandHome(order.Argv[0])
	}
	if agent.NeedsZone(command.Kind) && runtime.GOOS != "windows" { // On Windows a program uses the machine's zone.
		order.Zone = zone.OnHost(order.Env)
	}
	return s.throughClient(order, command, sandbox, env), err
}

// Fence implements Client.Fence.
func (s *Service) Fence(r run.Run, reply *Reply[run.Observation]) error {
	err := s.root.authorizeFor(r)
	if err == nil && failpoint.Off("fence") {
		return reply.set(s.lookWithoutFencing(r))
	}
	if err == nil {
		err = s.root.runDir(r.Dir()).Fence()
	}
	if err != nil {
		return reply.set(run.Observation{}, err)
	}
	return reply.set(s.observe(r, rundir.Dir.Probe))
}

// lookWithoutFencing makes the mistake that the fence prevents. A failpoint enables it, to show that a test catches the mistake.
func (s *Service) lookWithoutFencing(r run.Run) (run.Observation, error) {
	if _, err := os.Lstat(s.root.runDir(r.Dir()).Path(rundir.ClaimFile)); err != nil {
		return run.Observation{Dir: r.Dir(), State: run.Fenced}, nil //nolint:nilerr // No claim, so far.
	}
	return s.observe(r, rundir.Dir.Probe)
}

// Await implements Client.Await.
func (s *Service) Await(r run.Run, reply *Reply[run.Observation]) error {
	if err := s.root.authorizeFor(r); err != nil {
		return reply.set(run.Observation{}, err)
	}
	return reply.set(s.observe(r, rundir.Dir.Await))
}

// Stop implements Client.Stop.
func (s *Service) Stop(r run.Run, reply *Reply[run.Observation]) error { return reply.set(s.stop(r)) }

func (s *Service) stop(r run.Run) (run.Observation, error) {
	err := s.root.authorizeFor(r)
	if err == nil {
		err = s.root.withReserve(func() error { return stop(s.root.runDir(r.Dir()), r.Grace, r.Phase == run.Launching) })
	}
	if err != nil {
		return run.Observation{}, err
	}
	return s.observe(r, rundir.Dir.Probe)
}

// stop returns once no shim is alive in dir.
func stop(dir rundir.Dir, grace time.Duration, mayYetStart bool) error {
	if mayYetStart {
		if err := dir.Fence(); err != nil {
			return err
		}
	}
	status, err := dir.Probe()
	if err != nil || status.State != run.Alive {
		return err
	}
	if status.Shim <= 0 {
		return errors.New("the claim names no process; end the run's shim by hand")
	}
	handle, unfound := os.FindProcess(status.Shim) // On Windows this fails for a shim that has just ended.
	if unfound == nil {
		defer handle.Release() //nolint:errcheck // It only closes the handle.
	}
	// The lock is still held after the handle was taken, so the handle is the shim's.
	if status, err = dir.Probe(); err != nil || status.State != run.Alive {
		return err
	}
	if err := cmp.Or(unfound, dir.RequestStop()); err != nil {
		return err
	}
	if err := shim.SignalStop(handle); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	// Kill a shim that does not respond. Its run is then cleaned up like any other vanished run.
	stuck := time.AfterFunc(grace+killAllowance, func() { _ = handle.Kill() })
	defer stuck.Stop()
	_, err = dir.Await()
	return err
}

// sweep stops what a vanished shim left behind.
func (s *Service) sweep(dir rundir.Dir, shimPID int, grace time.Duration) error {
	if err := s.root.authorize(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, grace+killAllowance)
	defer cancel()
	// Stop the engine's client first, or it might start its command after the container has been swept.
	if err := dir.Orphans(shimPID).Stop(ctx, grace); err != nil {
		return err
	}
	_ = disk.RemoveAll(dir.Path(scratchDir)) // What is left goes with the run's logs.
	return s.sweepInside(dir, grace)
}

func (s *Service) observe(r run.Run, look func(rundir.Dir) (rundir.Status, error)) (run.Observation, error) {
	return s.observeIn(s.root.runDir(r.Dir()), r, look)
}

func (s *Service) observeIn(dir rundir.Dir, r run.Run, look func(rundir.Dir) (rundir.Status, error)) (run.Observation, error) {
	status, err := look(dir)
	if status.State == run.Vanished {
		err = s.sweep(dir, status.Shim, r.Grace)
	}
	seen := run.Observation{Dir: r.Dir(), State: status.State, Exit: status.Exit}
	if err != nil || status.State == run.Alive || status.State == run.Fenced {
		return seen, err
	}
	var logs [2]*io.SectionReader
	for i, name := range []string{rundir.StdoutFile, rundir.StderrFile} {
		log, err := disk.OpenFile(dir.Path(name), os.O_RDONLY)
		if errors.Is(err, os.ErrNotExist) {
			logs[i] = io.NewSectionReader(strings.NewReader(""), 0, 0)
			continue
		}
		if err != nil {
			return seen, err
		}
		defer log.Close()
		size, err := log.Seek(0, io.SeekEnd)
		if err != nil {
			return seen, err
		}
		logs[i] = io.NewSectionReader(log, 0, size)
	}
	// Every later observation would panic too, so returning an error would keep the run from ever ending.
	if crash := catchPanic(func() { seen.Report, err = readReport(r, dir, logs[0], logs[1], status.Exit) }); crash != nil {
		seen.Report = run.Report{Unreadable: crash.Message}
	}
	return seen, err
}

func readReport(r run.Run, dir rundir.Dir, stdout, stderr *io.SectionReader, exit run.Exit) (run.Report, error) {
	failpoint.Reach("read-report")
	report, err := agent.Read(r.Kind, stdout, stderr, exit.At.In(zoneOf(r, dir)))
	if err == nil && exit.Confined && r.Kind.HasThreads() {
		err = agent.AddDenials(&report, stdout)
	}
	if err != nil || r.Container == (run.Container{}) {
		return report, err
	}
	return inHostTerms(report, dir)
}

// zoneOf returns the zone of the times that a run printed, or the likeliest if that was not recorded.
func zoneOf(r run.Run, dir rundir.Dir) *time.Location {
	if agent.NeedsZone(r.Kind) {
		if recorded, err := zone.Read(dir.Path(rundir.ZoneFile)); err == nil {
			return recorded
		}
	}
	if r.Container != (run.Container{}) {
		return time.UTC
	}
	return time.Local
}
