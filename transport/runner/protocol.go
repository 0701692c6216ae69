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
const Greeting = greetingPrefix + "7"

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
	// Bookkeeping is JSON of the owner's, kept with the marker for a Census.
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

// Findings answers a Census.
type Findings struct {
	// Launches are those of the named owners, in the order of their numbers.
	Launches []Launched
	// Owners has each that was named.
	Owners map[string]Remains
	// Strangers has the last launch of each owner that was not named.
	Strangers []Launched
}

// Launched is a run directory that was claimed. Its Run is the marker.
type Launched struct {
	Run         run.Run
	Bookkeeping []byte
	Alive       bool
}

// Remains is what a root shows of an owner besides its runs.
type Remains struct {
	// Intent is that of the last change, and Errand of the last rollback or apply.
	Intent, Errand uint64
	// Stopped says that its last run was asked to stop.
	Stopped bool
	Deleted bool
	// Forwarding is that of a Vacate. The owner then lives on elsewhere, and is not Deleted.
	Forwarding []byte
}

// Vacate frees a workspace.
type Vacate struct {
	Workspace
	// Forwarding, if there is any, is kept for a Census.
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

// Workspace names an owner's sandbox and says how it is checkpointed.
type Workspace struct {
	// Owner is followed by a dot and a number for each sandbox but its first.
	Owner string
	// Place, if it is set, is a person's directory that stands for the sandbox. It is never made or removed.
	Place  string
	Policy checkpoint.Policy
	// Era rises with each Prune, which so knows what was saved after its list was made.
	Era uint64
	// Intent rises with each change to a workspace. A Restore or an Apply whose intent is not
	// above the last one seen through is a copy, and changes nothing.
	Intent uint64
}

// Abortable names a request that waits on another machine, so that the client can end it.
type Abortable struct{ Call string }

// Prepare asks for a sandbox to be made, unless it was, and saved.
type Prepare struct {
	Workspace
	Abortable
	// Dir and URL name the source. With neither, the sandbox is empty.
	Dir, URL string
	// Tree stands for both: the sandbox is made from it, which the workspace has been sent.
	Tree string
	// Times, if it is set, is the tree that has the times of Tree's files.
	Times string
	// Rules are for a copy of Dir.
	Rules checkpoint.Copy
	// Unseen says that the sandbox is not to be scanned, since nothing will be compared with it.
	Unseen bool
	// Resumes says that Tree is a sandbox that was worked in elsewhere, and not a source.
	Resumes bool
	// Inherited has the commits that such a sandbox began with, if they are known.
	Inherited []string
	Start
	// Omit lists directories of our own that Dir may happen to hold.
	Omit []string
	Env  Environment
}

// Save asks for a checkpoint.
type Save struct {
	Workspace
	Guard checkpoint.Guard
}

// Saved answers Prepare and Save.
type Saved struct {
	Sandbox string
	Content checkpoint.Content
	// Work is a digest of the Content without its top-level .git.
	Work string
	// Commit is what a clone has checked out.
	Commit string
	// Breaches are the first few of the Guard's.
	Breaches []checkpoint.Breach
	// Copied is for a Prepare from a source.
	Copied checkpoint.Copied
}

// Rehearse asks for a sandbox to be saved, and a rollback of it worked out.
type Rehearse struct {
	Workspace
	checkpoint.Rewind
}

// Restore asks for a Move in a sandbox.
type Restore struct {
	Workspace
	checkpoint.Move
}

// Compare asks how two states of a sandbox differ.
type Compare struct {
	Workspace
	checkpoint.Span
	Patch bool
}

// Delivery says which of a sandbox's changes go where: to the directory Dir, or to a branch of URL.
type Delivery struct {
	Workspace
	Abortable
	checkpoint.Guard
	Dir, URL string
	// Commit is what was cloned.
	Commit         string
	IncludeIgnored bool
	// Rules are those by which the source was copied.
	Rules checkpoint.Copy
	// Submodules are those that the sandbox began with, if SubmodulesKnown.
	Submodules      []checkpoint.Submodule
	SubmodulesKnown bool
	Env             Environment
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

// Apply asks for a staged Move in the source.
type Apply struct {
	Workspace
	checkpoint.Move
	Dir string
}

// Applied answers Apply.
type Applied struct {
	// Undone is why the source was left as it was; nil if the Move was made.
	Undone *fault.Error
}

// Prune asks for the space of a workspace's other trees to be freed.
type Prune struct {
	Workspace
	Keep []string
}

// RunFile returns the path of a file in a run directory under root.
func RunFile(root, dir, file string) string { return path.Join(root, runsDir, dir, file) }
