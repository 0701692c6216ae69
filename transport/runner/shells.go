package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"agentsctl/domain/agent"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/confine"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/rundir"
	"agentsctl/transport/runner/shim"
)

// OpenShell asks for a person's shell, or command, in the surroundings that a Launch would have. The Run only names the owner, the
// agent and the container.
type OpenShell struct {
	Launch
	Request string
	// Argv is empty for the user's shell.
	Argv []string
	// Window is zero for no TTY.
	Window run.Window
}

// WriteShell is input for the shell of a request.
type WriteShell struct {
	Request string
	run.ShellInput
}

// ReadShell asks for the output that follows the one with the number After.
type ReadShell struct {
	Request string
	After   int
}

// OpenShell starts a shell, unless its request has already done that. It lasts no longer than this runner.
func (c *Client) OpenShell(ctx context.Context, open OpenShell) error {
	_, err := callInPieces[bool](ctx, c, "OpenShell", open)
	return err
}

// WriteShell reports whether the input was taken. If not, the shell has yet to read what came before, and it must be sent again.
func (c *Client) WriteShell(ctx context.Context, write WriteShell) (taken bool, err error) {
	return call[bool](ctx, c, "WriteShell", write)
}

// ReadShell waits a few seconds for output, if there is none.
func (c *Client) ReadShell(ctx context.Context, read ReadShell) (run.ShellOutput, error) {
	return call[run.ShellOutput](ctx, c, "ReadShell", read)
}

// shells holds the open ones, by their requests.
type shells struct {
	opening sync.Mutex
	open    sync.Map
}

var errShellLost = fault.Refusal("shell_lost", "the shell has ended, because the controller or its link to the terminal went away; what you saved is in the sandbox")

func (s *shells) find(request string) (*shellStreams, error) {
	stored, _ := s.open.Load(request)
	if streams, found := stored.(*shellStreams); found {
		return streams, nil
	}
	return nil, errShellLost
}

// runningIn returns the shells of a directory that have yet to end.
func (s *shells) runningIn(dir string) (running []*shellStreams) {
	s.opening.Lock()
	defer s.opening.Unlock()
	for _, stored := range s.open.Range {
		if streams, _ := stored.(*shellStreams); streams.dir == dir && !streams.hasExited() {
			running = append(running, streams)
		}
	}
	return running
}

// vacate ends the shells in a sandbox that is about to be deleted. Retention ends none, and is refused instead.
func (s *Service) vacate(sandbox string, expired bool) error {
	if err := s.root.authorize(); err != nil {
		return err
	}
	running := s.shells.runningIn(sandbox)
	if expired && len(running) > 0 {
		return fault.New(fault.Refused, "a shell was open in its sandbox")
	}
	for _, streams := range running {
		streams.shell.HangUp()
	}
	for _, streams := range running {
		select {
		case <-streams.exited:
		case <-time.After(shellGrace + killAllowance):
			return fault.New(fault.Failed, "a shell in %s was hung up and has not ended; end it, and try again", sandbox)
		}
	}
	return nil
}

// OpenShell implements Client.OpenShell.
func (s *Service) OpenShell(open OpenShell, reply *Reply[bool]) error {
	return reply.set(true, s.openShell(open))
}

// WriteShell implements Client.WriteShell.
func (s *Service) WriteShell(write WriteShell, reply *Reply[bool]) error {
	streams, err := s.shells.find(write.Request)
	if err != nil {
		return reply.set(false, err)
	}
	return reply.set(streams.write(write.ShellInput), nil)
}

// ReadShell implements Client.ReadShell.
func (s *Service) ReadShell(read ReadShell, reply *Reply[run.ShellOutput]) error {
	streams, err := s.shells.find(read.Request)
	if err != nil {
		return reply.set(run.ShellOutput{}, err)
	}
	return reply.set(streams.read(read.After), nil)
}

// userShell starts the user's own shell, which a container may not name.
var userShell = []string{"/bin/sh", "-c", `for shell in "$SHELL" bash sh; do command -v "$shell" >/dev/null && exec "$shell"; done`}

// shellGrace is the most time between TERM and KILL for what a shell leaves behind, since a person is waiting.
const shellGrace = 2 * time.Second

