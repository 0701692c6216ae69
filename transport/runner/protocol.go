// Package runner is what executes on a terminal, and the client that calls it.
//
// A runner serves one controller over its stdin and stdout, and ends when they do.
// It holds nothing of its own: runs belong to their shims and all state is in the
// root, so any runner can go on from any other. Every call is safe to repeat.
package runner

import (
	"path"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Greeting is a runner's first line. Whatever a login shell prints comes before it,
// and calls follow it. Its number changes with the types of the calls.
const Greeting = greetingPrefix + "8"

const greetingPrefix = "agentsctl runner protocol "

// Reply carries a call's error with its code, which net/rpc alone would drop.
type Reply[T any] struct {
	Value T
	Fault *fault.Error
}

// Hello opens a session. Every change that follows is made in its name.
type Hello struct {
	// Root is an absolute path.
	Root    string
	Cluster string
	Epoch   run.Epoch
	// Login asks for commands to get what the login shell's start-up files set.
	Login bool
}

// Gate holds the conditions under which a terminal takes no new work.
type Gate struct {
	BusyProcesses []string
	MinFreeDisk   uint64
}

// Environment is what a command starts with.
type Environment struct {
	// Base replaces the runner's own environment, unless it is empty.
	Base []string
	// Extra is laid over it.
	Extra map[string]string
	// Without names variables of the controller's that hold secrets.
	Without []string
	// Private lists directories of the controller's that a source may happen to hold, and that no workspace may copy.
	Private []string
}

// Launch asks for a marked run to be started.
type Launch struct {
	Run     run.Run
	Command run.Command
	Env     Environment
	Gate    Gate
	// Source is the URL, or the directory on this terminal, that the owner's sandbox was made from, if any.
	// A run in that sandbox, unless it is in a container, has the paths that lead there redirected.
	Source string
	// Tools is for a Run that has a Container. If that is not running, the launch is refused with container.Gone.
	Tools Tools
	// Bookkeeping is JSON of the owner's, kept with the marker for an Inventory.
	Bookkeeping []byte
}

// Examined is what a terminal says of itself.
type Examined struct {
	Platform, Runner, Root string
	Free                   uint64
	// Busy names a busy process, and LoginFailure is why the login shell gave no environment.
	Busy, LoginFailure string
}

// Trial asks for a command to be launched as a run is, in an empty directory, and awaited.
type Trial struct {
	Command run.Command
	Env     Environment
}

// Findings answers an Inventory.
type Findings struct {
	// Launches are those of the named owners, in the order of their numbers.
	Launches []Launched
	// Owners has each that was named.
	Owners map[string]Remains
	// UnknownRuns has the last launch of each owner that was not named.
	UnknownRuns []Launched
}

// Launched is a run directory that was claimed. Its Run is the marker.
type Launched struct {
	Run         run.Run
	Bookkeeping []byte
	Alive       bool
}

// Remains is what a root shows of an owner besides its runs.
type Remains struct {
	// Intent is that of the last change, and Requested of the last rollback or apply.
	Intent, Requested uint64
	// Stopped says that its last run was asked to stop.
	Stopped bool
	Deleted bool
	// Forwarding is that of a work.Delete. The owner then lives on elsewhere, and is not Deleted.
	Forwarding []byte
}

// Survey is the tick's one request.
type Survey struct {
	Gate Gate
	// Tools serves the calls that bring none, such as one that finds a shim gone and its processes in a container.
	Tools Tools
	// Dirs are the directories of the runs in flight.
	Dirs []string
}

// Condition answers a Survey.
type Condition struct {
	// Busy is why the gate is closed; empty if it is open.
	Busy string
	// Over lists those of the directories whose runs are no longer alive.
	Over []string
}

// Abortable names a request that waits on another machine, so that the client can end it.
type Abortable struct{ Call string }

// Compare asks how two states of a sandbox differ.
type Compare struct {
	work.Workspace
	checkpoint.Span
	Patch bool
}

// Delivery is a work.Delivery, with what the runner needs to look at it.
type Delivery struct {
	work.Delivery
	Abortable
	Env Environment
}

// Preview asks what a Delivery would change.
type Preview struct {
	Delivery
	Patch bool
}

// Compared answers Compare and Preview.
type Compared struct {
	checkpoint.Comparison
	// Patch names the unified diff, if one was asked for, to ReadPatch.
	Patch string
}

// ReadPatch asks for part of a unified diff.
type ReadPatch struct {
	Patch  string
	Offset int64
}

// RunFile returns the path of a file in a run directory under root.
func RunFile(root, dir, file string) string { return path.Join(root, runsDir, dir, file) }
