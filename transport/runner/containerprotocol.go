package runner

import (
	"time"

	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Tools names the programs that manage a terminal's containers.
type Tools struct {
	// Engine is a program that takes Docker's commands. The default is docker or, if that is missing, podman.
	Engine string
	// CLI is the devcontainer program. The default is `devcontainer`.
	CLI string
	// Env is the environment of both programs.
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
	// Sandbox forbids mounting anything above Location. Otherwise an enclosing repository is mounted.
	Sandbox bool
	// Intent increases with each start and stop. A request with a lower intent than the last is a delayed duplicate, and changes
	// nothing. A request with the same intent gets the same answer, and waits for that answer if necessary.
	Intent uint64
}

// StartContainer asks for a container that commands can run in. The work outlives the runner.
type StartContainer struct {
	Container
	// Source is the directory that a sandbox was made from, on whichever machine. The container must not be able to write in a
	// directory with that path.
	Source   string
	Recreate bool
	// First is the checkpoint whose configuration is used. Accept has the folder's used instead, from now on.
	First   container.First
	Accept  bool
	Timeout time.Duration
}

// StopContainer asks for a devcontainer to be stopped, whether or not its id is known. Remove also deletes the container, and the
// images and volumes that were made for it. An Existing container is only forgotten.
type StopContainer struct {
	Container
	Remove bool
}

// CheckContainer asks whether a container is running.
type CheckContainer struct {
	Container
	ID string
}

// Exec starts a user's command in a container, unless this Request has already started it. It returns the output from the offsets
// Stdout and Stderr, and waits up to a second if there is none yet.
type Exec struct {
	Container
	ID, Request    string
	Argv           []string
	Timeout, Grace time.Duration
	Stdout, Stderr int64
	// Stop ends the command, or prevents it from ever starting.
	Stop bool
}

// Executed answers Exec, with at most 256 KiB of each stream.
type Executed struct {
	Stdout, Stderr []byte
	// Exit is set once the command is over and this is the last of its output.
	Exit *run.Exit
}
