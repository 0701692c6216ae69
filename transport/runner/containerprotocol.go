package runner

import (
	"time"

	"agentsctl/domain/run"
)

// Tools says how a terminal's containers are worked.
type Tools struct {
	// Engine is a program that takes Docker's commands. With none it is docker or, if that is missing, podman.
	Engine string
	// CLI is the devcontainer program; with none, `devcontainer`.
	CLI string
	// Env is what both run in.
	Env Environment
}

// Container names a resource's container.
type Container struct {
	Tools
	// Resource is the resource's name, which may hold a slash.
	Resource string
	// Location is a devcontainer's directory or, with Existing, the engine's name for a container that is not ours.
	Location string
	Existing bool
	// Sandbox says that nothing above Location may be mounted, as a repository around it otherwise is.
	Sandbox bool
	// Intent rises with each start and stop. One below the last is a delayed copy and changes
	// nothing. The same again gets the same answer, and waits for it if need be.
	Intent uint64
}

// StartContainer asks for a container that commands can run in. The work outlives the runner.
type StartContainer struct {
	Container
	// Source is the directory that a sandbox was made from, wherever that was. The container must not write in one of that name.
	Source   string
	Recreate bool
	Timeout  time.Duration
}

// StopContainer asks for a devcontainer to be stopped, whether or not its id is known. With
// Remove, nothing is left of it, nor of the images and volumes that were made for it.
// An Existing one is only forgotten.
type StopContainer struct {
	Container
	Remove bool
}

// CheckContainer asks whether a container is running.
type CheckContainer struct {
	Container
	ID string
}

// Exec asks for a person's command to be started in a container, unless this Request's was,
// and for its output from two offsets on. It waits up to a second for there to be some.
type Exec struct {
	Container
	ID, Request    string
	Argv           []string
	Timeout, Grace time.Duration
	Stdout, Stderr int64
	// Stop has the command ended, or never started.
	Stop bool
}

// Executed answers Exec, with at most 256 KiB of each stream.
type Executed struct {
	Stdout, Stderr []byte
	// Exit is set once the command is over and this is the last of its output.
	Exit *run.Exit
}
