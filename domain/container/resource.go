// Package container decides what happens to a resource's container next. It reads no clock,
// disk or network, and only describes effects: the leader performs them, possibly more than once.
//
//	inactive, stopped, error -> starting -> running -> stopping -> stopped
//	                               |           |           |
//	                               +-----------+-----------+-> error
//
// A container starts when a queued run or a person's request needs it, and stops when the
// last plan or issue that used it is done with it.
package container

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
	"agentsctl/domain/lazy"
)

// Type says what a resource is.
type Type string

// The types.
const (
	// Checkout is a source for sandboxes.
	Checkout Type = "git-checkout"
	// Devcontainer is a directory with a devcontainer.json, and the container that we make of it.
	Devcontainer Type = "devcontainer-instance"
	// Existing is someone else's container. Commands run in it, but it is not ours to stop.
	Existing Type = "container-instance"
)

// State is the state of a resource's container.
type State string

// The states.
const (
	Inactive State = "inactive"
	Starting State = "starting"
	Running  State = "running"
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Failed   State = "error"
)

var successors = map[State][]State{
	Inactive: {Starting}, Stopped: {Starting}, Failed: {Starting},
	Starting: {Running, Failed}, Running: {Stopping, Failed}, Stopping: {Stopped, Failed},
}

// Active reports whether there may be a container at work.
func (s State) Active() bool { return s == Starting || s == Running || s == Stopping }

// Transition is one change of state.
type Transition struct {
	From State     `json:"from"`
	To   State     `json:"to"`
	At   time.Time `json:"at"`
}

// Resource is something on a terminal that plans and projects can name.
type Resource struct {
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Terminal string `json:"terminal"`
	// Location is a directory, a git URL, or the engine's name for an Existing container.
	Location string `json:"location,omitempty"`

	State State `json:"state"`
	Started
	// Session is the session of whoever last caused the container to start.
	Session     string       `json:"session,omitempty"`
	Error       string       `json:"error,omitempty"`
	Transitions []Transition `json:"transitions,omitempty"`
	// Intent numbers the effects, so that a late effect or a late result is recognised. It is at least the time in milliseconds,
	// so it keeps rising even after the resource is removed or the store is restored.
	Intent   uint64 `json:"intent,omitempty"`
	Recreate bool   `json:"recreate,omitempty"`
	// Accept says that this start is to take the configuration that the folder has now.
	Accept bool `json:"accept,omitempty"`

	// Users are the plans and issues that have asked for it, and are not done.
	Users []string `json:"users,omitempty"`
	// Released says that the last user is done, so the container stops once nothing runs in it.
	Released bool `json:"released,omitempty"`
	// Straying says that a container in the state Failed is being stopped, in case it is still running.
	Straying bool `json:"straying,omitempty"`
	// Removing says that the container is to be removed, and then this record.
	Removing bool               `json:"removing,omitempty"`
	Requests map[string]Request `json:"requests,omitempty"`
}

// SandboxPrefix begins the name of each resource that nobody named: a workspace's own devcontainer.
const SandboxPrefix = "sandbox/"

// Named reports whether a person added the resource.
func (r Resource) Named() bool { return !strings.HasPrefix(r.Name, SandboxPrefix) }

// OfSandbox returns the resource for a workspace's own devcontainer.
func OfSandbox(name, terminal, dir string) Resource {
	return Resource{Name: name, Type: Devcontainer, Terminal: terminal, Location: dir, State: Inactive}
}

// These length limits are not in the patterns, because a counted repeat of a Unicode class is costly to compile.
const maxName, maxSession = 64, 128

var (
	namePattern    = lazy.Regexp(`^[\pL\pN][\pL\pN._-]*(/[\pL\pN][\pL\pN._-]*)?$`)
	sessionPattern = lazy.Regexp(`^[\pL\pN][\pL\pN._:/-]*$`)
)

// IsName reports whether a text could name a resource.
func IsName(text string) bool { return len(text) <= maxName && namePattern().MatchString(text) }

