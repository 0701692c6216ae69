// Package run holds the protocol by which a command starts at most once on a
// terminal, whatever happens to the controller or the link:
//
//	Queued --Mark--> Launching --Alive--> Running --Exited, Lost--> Ended
//	   ^                 |
//	   +-----Fenced------+
//
// Each phase is committed before the effect that it permits. A run goes back to
// the queue, for its next directory, only when the terminal has reported a
// tombstone in the last one.
package run

import (
	"fmt"
	"strings"
	"time"

	"agentsctl/domain/event"
)

// Phase is how far a run has come.
type Phase string

const (
	// Queued waits for a slot. Nothing can start.
	Queued Phase = "queued"
	// Launching is the marker: the run may or may not have started.
	Launching Phase = "launching"
	// Running is in flight.
	Running Phase = "running"
	// Ended has a Result, and no process left.
	Ended Phase = "ended"
)

// maxAttempts bounds the directories of a run whose launches keep failing.
const maxAttempts = 20

// Epoch identifies one leadership. Terminals refuse all but the latest.
type Epoch struct {
	Generation uint64 `json:"generation"`
	Term       uint64 `json:"term"`
}

// Before reports whether e is an earlier leadership than other.
func (e Epoch) Before(other Epoch) bool {
	if e.Generation != other.Generation {
		return e.Generation < other.Generation
	}
	return e.Term < other.Term
}

func (e Epoch) String() string { return fmt.Sprintf("%d.%d", e.Generation, e.Term) }

