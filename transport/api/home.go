package api

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"agentsctl/domain/fault"
)

// Home is the data directory of a local controller. The controller and its clients find each other through it.
type Home string

// FindHome returns $AGENTSCTL_HOME, or else agentsctl in the user's state directory.
func FindHome() (Home, error) {
	dir := os.Getenv("AGENTSCTL_HOME")
	if state := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(state) {
		dir = filepath.Join(state, "agentsctl")
	}
	if dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fault.New(fault.Invalid, "%v; set AGENTSCTL_HOME to a directory for agentsctl's data", err)
		}
		dir = filepath.Join(user, ".local", "state", "agentsctl")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Path returns the path of a file in the home.
func (h Home) Path(name string) string { return filepath.Join(string(h), name) }

// The files by which a controller and its clients find each other.
const (
	// ServingLock is held by the controller for its whole life.
	ServingLock = "controller.lock"
	// StartingLock is held by the command that is starting a controller, until that controller listens.
	StartingLock = "starting.lock"
	// LogFile takes the output of a controller that a command started.
	LogFile = "controller.log"
	// HeartbeatFile holds the controller's Status, and is rewritten on each tick.
	HeartbeatFile = "heartbeat.json"
)

// Socket creates the home directory, and returns the path of the API's socket. Anyone who can open the socket can run commands
// as this user, so the socket's directory must be private.
func (h Home) Socket() (string, error) {
	const longestSocketPath = 100
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return "", fault.New(fault.Failed, "%v; set AGENTSCTL_HOME to a directory that can be written", err)
	}
	resolved, err := filepath.EvalSymlinks(string(h))
	if err != nil {
		return "", err
	}
	socket := filepath.Join(resolved, "run", "api.sock")
	if len(socket) > longestSocketPath {
		// $TMPDIR is not used, because two commands of the same user may have different values for it.
		sum := sha256.Sum256([]byte(resolved))
		socket = fmt.Sprintf("/tmp/agentsctl-%d/%x.sock", os.Getuid(), sum[:12])
	}
	dir := filepath.Dir(socket)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int(stat.Uid) != os.Getuid() || !info.IsDir() || info.Mode().Perm()&0o077 != 0 {
		return "", fault.New(fault.Failed, "%s is for the controller's socket, but is not a directory that only you can enter; remove it", dir)
	}
	return socket, nil
}
