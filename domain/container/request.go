package container

import (
	"cmp"
	"strings"
	"time"

	"agentsctl/domain/fault"
)

// Verb is what a person can ask of a resource.
type Verb string

// The verbs.
const (
	Exec    Verb = "exec"
	Stop    Verb = "stop"
	Rebuild Verb = "rebuild"
	Remove  Verb = "remove"
)

// requestMemory is how long a finished request is kept. It is far longer than a client goes on repeating a request.
const requestMemory = 10 * time.Minute

// holdAllowance is how long past its time limit an Exec holds its container.
const holdAllowance = time.Minute

// Request is a person's request about a resource. It is kept for a while after it ends, so that its client can learn the result.
type Request struct {
	Verb    Verb   `json:"verb"`
	Done    bool   `json:"done,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Until is when the request is forgotten. If the client of an Exec has gone, this ends the Exec's hold on the container.
	Until time.Time `json:"until,omitzero"`
	// Accept is for a Rebuild. It accepts the configuration that the folder has now.
	Accept bool `json:"accept,omitempty"`

	// These are for an Exec: its time limit, the container that it is to run in, and how many containers turned out to be gone.
	Timeout time.Duration `json:"timeout,omitempty"`
	In      Started       `json:"in,omitzero"`
	Misses  int           `json:"misses,omitempty"`
}

func (q Request) open() bool { return !q.Done }

func (q Request) unserved() bool { return !q.Done && q.In.ID == "" }

func (m *Machine) asked(verb Verb, holds func(Request) bool) bool {
	for _, q := range m.Resource.Requests {
		if q.Verb == verb && holds(q) {
			return true
		}
	}
	return false
}

func (m *Machine) put(id string, q Request) {
	if m.Resource.Requests == nil {
		m.Resource.Requests = map[string]Request{}
	}
	m.Resource.Requests[id] = q
}

func (m *Machine) close(id string, q Request, failure string) {
	q.Done, q.Failure, q.Until = true, failure, m.Now.Add(requestMemory)
	m.put(id, q)
}

// answer ends the waiting requests with this verb. An Exec that already has its container is not affected.
func (m *Machine) answer(verb Verb, failure string) {
	for id, q := range m.Resource.Requests {
		if q.Verb == verb && q.unserved() {
			m.close(id, q, failure)
		}
	}
}

// serve gives the running container to the commands that are waiting for it.
func (m *Machine) serve() {
	for id, q := range m.Resource.Requests {
		if q.Verb == Exec && q.unserved() {
			q.In, q.Until = m.Resource.Started, m.Now.Add(q.Timeout+holdAllowance)
			m.put(id, q)
		}
	}
}

// Refusal returns why a request cannot be made now; nil if it can.
func (m *Machine) Refusal(verb Verb) error {
	r := m.Resource
	switch {
	case r.Removing && verb != Remove:
		return NotFound(r.Name)
	case verb == Exec:
		return r.Hosts()
	case verb == Stop && r.Type != Devcontainer:
		return fault.Refusal("not_stoppable", "%s is a %s, which is not a stoppable container type; only a %s is ours to stop", r.Name, r.Type, Devcontainer)
	case verb == Stop && r.State != Running:
		return fault.Refusal("wrong_state", "Cannot stop %s: its state is %s, and only one that is running can be stopped", r.Name, r.State)
	case verb == Rebuild && r.Type != Devcontainer:
		return fault.Refusal("not_a_devcontainer", "%s is a %s, and a rebuild requires devcontainer: the type %s", r.Name, r.Type, Devcontainer)
	case verb == Rebuild && r.Location == "":
		return r.located()
	case verb == Rebuild && r.State != Stopped && r.State != Failed:
		return fault.Refusal("wrong_state", "Cannot rebuild %s: its state is %s, and it must be stopped or error. "+
			"One that is running is first stopped with `agentsctl resource stop %[1]s`; one that is inactive is built on first use", r.Name, r.State)
	case verb == Remove && (len(r.Users) > 0 || m.inUse()):
		return fault.Refusal("in_use", "%s is in use by %s, so it cannot be removed; wait, or end that first", r.Name, cmp.Or(strings.Join(r.Users, ", "), "a command"))
	}
	return nil
}

// Ask makes a request.
func (m *Machine) Ask(id string, q Request, session string) error {
	r := &m.Resource
	if err := m.Refusal(q.Verb); err != nil {
		return err
	}
	m.put(id, q)
	switch {
	case q.Verb == Stop:
		m.enter(Stopping)
	case q.Verb == Remove && r.State == Inactive:
		m.Erased = true
	case q.Verb == Remove:
		m.Drop()
	case r.State != Starting && r.State != Running:
		r.Session = session
	}
	m.Settle()
	return nil
}

// Forget erases the record, and leaves any container where it is.
func (m *Machine) Forget() error {
	if err := m.Refusal(Remove); err != nil {
		return err
	}
	m.Erased = true
	return nil
}

// Stay renews the hold of an Exec that has no time limit. A sandbox's container that no owner uses then stops when the hold ends.
func (m *Machine) Stay(id string) {
	r := &m.Resource
	if q := r.Requests[id]; q.open() && !q.unserved() {
		q.Until = m.Now.Add(q.Timeout + holdAllowance)
		m.put(id, q)
		r.Released = r.Released || !r.Named() && len(r.Users) == 0
	}
}

// Leave ends an Exec's hold on the container.
func (m *Machine) Leave(id string) {
	if q, known := m.Resource.Requests[id]; known && !q.Done {
		m.close(id, q, "")
		m.Settle()
	}
}

// Miss handles an Exec whose container was gone before its command could start. The Exec gets one more try.
func (m *Machine) Miss(id, trouble string) {
	q, known := m.Resource.Requests[id]
	if !known || q.Done || q.In.ID == "" {
		return
	}
	gone := q.In.ID
	q.In = Started{}
	q.Until = time.Time{}
	q.Misses = q.Misses + 1
	if q.Misses > 1 {
		m.close(id, q, trouble)
	} else {
		m.put(id, q)
	}
	m.Lose(gone, trouble)
	m.Settle()
}
