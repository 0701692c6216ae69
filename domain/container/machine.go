package container

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// keptTransitions keeps a record small, however long its resource is in use.
const keptTransitions = 200

// Machine holds a resource through one transition. The caller commits all that it changes together, or nothing.
type Machine struct {
	Resource Resource
	// Runs are the runs that name the resource. Ended lists the runs that were ended because the container failed to start.
	Runs, Ended []run.Run
	Events      []event.Event
	Now         time.Time
	// Erased says that the record is to be deleted.
	Erased bool
}

func (m *Machine) enter(to State) {
	r := &m.Resource
	if !slices.Contains(successors[r.State], to) {
		panic(fmt.Sprintf("a container cannot go from %s to %s", r.State, to))
	}
	r.Transitions = append(r.Transitions[max(0, len(r.Transitions)+1-keptTransitions):], Transition{r.State, to, m.Now})
	r.State, r.Error = to, ""
	m.newIntent()
}

func (m *Machine) newIntent() {
	m.Resource.Intent = max(m.Resource.Intent+1, uint64(m.Now.UnixMilli()))
}

// Use notes that an owner has queued a run for the container.
func (m *Machine) Use(owner, session string) {
	r := &m.Resource
	if !slices.Contains(r.Users, owner) {
		r.Users = append(r.Users, owner)
	}
	r.Released = false
	if r.State != Starting && r.State != Running {
		r.Session = session
	}
}

// Release notes that an owner is done with the container.
func (m *Machine) Release(owner string) {
	r := &m.Resource
	if slices.Contains(r.Users, owner) {
		r.Users = slices.DeleteFunc(r.Users, func(user string) bool { return user == owner })
		r.Released = len(r.Users) == 0
	}
}

// Drop has the container removed, and then its record.
func (m *Machine) Drop() {
	if r := &m.Resource; !r.Removing {
		r.Removing, r.Released = true, true
		if !r.State.Active() {
			m.newIntent()
		}
	}
}

func waits(r run.Run) bool { return r.Phase == run.Queued && !r.Suspended }

// occupied reports whether a run or a command may have a process in the container.
func (m *Machine) occupied() bool {
	return slices.ContainsFunc(m.Runs, run.Run.HoldsSlot) || m.asked(Exec, func(q Request) bool { return q.open() && !q.unserved() })
}

// mayStray reports whether a container that has failed, and that nobody wants, could still be running.
func (r Resource) mayStray() bool {
	return r.State == Failed && r.Type == Devcontainer && r.ID != "" && r.Released
}

func (m *Machine) inUse() bool {
	return m.occupied() || slices.ContainsFunc(m.Runs, waits) || m.asked(Exec, Request.open)
}

// Settle makes the transition that the container's users call for, if any. The other transitions end by calling it.
func (m *Machine) Settle() {
	r := &m.Resource
	maps.DeleteFunc(r.Requests, func(_ string, q Request) bool { return !q.Until.IsZero() && q.Until.Before(m.Now) })
	needed := slices.ContainsFunc(m.Runs, func(r run.Run) bool { return waits(r) && !r.NotBefore.After(m.Now) }) || m.asked(Exec, Request.unserved) || m.asked(Rebuild, Request.open)
	switch {
	case r.State == Running:
		m.serve()
		if r.Released && r.Type == Devcontainer && !m.inUse() {
			m.enter(Stopping)
		}
	case r.State.Active() || r.Removing:
	case needed && !m.occupied(): // Recreating the container would kill the processes in it.
		r.Recreate = r.State == Failed || m.asked(Rebuild, Request.open)
		r.Accept = m.asked(Rebuild, func(q Request) bool { return q.open() && q.Accept })
		r.Released = false
		r.Straying = false
		m.enter(Starting)
	case r.mayStray() && !m.inUse():
		r.Released, r.Straying = false, true
		m.newIntent()
	case r.State == Inactive && !r.Named() && len(r.Users) == 0:
		m.Erased = true
	}
}

// Busy reports whether anything may happen to the resource with no change to its record.
func (r Resource) Busy() bool {
	return r.State.Active() || r.Removing || r.Straying || r.mayStray() || len(r.Users) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(r.Requests)), Request.open)
}

// Effect is a request to the resource's terminal. Each is safe to repeat.
type Effect string

// The effects.
const (
	None    Effect = ""
	Up      Effect = "up"
	Down    Effect = "down"
	Discard Effect = "discard"
)

