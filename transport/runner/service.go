package runner

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/shim"
)

const serviceName = "Runner"

// Service holds the calls that net/rpc serves; Client documents them. Hello must finish before any other call is made.
type Service struct {
	ctx context.Context
	// self is this program's path.
	self  string
	shims *shim.Launcher
	root  *root
	store *checkpoint.Store
	// usingGit is held for reading by each Abortable call.
	usingGit sync.RWMutex
	// aborts maps each Abortable call under way to its context.CancelFunc.
	aborts  sync.Map
	patches patches
	shells  shells
	probed  levelCache
	// tools is from the last call that carried Tools. It is nil before the first.
	tools atomic.Pointer[Tools]
	login atomic.Pointer[func() login]
	known knownSecrets
}

func (r *Reply[T]) set(value T, err error) error {
	r.Value, r.Fault = value, fault.From(err)
	return nil
}

// Hello answers with the root's id.
func (s *Service) Hello(hello Hello, reply *Reply[string]) error {
	root, err := openRoot(hello)
	if err != nil {
		return reply.set("", err)
	}
	s.root, s.store = root, checkpoint.NewStore(root.path(checkpointsDir))
	if hello.ForwardsAgent {
		root.linkToForwardedAgent()
	}
	s.logIn()
	return reply.set(root.id, nil)
}

// Survey implements Client.Survey.
func (s *Service) Survey(survey Survey, reply *Reply[Condition]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(Condition{}, err)
	}
	s.tools.Store(&survey.Tools)
	condition := Condition{Busy: s.busy(survey.Gate)}
	for _, dir := range survey.Dirs {
		if status, err := s.root.runDir(dir).Probe(); err == nil && status.State != run.Alive {
			condition.Over = append(condition.Over, dir)
		}
	}
	return reply.set(condition, nil)
}

// abortable returns a context that Abort can cancel, and a function to call when the call ends.
func (s *Service) abortable(named Abortable) (context.Context, func()) {
	ctx, abort := context.WithCancel(s.ctx)
	s.aborts.Store(named.Call, abort)
	s.usingGit.RLock()
	return ctx, func() {
		s.usingGit.RUnlock()
		s.aborts.Delete(named.Call)
		abort()
	}
}

// Abort ends an Abortable call that is under way.
func (s *Service) Abort(call string, reply *Reply[bool]) error {
	stored, _ := s.aborts.Load(call)
	abort, found := stored.(context.CancelFunc)
	if found {
		abort()
	}
	return reply.set(found, nil)
}

// busy returns why no new work may start. A check that fails closes the gate too.
func (s *Service) busy(gate Gate) string {
	switch name, err := process.FirstRunning(gate.BusyProcesses); {
	case err != nil:
		return err.Error()
	case name != "":
		return name + " is running there (busy_processes)"
	}
	switch free, err := disk.Free(s.root.Root); {
	case err != nil:
		return err.Error()
	case free == 0 && gate.MinFreeDisk > 0:
		return "its disk has no block or no inode free, and min_free_disk is " + humanize.IBytes(gate.MinFreeDisk)
	case free < gate.MinFreeDisk:
		return fmt.Sprintf("its disk has %s free, and min_free_disk is %s", humanize.IBytes(free), humanize.IBytes(gate.MinFreeDisk))
	}
	return ""
}

// gitPointers are the variables that would point a sandbox's git at the repository of whoever started the plan.
var gitPointers = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}

// environ builds a command's environment from env, overridden by the NAME=value pairs. Each name appears once.
func (s *Service) environ(env Environment, pairs ...string) []string {
	if len(env.Base) == 0 {
		env.Base = s.loggedIn().environ
	}
	merged := map[string]string{}
	set := func(name, value string) { merged[process.VariableKey(name)] = name + "=" + value }
	lay := func(pairs []string) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			set(name, value)
		}
	}
	lay(env.Base)
	for _, name := range slices.Concat(gitPointers, env.Without) {
		delete(merged, process.VariableKey(name))
	}
	// A sandbox with no repository must not find one that the root happens to be in.
	set("GIT_CEILING_DIRECTORIES", s.root.path(workspacesDir))
	for _, name := range slices.Sorted(maps.Keys(env.Extra)) {
		set(name, env.Extra[name])
	}
	lay(env.secretPairs())
	lay(pairs)

	var environ []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		environ = append(environ, merged[name])
	}
	s.known.add(s.secretsOf(env, environ))
	return environ
}

// place returns the path of a directory that is given by its path, or by a workspace's name.
func (s *Service) place(dir string) string {
	dir = disk.ExpandHome(dir)
	if filepath.IsAbs(dir) {
		return dir
	}
	return s.root.path(workspacesDir, dir)
}
