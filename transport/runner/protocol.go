// Package runner is the program that runs on a terminal, and the client that calls it.
//
// A runner serves one controller over its stdin and stdout, and ends when they close. It has no state of its own: runs belong to
// their shims and all state is in the root, so any runner can continue the work of any other. Only a person's
// shell ends with its runner. Every call is safe to repeat.
package runner

import (
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/preflight"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Greeting is a runner's first line. Whatever a login shell prints comes before it, and calls follow it. Its number must change
// whenever the types of the calls do.
const Greeting = greetingPrefix + "14"

const greetingPrefix = "agentsctl runner protocol "

// Reply carries a call's error with its code, which net/rpc alone would drop.
type Reply[T any] struct {
	Value T
	Fault *fault.Error
}

// Hello opens a session. Every later change is authorized by its Cluster and Epoch.
type Hello struct {
	// Root is an absolute path.
	Root    string
	Cluster string
	Epoch   run.Epoch
	// Login asks for commands to get what the login shell's start-up files set.
	Login bool
	// ForwardsAgent says that the session has the controller's ssh-agent, for as long as the link lasts.
	ForwardsAgent bool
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
	// Extra overrides variables of the base environment.
	Extra map[string]string
	// Without names the controller's variables that hold secrets, which are removed.
	Without []string
	// Secrets are the variables that a run has named as its secrets. They override Extra.
	Secrets map[string]string
	// Masked holds the values of further secrets, which a run is not given but might print.
	Masked []string
	// Private lists the controller's own directories and credentials. A source may happen to contain them, and they must
	// never be copied to a workspace.
	Private []string
	// Hidden lists the controller's data and keys. A confined run cannot read them, if the controller is on its machine.
	Hidden []string
}

// Launch asks for a run to be started. The Run is written to the run's directory as its marker.
type Launch struct {
	Run     run.Run
	Command run.Command
	Env     Environment
	Gate    Gate
	// Source is the URL, or the directory on this terminal, that the owner's sandbox was made from, if any. For a run in that
	// sandbox, paths that lead to the source are redirected to the sandbox, unless the run is in a container.
	Source string
	// Tools is used if the Run has a Container. If that container is not running, the launch is refused with container.Gone.
	Tools Tools
	// Bookkeeping is the owner's own JSON. It is stored in the marker, and returned by Inventory.
	Bookkeeping []byte
	// Messages is set for the run of a plan.
	Messages *run.Messages
	// Patience is how long the runner may take over the launch, before the launch is in doubt. Zero is no limit.
	Patience time.Duration
}

// Examined is what a terminal reports about itself.
type Examined struct {
	Platform, Runner, Root string
	Free                   uint64
	// Busy names a busy process, and LoginFailure is why the login shell gave no environment.
	Busy, LoginFailure string
	Confinement        preflight.Confinement
	// KilledAtLogout names the runner's user, if logind ends that user's processes with their session.
	KilledAtLogout string
}

// Trial asks for a command to be launched like a run, in an empty directory, and waits for it to end.
type Trial struct {
	Command run.Command
	Env     Environment
}

// Findings answers an Inventory.
type Findings struct {
	// Launches are those of the named owners, in the order of their numbers.
	Launches []Launched
	// Owners has an entry for each owner that was named.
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

// Remains is what a root records about an owner, apart from its runs.
type Remains struct {
	// Intent is the intent of the last change. Requested is the intent of the last rollback or apply.
	Intent, Requested uint64
	// Stopped says that the owner's last run was asked to stop.
	Stopped bool
	Deleted bool
	// Forwarding is the value that a work.Delete left here. If it is set, the owner has moved to another
	// terminal, and Deleted is false.
	Forwarding []byte
	// PausedAt and CancelledAt are what work.NoteIntervention left here.
	PausedAt, CancelledAt time.Time
}

// Survey is the one request that a terminal gets in each tick.
type Survey struct {
	Gate Gate
	// Tools is remembered for the calls that carry no Tools, such as a call that must stop a dead shim's
	// processes in a container.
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

// Abortable identifies a request that may wait on another machine, so that the client can abort it.
type Abortable struct{ Call string }

// Compare asks how two states of a sandbox differ.
type Compare struct {
	work.Workspace
	checkpoint.Span
	Patch bool
}

// Delivery is a work.Delivery, with what the runner needs to run git for it.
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
	// Patch is the name to pass to ReadPatch, if a unified diff was asked for.
	Patch string
}

// ReadPatch asks for part of a unified diff.
type ReadPatch struct {
	Patch  string
	Offset int64
}
