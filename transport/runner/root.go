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

// The layout of a root.
const (
	ownerFile      = "owner.json"
	reserveFile    = "reserve"
	runsDir        = "runs"
	workspacesDir  = "workspaces"
	checkpointsDir = "checkpoints"
	containersDir  = "containers"
	execsDir       = "execs"
	// BinDir holds runners, each named for its hash.
	BinDir = "bin"

	rootFormat  = 1
	reserveSize = 64 << 10
)

// owner says whose root this is, and the latest leadership that it has seen.
type owner struct {
	Format int `json:"format"`
	// ID tells this root from one that was wiped, or is on another machine.
	ID      string    `json:"id"`
	Cluster string    `json:"cluster"`
	Epoch   run.Epoch `json:"epoch"`
}

// root is a terminal's root, as one leadership may use it.
type root struct {
	Hello
	id string
}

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

	current, err := r.readOwner()
	if errors.Is(err, os.ErrNotExist) {
		current, err = owner{Format: rootFormat, ID: rand.Text(), Cluster: hello.Cluster}, nil
	}
	if err != nil {
		return nil, err
	}
	r.id = current.ID
	if err := r.allowedBy(current); err != nil || current.Epoch == hello.Epoch {
		return r, err
	}
	current.Epoch = hello.Epoch
	data, err := json.Marshal(current)
	if err != nil {
		return nil, err
	}
	return r, r.withReserve(func() error { return disk.Replace(r.path(ownerFile), data) })
}

// withReserve makes a small write that freeing space depends on. For a full disk, it keeps
// a file that it can give up.
func (r *root) withReserve(write func() error) error {
	err := write()
	if disk.IsFull(err) && os.Remove(r.path(reserveFile)) == nil {
		return write()
	}
	if info, missing := os.Stat(r.path(reserveFile)); missing != nil || info.Size() < reserveSize {
		_ = os.WriteFile(r.path(reserveFile), make([]byte, reserveSize), 0o600) // What fits is better than none.
	}
	return err
}

func (r *root) path(parts ...string) string {
	return filepath.Join(r.Root, filepath.Join(parts...))
}

func (r *root) runDir(name string) rundir.Dir { return rundir.Dir(r.path(runsDir, name)) }

func (r *root) readOwner() (owner, error) {
	var o owner
	data, err := disk.ReadFile(r.path(ownerFile))
	if err != nil {
		return o, err
	}
	if err := json.Unmarshal(data, &o); err != nil {
		return o, fault.New(fault.Refused, "%s is damaged (%v); put it back from a copy, or remove it if nothing runs there", r.path(ownerFile), err)
	}
	return o, nil
}

// authorize is called before each change. It reads the file each time, because a
// later leader has a runner of its own.
func (r *root) authorize() error {
	current, err := r.readOwner()
	if errors.Is(err, os.ErrNotExist) || err == nil && current.ID != r.id {
		return fault.New(fault.Unreachable, "the root %s was removed while in use", r.Root)
	}
	if err != nil {
		return err
	}
	return r.allowedBy(current)
}

func (r *root) allowedBy(current owner) error {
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

// authorizeFor also refuses to speak for a run that was marked against another root.
// Finding no trace of it here would prove nothing.
func (r *root) authorizeFor(marked run.Run) error {
	if marked.Root != r.id {
		return fmt.Errorf("%s is not the root that the run was launched in; point the terminal back at that one, "+
			"or give the run up with `agentsctl terminal abandon %s`", r.Root, marked.Terminal)
	}
	return r.authorize()
}