func (s *Service) openShell(open OpenShell) error {
	if !requestName.MatchString(open.Request) {
		return fault.New(fault.Invalid, "a shell's request id must be lower-case letters and digits")
	}
	if err := s.root.authorize(); err != nil {
		return err
	}
	s.shells.opening.Lock()
	defer s.shells.opening.Unlock()
	if _, err := s.shells.find(open.Request); err == nil {
		return nil
	}
	if err := disk.MakeDir(s.root.path(execsDir)); err != nil {
		return err
	}
	s.forgetOldExecs()
	if len(open.Argv) == 0 {
		open.Argv = userShell
	}
	open.Run.Grace = min(open.Run.Grace, shellGrace)
	orderOf := s.shellOnHost
	if open.Run.Container != (run.Container{}) {
		orderOf = s.shellInContainer
	}
	dir := rundir.Dir(s.root.path(execsDir, open.Request))
	order, err := orderOf(dir, open)
	if err != nil {
		return err
	}
	attended, err := s.shims.Attend(order, open.Window)
	if errors.Is(err, rundir.ErrTaken) { // An earlier runner started it, and a command must not run twice.
		return errShellLost
	}
	if err != nil {
		return err
	}
	sweep := func() {
		if status, _ := dir.Probe(); status.State == run.Vanished {
			_ = s.sweep(dir, status.Shim, open.Run.Grace) // The shell is reported as failed either way.
		}
	}
	forget := func() { s.shells.open.Delete(open.Request) }
	s.shells.open.Store(open.Request, streamsOf(attended, s.workDir(open.Launch), sweep, forget))
	return nil
}

func (s *Service) shellOnHost(dir rundir.Dir, open OpenShell) (shim.Order, error) {
	confined := open.Command.Permissions.Confined()
	var level confine.Level
	var err error
	if confined {
		if level, err = s.confinementLevel(false); err != nil {
			return shim.Order{}, err
		}
		if !level.Confines() {
			return shim.Order{}, fault.Refusal("unconfined", "nothing on this terminal can confine a shell (%s), and the sandbox has what a confined step wrote, "+
				"such as git hooks; to let that run with all your rights, add --unconfined", level.Lacks)
		}
		open.Argv, open.Command.Env = agent.ByHand(open.Command, open.Argv)
	}
	s.reclaimFromRoot(s.workDir(open.Launch))
	asScript := open.Launch
	asScript.Command.Kind = run.Shell
	order, err := s.orderIn(dir, asScript)
	if err != nil {
		return order, err
	}
	order.Argv = slices.Concat([]string{disk.ExpandHome(open.Argv[0])}, open.Argv[1:])
	order.Env = slices.DeleteFunc(order.Env, func(pair string) bool { return strings.HasPrefix(pair, "AGENTS_RUN_ID=") })
	confine.CarryThread(open.Command, order.Env, s.threadsOf(dir, open.Run), confined)
	if !confined {
		return order, nil
	}
	if order, err = s.confine(order, open.Launch, level); err != nil {
		return order, err
	}
	if order.Refusal != "" {
		return order, fmt.Errorf("no shell was opened: %s", order.Refusal)
	}
	order.Confinement.ForPerson(open.Command.Kind)
	return order, nil
}

func (s *Service) shellInContainer(dir rundir.Dir, open OpenShell) (shim.Order, error) {
	way, err := s.enter(open.Tools, open.Run.Container.Resource, open.Run.Container.ID)
	if err != nil {
		return shim.Order{}, err
	}
	sandbox := s.workDir(open.Launch)
	if way.Sees(sandbox) {
		if err := s.root.noteWriter(sandbox, way.engine, way.Image, time.Now()); err != nil {
			return shim.Order{}, err
		}
	}
	if open.Command.Permissions == run.Workspace {
		open.Argv, open.Command.Env = agent.ByHand(open.Command, open.Argv)
	}
	workDir, paths := way.Locate(sandbox)
	return way.order(dir, devcontainer.Command{
		Argv: mapEach(open.Argv, paths.In), WorkDir: workDir, Stdin: true, TTY: open.Window != (run.Window{}), Grace: open.Run.Grace,
		TerminalEnv: open.Env.Extra, Env: slices.Concat(open.Env.secretPairs(), mapEach(open.Command.Env, paths.In)),
	}, container.Paths{}), nil
}
