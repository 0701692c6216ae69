package runner

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/shim"
)

const serviceName = "Runner"

// Service holds the calls that net/rpc serves; Client documents them. Hello comes
// first, and alone.
type Service struct {
	ctx   context.Context
	shims *shim.Launcher
	root  *root
	// store is opened at first use, so that its size never delays a session's start.
	store func() (*checkpoint.Store, error)
	// preparing is held for reading while a sandbox is made.
	preparing sync.RWMutex
	// aborts maps the Call of each Prepare under way to its context.CancelFunc.
	aborts sync.Map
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
	var mu sync.Mutex
	var store *checkpoint.Store
	s.root, s.store = root, func() (*checkpoint.Store, error) {
		mu.Lock()
		defer mu.Unlock()
		if store != nil {
			return store, nil
		}
		opened, err := checkpoint.Open(root.path(checkpointsDir))
		if err == nil {
			store = opened
		}
		return store, err
	}
	return reply.set(root.id, nil)
}

// Survey implements Client.Survey.
func (s *Service) Survey(survey Survey, reply *Reply[Condition]) error {
	if err := s.root.authorize(); err != nil {
		return reply.set(Condition{}, err)
	}
	condition := Condition{Busy: s.busy(survey.Gate)}
	for _, dir := range survey.Dirs {
		if status, err := s.root.runDir(dir).Probe(); err == nil && status.State != run.Alive {
			condition.Over = append(condition.Over, dir)
		}
	}
	return reply.set(condition, nil)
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
	case free < gate.MinFreeDisk:
		return fmt.Sprintf("its disk has %s free, and min_free_disk is %s", humanize.IBytes(free), humanize.IBytes(gate.MinFreeDisk))
	}
	return ""
}

// gitPointers would aim a sandbox's git at the repository of whoever started the plan.
var gitPointers = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}

// environ lays pairs over an Environment. Each name appears once.
func (s *Service) environ(env Environment, pairs ...string) []string {
	if len(env.Base) == 0 {
		env.Base = os.Environ()
	}
	merged := map[string]string{}
	lay := func(pairs []string) {
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			merged[name] = value
		}
	}
	lay(env.Base)
	for _, name := range gitPointers {
		delete(merged, name)
	}
	// A sandbox with no repository must not find one that the root happens to be in.
	merged["GIT_CEILING_DIRECTORIES"] = s.root.path(workspacesDir)
	maps.Copy(merged, env.Extra)
	lay(pairs)

	var environ []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		environ = append(environ, name+"="+merged[name])
	}
	return environ
}

// expandHome resolves a leading ~ as the terminal's shell would.
func expandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	return filepath.Join(os.Getenv("HOME"), path[1:])
}