// CheckSession returns what is wrong with a session's name. An empty name is valid.
func CheckSession(name string) error {
	if len(name) > maxSession || name != "" && !sessionPattern().MatchString(name) {
		return fault.New(fault.Invalid, "%q cannot name a session; use up to 128 bytes of letters, digits, `.`, `_`, `:`, `/` and `-`", name)
	}
	return nil
}

// New validates a resource that a person has described, and checks that it does not clash with the others.
func New(r Resource, others []Resource) (Resource, error) {
	types := []Type{Checkout, Devcontainer, Existing}
	switch _, boolean := spellings[strings.ToLower(r.Name)]; {
	case !slices.Contains(types, r.Type):
		return r, fault.New(fault.Invalid, "there is no type %q; %s", r.Type, document.Suggest(r.Type, types))
	case !IsName(r.Name) || boolean || !r.Named():
		return r, fault.New(fault.Invalid, "%q cannot name a resource; write it like local/api, with up to 64 bytes of letters, digits, `.`, `_` and `-`, and not under %s", r.Name, SandboxPrefix)
	case strings.HasPrefix(r.Location, "-") || strings.ContainsFunc(r.Location, unicode.IsControl):
		return r, fault.New(fault.Invalid, "a location cannot start with `-`, or hold a control character; correct --location")
	}
	for _, other := range others {
		if other.Name == r.Name {
			return r, fault.Refusal("exists", "resource %s already exists; choose another name, or first: agentsctl resource remove %[1]s", r.Name)
		}
		if r.Type == Devcontainer && other.Type == Devcontainer && r.Location != "" && other.Location == r.Location && other.Terminal == r.Terminal {
			return r, fault.Refusal("exists", "%s is already the devcontainer of %s, and a directory has only one; use that", other.Name, r.Location)
		}
	}
	return Resource{Name: r.Name, Type: r.Type, Terminal: r.Terminal, Location: r.Location, State: Inactive}, nil
}

// NotFound is the error for a name that no resource has.
func NotFound(name string) error {
	return fault.New(fault.NotFound, "Resource not found: %s; `agentsctl resource list` shows the names, and `resource add` adds one", name)
}

func (r Resource) located() error {
	if r.Location == "" {
		return fault.Refusal("no_location", "resource %s has no location; remove it, and add it again with --location", r.Name)
	}
	return nil
}

// Hosts returns why commands cannot run in the resource's container; nil if they can.
func (r Resource) Hosts() error {
	if r.Type == Checkout {
		return fault.Refusal("not_a_container", "resource %s is a %s, which has no container; name one of type %s or %s", r.Name, r.Type, Devcontainer, Existing)
	}
	return r.located()
}

// Source returns what a sandbox can be made from, or why there is nothing.
func (r Resource) Source() (string, error) {
	if r.Type == Existing {
		return "", fault.New(fault.Refused, "resource %s is a %s, which has no files to copy; name it as the `container`", r.Name, r.Type)
	}
	return r.Location, r.located()
}

// In reports whether closing a session stops the container. That stops the session's own containers, and the containers that
// belong to no session. An empty session stands for all sessions.
func (r Resource) In(session string) bool {
	return r.Type == Devcontainer && r.State == Running && (session == "" || r.Session == "" || r.Session == session)
}

// OverLimit returns the records to drop, oldest first, so that only keep records of sandboxes' stopped or failed containers are
// left.
func OverLimit(resources []Resource, keep int) []Resource {
	over := slices.DeleteFunc(slices.Clone(resources), func(r Resource) bool {
		return r.Named() || r.Removing || len(r.Users) > 0 || r.State != Stopped && r.State != Failed
	})
	slices.SortStableFunc(over, func(a, b Resource) int { return a.Since().Compare(b.Since()) })
	return over[:max(0, len(over)-keep)]
}

// Since returns when the resource entered its current state; zero if its state has never changed.
func (r Resource) Since() time.Time {
	if len(r.Transitions) == 0 {
		return time.Time{}
	}
	return r.Transitions[len(r.Transitions)-1].At
}
