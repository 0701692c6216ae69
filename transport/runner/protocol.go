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
)

// Greeting is a runner's first line. Whatever a login shell prints comes before it,
// and calls follow it. Its number changes with the types in this file.
const Greeting = greetingPrefix + "1"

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
}

// Launch asks for a marked run to be started.
type Launch struct {
	Run     run.Run
	Command run.Command
	Env     Environment
	Gate    Gate
}

// Survey is the tick's one request.
type Survey struct {
	Gate Gate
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

// Workspace names an owner's sandbox and says how it is checkpointed.
type Workspace struct {
	Owner  string
	Policy checkpoint.Policy
}

// Prepare asks for a sandbox to be made, unless it was, and saved.
type Prepare struct {
	Workspace
	// Dir and URL name the source. With neither, the sandbox is empty.
	Dir, URL string
	// Omit lists directories of our own that Dir may happen to hold.
	Omit []string
	// Call names this request, so that the client can abort it.
	Call string
	Env  Environment
}

// Saved answers Prepare and Save.
type Saved struct {
	Sandbox string
	Content checkpoint.Content
}

// Restore asks for a sandbox to be taken back to a tree.
type Restore struct {
	Workspace
	Tree string
	// Intent rises with each change to a workspace. One that is not above the last
	// one finished is a delayed copy, and does nothing.
	Intent uint64
}

// RunFile returns the path of a file in a run directory under root.
func RunFile(root, dir, file string) string { return path.Join(root, runsDir, dir, file) }