// Due returns what to ask of the terminal now.
func (r Resource) Due() Effect {
	switch {
	case r.State == Starting:
		return Up
	case r.State == Stopping:
		return Down
	case r.Removing && (r.State != Running || r.Type == Existing):
		return Discard
	case r.Straying:
		return Down
	}
	return None
}

// Outcome is the result of the effect that Due named.
type Outcome struct {
	// Intent is the resource's when the effect began.
	Intent  uint64
	Started Started
	Error   *fault.Error
}

// Finish handles the result of an effect.
func (m *Machine) Finish(outcome Outcome) {
	r := &m.Resource
	switch due := r.Due(); {
	case due == None || outcome.Intent != r.Intent:
		return
	case due == Discard:
		m.discarded(outcome.Error)
	case r.Straying: // Whether or not the stop worked, the state stays Failed.
		r.Straying = false
	case outcome.Error != nil:
		m.fail(outcome.Error.Message)
	case due == Up:
		m.enter(Running)
		r.Started = outcome.Started
		m.answer(Rebuild, "")
		m.warnOfIgnored()
	default:
		m.enter(Stopped)
		m.answer(Stop, "")
	}
	if !m.Erased {
		m.Settle()
	}
}

func (m *Machine) warnOfIgnored() {
	r := m.Resource
	if r.Ignored == "" {
		return
	}
	for _, user := range r.Users {
		m.Events = append(m.Events, event.Event{At: m.Now, Owner: user, Type: event.Warning, Message: IgnoredNotice(r.Name, r.Ignored)})
	}
}

// fail also ends whatever was waiting for the transition that failed, so that nothing is tried for ever.
func (m *Machine) fail(cause string) {
	r := &m.Resource
	was := r.State
	m.enter(Failed)
	r.Error = cause
	if was != Starting {
		m.answer(Stop, cause)
		return
	}
	r.Started = Started{}
	m.answer(Exec, cause)
	m.answer(Rebuild, cause)
	for n, waiting := range m.Runs {
		if waits(waiting) {
			ended, events := waiting.Refuse(fmt.Sprintf("its container, %s, did not start: %s", r.Name, cause), m.Now)
			m.Runs[n] = ended
			m.Ended = append(m.Ended, ended)
			m.Events = append(m.Events, events...)
		}
	}
}

func (m *Machine) discarded(failure *fault.Error) {
	r := &m.Resource
	switch {
	case failure != nil && r.Named():
		r.Removing, r.Straying = false, false
		m.answer(Remove, failure.Message)
	case len(r.Users) > 0: // Its owner has come back meanwhile.
		*r = Resource{Name: r.Name, Type: r.Type, Terminal: r.Terminal, Location: r.Location, State: Inactive, Session: r.Session, Users: r.Users, Intent: r.Intent}
	default:
		m.Erased = true
	}
	if failure != nil && !r.Named() {
		m.Events = append(m.Events, event.Event{At: m.Now, Owner: event.Cluster, Type: event.Warning,
			Message: fmt.Sprintf("the container of %s is still on %s, where it can be removed by hand: %v", r.Location, r.Terminal, failure)})
	}
}

// Checkups counts the health checks of one container that have failed in a row. If the count is lost, a failure is only noticed
// later.
type Checkups struct {
	id       string
	failures int
}

// Fatal records a check, and reports whether the container now counts as failed.
func (c *Checkups) Fatal(id string, health Health, limit int) bool {
	if c.id != id || health.Trouble == "" {
		*c = Checkups{id: id}
	}
	if health.Trouble != "" {
		c.failures++
	}
	return health.Missing || c.failures >= limit
}

// Lose handles a report that the container with this id is not running. A report about an earlier container is ignored.
func (m *Machine) Lose(id, trouble string) {
	if m.Resource.State == Running && m.Resource.ID == id {
		m.fail(trouble)
		m.Settle()
	}
}

// Abandon handles a person's statement that the resource's terminal is gone for good.
func (m *Machine) Abandon() {
	r := &m.Resource
	cause := "terminal " + r.Terminal + " was abandoned"
	m.Runs = nil
	if r.State.Active() {
		m.fail(cause)
	}
	m.answer(Exec, cause)
	r.Released, r.Straying, m.Erased = false, false, !r.Named() || r.Removing
}
