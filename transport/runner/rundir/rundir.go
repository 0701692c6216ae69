// Package rundir keeps the authoritative state of a run, as files in one directory.
//
// The first process to link a file to launch.pid decides the directory's use for ever. That file is either a shim's claim, and
// the shim then starts the run, or a tombstone, which says that the run will never start. A shim locks its claim before it links
// it, and holds the lock until it exits. So an unlocked claim means that the run is over. Nothing here removes a claim.
package rundir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
)

// The files of a run directory.
const (
	ClaimFile  = "launch.pid"
	MarkerFile = "marker.json"
	PIDFile    = "pid.txt"
	PromptFile = "prompt.txt"
	StdoutFile = "stdout.log"
	StderrFile = "stderr.log"
	StopFile   = "stop"
	ExitFile   = "exit.txt"
	// ContainerFile exists only for a run in a container.
	ContainerFile = "container.json"
	// ZoneFile holds the time zone of a failed command whose message may contain a local time.
	ZoneFile = "zone"
)

const (
	// format is the version of the directory, on the second line of its claim.
	format    = 1
	tombstone = "fenced"
	// spareFile is an empty file that becomes StopFile.
	spareFile = "spare"
	// A claim sets aside reserveSize, since its run may fill the disk. exitSize of that is for the exit, and the rest for the last output.
	reserveSize, exitSize = 64 << 10, 4 << 10
)

// ErrTaken means that the directory already has a claim, a tombstone or a pid file.
var ErrTaken = errors.New("the run directory is taken")

// Dir is the absolute path of a run directory.
type Dir string

// Path returns the path of one of the directory's files.
func (d Dir) Path(file string) string { return filepath.Join(string(d), file) }

// Marker returns the environment variable that identifies the run's processes if their shim dies.
func (d Dir) Marker() string { return "AGENTS_RUN_DIR=" + string(d) }

// Empty removes every file except those that record whether the run started and how it ended. The run must be over.
func (d Dir) Empty() error {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if name := entry.Name(); name != ClaimFile && name != PIDFile && name != ExitFile {
			err = errors.Join(err, disk.RemoveAll(d.Path(name)))
		}
	}
	return err
}

// Claim is a shim's ownership of a directory.
type Claim struct {
	dir  Dir
	lock *os.File
}

// Claim takes the directory for the calling process, or returns ErrTaken.
func (d Dir) Claim() (*Claim, error) {
	lock, err := d.publish(strconv.Itoa(os.Getpid()))
	if err != nil {
		return nil, err
	}
	claim := &Claim{d, lock}
	_ = os.WriteFile(claim.reserve(), make([]byte, reserveSize), 0o600) // Without it, Finish may have to wait for room.
	_ = os.WriteFile(d.Path(spareFile), nil, 0o600)                     // Without it, RequestStop needs an inode.
	return claim, nil
}

// Fence makes sure that no run can start here from now on. It does not affect a run that has already started.
func (d Dir) Fence() error {
	lock, err := d.publish(tombstone)
	if errors.Is(err, ErrTaken) {
		// Whoever linked it may have died before syncing.
		return d.sync()
	}
	if err != nil {
		return err
	}
	return lock.Close()
}

// Taken reports whether it is too late to claim the directory.
func (d Dir) Taken() bool { return d.has(ClaimFile) || d.has(PIDFile) }

