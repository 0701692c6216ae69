package runner

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/rundir"
)

// The layout of a root. The parts for confined runs are in confinement.go.
const (
	ownerFile      = "owner.json"
	runsDir        = "runs"
	workspacesDir  = "workspaces"
	checkpointsDir = "checkpoints"
	containersDir  = "containers"
	execsDir       = "execs"
	// BinDir holds runners, each named for its hash.
	BinDir = "bin"

	rootFormat = 1
)

// ownership records which cluster a root belongs to, and the latest leader epoch that the root has seen.
type ownership struct {
	Format int `json:"format"`
	// ID distinguishes this root from an earlier one that was wiped, and from one on another machine.
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Epoch   run.Epoch `json:"epoch"`
}

// root is a terminal's root directory, opened for the leader of one epoch.
type root struct {
	Hello
	id string
}

// openRoot makes the root if need be, and records the leader's epoch there. From then on the root refuses earlier leaders.
func openRoot(hello Hello) (*root, error) {
	r := &root{Hello: hello}
	for _, dir := range []string{runsDir, workspacesDir} {
		if err := disk.MakeDir(r.path(dir)); err != nil {
			return nil, fault.New(fault.Refused, "cannot use the root: %v; set the terminal's `root` to a directory that can be written", err)
		}
	}
	lock, err := disk.Lock(r.path("owner.lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	current, err := r.readOwnership()
	if errors.Is(err, os.ErrNotExist) {
		current, err = ownership{Format: rootFormat, ID: rand.Text(), Cluster: hello.Cluster}, nil
	}
	if err != nil {
		return nil, err
	}
	r.id = current.ID
	if err := r.allowedBy(current); err != nil {
		return r, err
	}
	if current.Epoch == hello.Epoch {
		return r, nil
	}
	current.Epoch = hello.Epoch
	data, err := json.Marshal(current)
	if err != nil {
		return nil, err
	}
	return r, r.withReserve(func() error { return disk.Replace(r.path(ownerFile), data) })
}

func (r *root) path(parts ...string) string {
	return filepath.Join(r.Root, filepath.Join(parts...))
}

func (r *root) runDir(name string) rundir.Dir { return rundir.Dir(r.path(runsDir, name)) }

func (r *root) readOwnership() (ownership, error) {
	var o ownership
	data, err := disk.ReadFile(r.path(ownerFile))
	if err != nil {
		return o, err
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return o, fault.New(fault.Refused, "%s is damaged (%v); put it back from a copy, or remove it if nothing runs there", r.path(ownerFile), err)
	}
	return o, nil
}

// authorize checks that this leader may still change the root, and is called before each change. It rereads the owner file each
// time, because a later leader updates that file through a runner of its own.
func (r *root) authorize() error {
	current, err := r.readOwnership()
	if errors.Is(err, os.ErrNotExist) || err == nil && current.ID != r.id {
		return fault.New(fault.Unreachable, "the root %s was removed while in use", r.Root)
	}
	if err != nil {
		return err
	}
	return r.allowedBy(current)
}

func (r *root) allowedBy(current ownership) error {
	switch {
	case current.Format > rootFormat:
		return fault.New(fault.Refused, "the root %s has format %d, and this runner reads up to %d; upgrade agentsctl", r.Root, current.Format, rootFormat)
	case current.Cluster != r.Cluster:
		return fault.New(fault.Refused, "the root %s belongs to another controller; give this terminal another `root`, "+
			"or, if that controller is gone for good, remove %s", r.Root, r.path(ownerFile))
	case r.Epoch.Before(current.Epoch):
		return fault.New(fault.Superseded, "the root %s has seen epoch %s, and this controller is at %s: "+
			"a later leader exists, or this store is an old copy", r.Root, current.Epoch, r.Epoch)
	}
	return nil
}

// authorizeFor is authorize, but also refuses a run whose marker names another root. Finding no trace of that
// run here would prove nothing.
func (r *root) authorizeFor(marked run.Run) error {
	if marked.Root != r.id {
		return fmt.Errorf("%s is not the root that the run was launched in; point the terminal back at that one, "+
			"or give the run up with `agentsctl terminal abandon %s`", r.Root, marked.Terminal)
	}
	return r.authorize()
}
