package runner

import (
	"errors"
	"fmt"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	drivers "agentsctl/domain/agent"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/secret"
	"agentsctl/transport/agent"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/script"
	"agentsctl/transport/runner/shim"
	"agentsctl/transport/runner/zone"
)

// containerAccess is what is needed to run commands in a container that was just seen running.
type containerAccess struct {
	devcontainer.Container
	engine devcontainer.Engine
	// environ holds the container's own variables, from its image and its configuration.
	environ []string
}

// enter returns access to a container. It is refused with container.Gone unless id is the resource's container and is running. A
// failure of the engine is a different error, since it must not cause a working container to be recreated.
func (s *Service) enter(tools Tools, resource, id string) (containerAccess, error) {
	s.tools.Store(&tools)
	record, err := s.root.readContainer(resource)
	if err != nil {
		return containerAccess{}, err
	}
	var details devcontainer.Details
	engine, err := s.engine(tools)
	switch {
	case err != nil:
	case id == "" || id != record.Container.ID || record.Stopped:
		err = fmt.Errorf("%w: it has been stopped or replaced", devcontainer.ErrNotRunning)
	case record.Ledger == nil && record.Folder != "":
		details, err = engine.InspectOfFolder(s.ctx, id, record.Folder)
	default:
		details, err = engine.InspectRunning(s.ctx, id)
	}
	if err == nil {
		return containerAccess{record.Container, engine, details.Config.Env}, nil
	}
	failure := fault.New(fault.Failed, "nothing can start in container %.12s of %s: %v", id, resource, err)
	if errors.Is(err, devcontainer.ErrMissing) || errors.Is(err, devcontainer.ErrNotRunning) {
		failure.Code, failure.Reason = fault.Refused, container.Gone
	}
	return containerAccess{}, failure
}

// order returns the shim order that runs a command in the container, through the engine's client.
func (e containerAccess) order(dir rundir.Dir, command devcontainer.Command, paths container.Paths) shim.Order {
	client := e.engine.Client(e.Container, command)
	return shim.Order{
		Dir: dir, Argv: client.Argv, Env: append(client.Env, dir.Marker()), WorkDir: "/", Stdin: command.Stdin, Grace: command.Grace,
		Inside:  &shim.Inside{Engine: e.engine, Placement: shim.Placement{Family: client.Family, Paths: paths}},
		Masking: shim.Masking{Values: secret.Credentials(slices.Concat(e.environ, client.Changes))},
	}
}

func (s *Service) containerOrder(launch Launch) (shim.Order, error) {
	r := launch.Run
	command, refusal := drivers.InContainer(launch.Command)
	way, err := s.enter(launch.Tools, r.Container.Resource, r.Container.ID)
	if err != nil {
		return shim.Order{}, err
	}
	dir := s.workDir(launch)
	if way.Sees(dir) {
		if err := s.root.noteWriter(dir, way.engine, way.Image, time.Now()); err != nil {
			return shim.Order{}, err
		}
	}
	sent, err := s.sendFiles(way, launch)
	if err != nil {
		return shim.Order{}, err
	}
	workDir, paths := way.Locate(dir)
	command.Input, command.Program = paths.In(command.Input), mapEach(command.Program, paths.In)
	command = forCLI(command, func(server []string) []string { return mapEach(server, paths.In) })
	inner := devcontainer.Command{
		WorkDir: workDir, TerminalEnv: launch.Env.Extra, Grace: r.Grace,
		Env: slices.Concat(launch.Env.secretPairs(), mapEach(command.Env, paths.In), sent, []string{"AGENTS_RUN_ID=" + r.ID()}),
	}
	if command.Kind == run.Shell {
		inner.Argv, inner.Stdin = script.InContainer(command)
	} else {
		inner.Argv, inner.Stdin = agent.Argv(command, workDir), true
	}
	order := way.order(s.root.runDir(r.Dir()), inner, paths)
	order.Refusal = refusal
	order.Masking = s.masking(command.Kind, launch.Env, way.engine.Env, order.Masking.Values...)
	order.Input = command.Input
	order.Timeout = command.Timeout
	order.Stall = command.Stall
	order.Metering = way.metering(launch, inner)
	if trial := sandboxTrial(command); trial != nil && refusal == "" {
		inner.Argv, inner.Stdin = trial, false
		client := way.engine.Client(way.Container, inner)
		order.Refusal = s.trySandbox(client.Argv, client.Env, "/")
	}
	if agent.NeedsZone(command.Kind) {
		inner.Argv, inner.Stdin = zone.Argv(), false
		client := way.engine.Client(way.Container, inner)
		order.Zone = &zone.Probe{Argv: client.Argv, Env: client.Env}
	}
	order.Marker, err = json.Marshal(marker{r, launch.Bookkeeping})
	return s.throughClient(order, command, workDir, inner.Env), err
}

// sweepInside stops what a vanished shim left in a container, if its run was in one.
func (s *Service) sweepInside(dir rundir.Dir, grace time.Duration) error {
	placed, inside, err := shim.ReadPlacement(dir)
	if !inside {
		return err
	}
	tools := s.tools.Load()
	if tools == nil {
		// The engine is not known yet, and a different engine would wrongly report that the container is gone.
		return errors.New("the run's shim is gone, and its container cannot be swept before the terminal's next survey")
	}
	engine, err := s.engine(*tools)
	if err == nil {
		_, err = engine.Sweep(s.ctx, placed.Family, grace)
	}
	return err
}

// inHostTerms translates the container's paths in a run's report to the host's paths.
func inHostTerms(report run.Report, dir rundir.Dir) (run.Report, error) {
	placed, _, err := shim.ReadPlacement(dir)
	out := placed.Paths.Out
	report.Message, report.Error, report.Stderr = out(report.Message), out(report.Error), out(report.Stderr)
	report.Remark, report.Opening = out(report.Remark), out(report.Opening)
	report.Denied = mapEach(report.Denied, out)
	return report, err
}

func mapEach(texts []string, change func(string) string) []string {
	changed := slices.Clone(texts)
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}