// Run is one execution of a Command for an owner. An owner has one at a time.
type Run struct {
	Owner string `json:"owner"`
	// Number counts the owner's runs from 1, and is never used again.
	Number int `json:"number"`
	// Title says what the run is for, to a person.
	Title string `json:"title"`
	// Verifies says that the run is the check of a step.
	Verifies bool `json:"verifies,omitempty"`
	// Decides says that the run is the `if` of a step, which has answered even if it exits with an error.
	Decides  bool   `json:"decides,omitempty"`
	Terminal string `json:"terminal"`
	Kind     Kind   `json:"kind"`
	// Agent is the configured agent's name; empty for a shell command.
	Agent string `json:"agent,omitempty"`
	// Thread is the thread that the run continues, if any.
	Thread string `json:"thread,omitempty"`
	// Review names the step, if the run is a review. A reviewer has a thread of its own.
	Review string `json:"review,omitempty"`
	// Price is the price of the run's model, if the config has one.
	Price *Price `json:"price,omitempty"`
	// Container is where it runs, if not on the host.
	Container Container `json:"container,omitzero"`
	// Grace is the time between TERM and KILL.
	Grace time.Duration `json:"grace"`

	Phase Phase `json:"phase"`
	// Fenced counts the directories in which this run can no longer start.
	Fenced int `json:"fenced,omitempty"`
	// Epoch is the leadership that committed the marker.
	Epoch Epoch `json:"epoch,omitzero"`
	// Root identifies the terminal's root directory, so that no other root is asked about the run.
	Root string `json:"root,omitempty"`
	// Suspended keeps the run from being launched. One that has started goes on.
	Suspended bool `json:"suspended,omitempty"`
	// Owed says that the run must follow an earlier one, as a clean-up hook does. It is not dropped while it is queued.
	Owed bool `json:"owed,omitempty"`
	// Unwanted asks for the run to be stopped, or never started.
	Unwanted bool `json:"unwanted,omitempty"`
	// Adopted says that the launch was never confirmed, and the run was later found to have started.
	Adopted bool `json:"adopted,omitempty"`

	QueuedAt  time.Time `json:"queued_at"`
	NotBefore time.Time `json:"not_before,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Result    Result    `json:"result,omitzero"`
}

// Container names the resource that a run needs. The other fields are set when the run is marked, from the resource's container at
// that time.
type Container struct {
	Resource string `json:"resource"`
	ID       string `json:"id,omitempty"`
	Image    string `json:"image,omitempty"`
	// Ignored names the files of the configuration whose changes the container was started without.
	Ignored string `json:"ignored,omitempty"`
}

// ID is the same in every directory that the run is tried in.
func (r Run) ID() string { return fmt.Sprintf("%s-%d", r.Owner, r.Number) }

// Dir names the run's current directory on its terminal.
func (r Run) Dir() string {
	if r.Fenced == 0 {
		return r.ID()
	}
	return fmt.Sprintf("%s-r%d", r.ID(), r.Fenced+1)
}

// HoldsSlot reports whether the run may have a process on its terminal.
func (r Run) HoldsSlot() bool { return r.Phase == Launching || r.Phase == Running }

// MayHaveStarted reports whether the run was ever marked.
func (r Run) MayHaveStarted() bool { return r.Phase != Queued || r.Fenced > 0 }

// Binding reports whether the run has to be followed to its end. If not, it can be dropped with no trace.
func (r Run) Binding() bool { return r.MayHaveStarted() || r.Owed }

// Mark returns the launching marker for a queued run that was granted a slot.
func (r Run) Mark(epoch Epoch, root string) Run {
	r.Phase = Launching
	r.Epoch = epoch
	r.Root = root
	return r
}

// Effect is a request to a terminal. Each is safe to repeat.
type Effect string

const (
	// None means that the terminal has nothing to do.
	None Effect = ""
	// Launch starts the run, unless its directory is already claimed.
	Launch Effect = "launch"
	// Fence looks for a launch. If it finds none, it makes a later launch in that directory impossible.
	Fence Effect = "fence"
	// Await waits for the run to end.
	Await Effect = "await"
	// Stop fences the run or, if it started, ends it.
	Stop Effect = "stop"
)

// Due returns what to ask of the terminal now. tried says that this leader has
// already sent a launch for the current directory.
func (r Run) Due(epoch Epoch, tried bool) Effect {
	switch {
	case !r.HoldsSlot():
		return None
	case r.Unwanted:
		return Stop
	case r.Phase == Running:
		return Await
	case tried || r.Epoch != epoch || r.Suspended:
		return Fence
	}
	return Launch
}

// Observe returns the run as it stands after a terminal's answer.
func (r Run) Observe(seen Observation, rules Rules, now time.Time) (Run, []event.Event) {
	if !r.HoldsSlot() || seen.Dir != r.Dir() {
		return r, nil // Answers arrive late or twice; neither is a fault.
	}
	if seen.State == Fenced && r.Phase == Launching {
		return r.fenced(seen, now)
	}
	var events []event.Event
	if r.Phase == Launching {
		r.Phase = Running
		r.StartedAt = now
		r.Adopted = !seen.Launched
		events = append(events, r.event(event.RunStarted, now, r.startNotice()))
	}
	if seen.State == Alive {
		return r, events
	}
	r, ended := r.end(rules.judge(r, seen), now)
	return r, append(events, ended...)
}

// Abandon ends a run as lost, because a person has said that its terminal is gone.
func (r Run) Abandon(now time.Time) (Run, []event.Event) {
	return r.end(Result{Class: Lost, Detail: "terminal " + r.Terminal + " was abandoned"}, now)
}

// Refuse ends a run that has not started and cannot, because its terminal or its secrets cannot be made ready.
func (r Run) Refuse(cause string, now time.Time) (Run, []event.Event) {
	return r.end(Result{Class: Env, Detail: cause}, now)
}

// Withdraw marks the run as unwanted. A queued one ends at once.
func (r Run) Withdraw(now time.Time) Run {
	r.Unwanted = true
	if r.Phase == Queued {
		r.Phase = Ended
		r.EndedAt = now
		r.Result = neverStarted
	}
	return r
}

var neverStarted = Result{Class: Stopped, Detail: "stopped before it started"}

func (r Run) fenced(seen Observation, now time.Time) (Run, []event.Event) {
	switch {
	case r.Unwanted:
		return r.end(neverStarted, now)
	case seen.Refusal != "":
		return r.Refuse(seen.Refusal, now)
	case r.Fenced+1 >= maxAttempts:
		detail := fmt.Sprintf("%d launches in a row failed on %s", maxAttempts, r.Terminal)
		if seen.LaunchError != "" {
			detail += ": " + seen.LaunchError
		}
		return r.end(Result{Class: Env, Detail: detail}, now)
	}
	fenced := r.Dir()
	r.Phase = Queued
	r.Fenced++
	notice := fmt.Sprintf("%s did not start in %s, which is now fenced; it will start in %s", r.Title, fenced, r.Dir())
	return r, []event.Event{r.event(event.RunFenced, now, notice)}
}

func (r Run) end(result Result, now time.Time) (Run, []event.Event) {
	r.Phase = Ended
	r.EndedAt = now
	r.Result = result
	outcome := "succeeded"
	if r.Decides && result.Class == Crash {
		outcome = "ended: not met"
	} else if !result.Succeeded() {
		outcome = "ended: " + result.Class.Describe(r.Verifies)
	}
	ended := r.event(event.RunEnded, now, r.Title+" "+outcome)
	ended.Silent = result.Silent
	return r, []event.Event{ended}
}

func (r Run) startNotice() string {
	var notes []string
	if r.Agent != "" {
		notes = append(notes, r.Agent)
	}
	if c := r.Container; c.ID != "" {
		notes = append(notes, fmt.Sprintf("container %.12s of %s", c.ID, c.Image))
	}
	if r.Thread != "" {
		notes = append(notes, "same thread")
	}
	if r.Adopted {
		notes = append(notes, "adopted: it had already started")
	}
	if r.Fenced > 0 {
		notes = append(notes, "in "+r.Dir())
	}
	if len(notes) == 0 {
		return r.Title
	}
	return r.Title + " (" + strings.Join(notes, ", ") + ")"
}

func (r Run) event(kind event.Type, now time.Time, message string) event.Event {
	return event.Event{At: now, Owner: r.Owner, Type: kind, Run: r.ID(), Message: message}
}
