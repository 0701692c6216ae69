package plan

import (
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Request is a work.Request to a plan. The plan is processing until the request is over. A request starts no run, so any
// controller finishes it, even a controller that was started only to show the plan.
type Request struct {
	work.Request
	// Was is the plan's state from before the request. It is put back if the request is given up.
	Was   Standing     `json:"was,omitzero"`
	Apply ApplyOptions `json:"apply,omitzero"`
	// Dir is set for an apply that a client makes, to a directory of its own.
	Dir string `json:"dir,omitempty"`
	// To is where a move goes.
	To Place `json:"to,omitzero"`
}

// Standing is the state of a plan as people see it.
type Standing struct {
	Phase       Phase  `json:"phase"`
	State       State  `json:"state"`
	Paused      bool   `json:"paused,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
	Error       string `json:"error,omitempty"`
}

// Accept implements work.RequestRules.
func (m *Machine) Accept(request work.Request) {
	p := &m.Plan
	p.Request = Request{Request: request, Was: Standing{p.Phase, p.State, p.Paused, p.Interrupted, p.Error}}
	p.State = Processing
	p.Error = ""
	p.Interrupted = false
	p.Halting = false
}

// requestWaits reports whether a request has yet to take over from the plan's own activity.
func (p Plan) requestWaits() bool {
	return p.Request.Activity != work.Idle && p.Request.Activity != work.RollingBack
}

// requestOverrides reports whether a waiting request goes ahead of the current step. A move and a rollback of single paths keep
// the rest of the sandbox, so they wait for the step to be undone first.
func (p Plan) requestOverrides() bool {
	keepsSandbox := len(p.Request.Rewind.Paths) > 0 || p.Request.Activity == work.Moving
	return p.requestWaits() && (!keepsSandbox || p.Activity == work.Idle)
}

// requestIsDue reports whether the request can proceed: it overrides the current step, and no process of the plan is left.
func (m *Machine) requestIsDue() bool {
	return m.Plan.requestOverrides() && m.Plan.Try.Abandoned == nil && !m.HoldsSlot()
}

// stopping reports whether the plan is to start no further run.
func (p Plan) stopping() bool { return p.Halting || p.requestWaits() }

// DropRequest implements work.RequestRules.
func (m *Machine) DropRequest(cause *fault.Error) {
	p := &m.Plan
	request, failure := p.Request, *cause
	switch {
	case request.Activity == work.Moving:
		failure.Message += "\nThe plan stays on " + p.Terminal + "."
		p.Paused = true
		m.leave(request.To)
	case request.IsRollback() && request.Was.State == Processing:
		failure.Message += "\nThe plan was stopped for it, as by Ctrl-C. " + ToGoOn(p.ID)
	case request.IsRollback():
		failure.Message += "\nThe sandbox was not touched."
	}
	applying := p.Phase == Apply && request.Activity != work.Deleting
	m.GiveUpRequest(&failure)

	if was := request.Was; was.State != Processing {
		p.Phase = was.Phase
		p.State = was.State
		p.Paused = was.Paused
		p.Interrupted = was.Interrupted
		p.Error = was.Error
	} else if p.Activity == work.Idle {
		m.advance()
	}
	// No client waits for the end of a move or of `run --apply`, so the plan itself has to show the failure.
	if request.Activity == work.Moving {
		p.Error = p.Request.Failure.Message
	} else if applying && request.ID == "" && request.Dir == "" {
		p.Error = p.Request.Failure.Message + "\n" + ToApply(p.ID)
	}
}

// HoldRequest implements work.RequestRules. A resume finishes the request. Fail tells people, as the plan's own error.
func (m *Machine) HoldRequest(cause *fault.Error) {
	m.Plan.Request.Failure = fault.New(fault.Failed, "%s\n%s", cause.Message, ToGoOn(m.Plan.ID))
}