func (d Dir) publish(owner string) (*os.File, error) {
	if d.Taken() {
		return nil, ErrTaken
	}
	if err := os.Mkdir(string(d), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	file, err := disk.OpenFile(d.Path("claim-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(file, "%s\nformat %d\n", owner, format)
	if err = errors.Join(err, disk.Flock(file, disk.Exclusive), file.Sync()); err == nil {
		err = os.Link(file.Name(), d.Path(ClaimFile))
	}
	_ = os.Remove(file.Name()) // A leftover name is harmless.
	if errors.Is(err, os.ErrExist) {
		err = ErrTaken
	}
	if err == nil {
		err = d.sync()
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (d Dir) sync() error {
	return errors.Join(disk.Sync(string(d)), disk.Sync(filepath.Dir(string(d))))
}

func (d Dir) has(file string) bool {
	_, err := os.Lstat(d.Path(file))
	return err == nil
}

// RequestStop creates the file that asks the shim to stop the run. It renames the claim's spare file, which needs neither a block
// nor an inode, so a run that has filled the disk can be stopped.
func (d Dir) RequestStop() error {
	err := os.Rename(d.Path(spareFile), d.Path(StopFile))
	if errors.Is(err, os.ErrNotExist) {
		return os.WriteFile(d.Path(StopFile), nil, 0o600)
	}
	return err
}

// StopRequested reports whether RequestStop was called.
func (d Dir) StopRequested() bool { return d.has(StopFile) }

// Started records the run's first process.
func (c *Claim) Started(command process.Identity) error {
	return os.WriteFile(c.dir.Path(PIDFile), fmt.Appendf(nil, "%d\n%s\n", command.PID, command.Birth), 0o600)
}

func (c *Claim) reserve() string { return c.dir.Path(ExitFile + ".tmp") }

// MakeRoom frees what the claim has set aside for the run's last output.
func (c *Claim) MakeRoom() { _ = os.Truncate(c.reserve(), exitSize) }

// Finish records the exit durably, and only then frees the lock. It writes over the claim's reserve, and so needs no new block or
// inode. After an error the lock is still held, and Finish may be called again.
func (c *Claim) Finish(exit run.Exit) error {
	detail, err := json.Marshal(exit)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(c.reserve(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	size, err := fmt.Fprintf(file, "%d\n%s\n", exit.Code, detail)
	if err := errors.Join(err, file.Truncate(int64(size)), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := disk.Publish(file.Name(), c.dir.Path(ExitFile)); err != nil {
		return err
	}
	_ = os.Remove(c.dir.Path(spareFile)) // It goes with the logs otherwise.
	return c.lock.Close()
}

// Status is what a directory shows.
type Status struct {
	State run.State
	// Shim is the pid in the claim. It means something only while State is Alive.
	Shim int
	Exit run.Exit
}

// Probe returns the directory's status at once. It is for a directory that was
// claimed or fenced: one with no claim counts as Vanished.
func (d Dir) Probe() (Status, error) { return d.status(disk.Shared | disk.NoWait) }

// Await is Probe, but waits while the run is Alive.
func (d Dir) Await() (Status, error) { return d.status(disk.Shared) }

func (d Dir) status(how int) (Status, error) {
	claim, err := disk.OpenFile(d.Path(ClaimFile), os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return d.ended(0)
	}
	if err != nil {
		return Status{}, err
	}
	defer claim.Close()
	text, err := io.ReadAll(claim)
	if err != nil {
		return Status{}, err
	}
	owner, rest, _ := strings.Cut(string(text), "\nformat ")
	version, _, _ := strings.Cut(rest, "\n") // A later format may have more lines.
	if found, _ := strconv.Atoi(strings.TrimSpace(version)); found > format {
		return Status{}, fmt.Errorf("%s has format %d, and this runner reads up to %d; upgrade agentsctl", d, found, format)
	}
	if owner == tombstone {
		return Status{State: run.Fenced}, nil
	}
	shim, _ := strconv.Atoi(strings.TrimSpace(owner))
	// Check the lock before the exit file. The other order would miss an exit between the two checks.
	switch err := disk.Flock(claim, how); {
	case errors.Is(err, disk.ErrLocked):
		return Status{State: run.Alive, Shim: shim}, nil
	case err != nil:
		return Status{}, err
	}
	return d.ended(shim)
}

func (d Dir) ended(shim int) (Status, error) {
	text, err := disk.ReadFile(d.Path(ExitFile))
	if errors.Is(err, os.ErrNotExist) {
		return Status{State: run.Vanished, Shim: shim}, nil
	}
	if err != nil {
		return Status{}, err
	}
	exit, readable := parseExit(string(text))
	if !readable {
		return Status{State: run.Vanished, Shim: shim}, nil // An exit that cannot be read was not recorded.
	}
	return Status{State: run.Exited, Shim: shim, Exit: exit}, nil
}

func parseExit(text string) (exit run.Exit, readable bool) {
	first, detail, _ := strings.Cut(strings.TrimSpace(text), "\n")
	code, err := strconv.Atoi(first)
	exit.Code = code
	if err == nil && detail != "" {
		err = json.Unmarshal([]byte(detail), &exit)
	}
	exit.At = exit.At.UTC() // JSON accepts zone offsets that gob cannot encode.
	return exit, err == nil && exit.Code == code
}

// Orphans describes the processes that a vanished shim may have left.
func (d Dir) Orphans(shim int) process.Family {
	family := process.Family{Marker: d.Marker(), Session: shim}
	if text, err := os.ReadFile(d.Path(PIDFile)); err == nil {
		_, _ = fmt.Sscan(string(text), &family.Command.PID, &family.Command.Birth) // A partial identity matches nothing.
	}
	return family
}
