package plan

import (
	"fmt"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
)

// Start sets a created plan going, or the steps that its agent has proposed. With approve,
// steps that are yet to be proposed will not wait. Starting a plan that is under way changes
// nothing else.
func (m *Machine) Start(approve bool) error {
	p := &m.Plan
	switch {
	case p.State.final():
		return p.refusal("started")
	case p.Phase == Action && p.Seed == "" && m.settings().Source.Uploaded:
		return fault.Refusal(NotUploaded, "plan %s cannot start until its source is uploaded; on the machine that has that: agentsctl plan start %[1]s", p.ID)
	case p.Phase == Action:
		if p.Phase, p.State = Execute, Processing; p.Proposing() {
			p.Phase = Strategize
		}
		m.begin(Preparing)
		m.emit(event.PlanStarted, "plan %s (%s): %s on %s", p.Name, p.ID, p.extent(), p.Terminal)
	case p.awaitsApproval() && p.State == Complete:
		p.Phase, p.State = Execute, Processing
		m.emit(event.PlanStarted, "plan %s (%s): %s on %s", p.Name, p.ID, p.extent(), p.Terminal)
		m.advance(0)
	case !p.Driven() && p.State != Complete:
		return fault.New(fault.Refused, "plan %s was started before; to go on: agentsctl plan resume %[1]s", p.ID)
	}
	p.Approved = p.Approved || approve && p.Phase == Strategize
	return nil
}

// Pause lets the step in hand finish and starts no other.
func (m *Machine) Pause() error {
	p := &m.Plan
	if p.Phase == Action || p.State == Complete || p.State.final() {
		return p.refusal("paused")
	}
	if p.Phase == Apply || p.Errand.Activity == Deleting {
		return p.occupied("paused")
	}
	if !p.Paused && p.State == Processing {
		m.emit(event.PlanPausing, "asked to pause")
	}
	p.Paused = true
	if p.State == Processing && p.Activity == Working && !p.errandWaits() && m.dropQueuedRun() {
		m.advance(0)
	}
	return nil
}

// Halt is Ctrl-C: the step in hand is stopped and undone, with no retry.
func (m *Machine) Halt() {
	p := &m.Plan
	if p.State != Processing || p.Phase == Apply || p.Errand.Activity == Deleting {
		return
	}
	if p.Occupied() {
		p.Paused = true
		return
	}
	m.emit(event.PlanPausing, "asked to stop the step in hand")
	// Halting starts no run, so any controller may see it through.
	p.Halting, p.Paused, p.Interrupted = true, true, false
	switch {
	case p.Activity == Preparing:
		m.Fail("interrupted before the first step")
	case p.Activity == Working && m.dropQueuedRun():
		if p.Try.Dirty {
			m.tellAgent("The last try at this step was stopped.")
		}
		m.undo()
	default:
		m.withdrawRun()
	}
}

// Cancel ends a plan for good. Its run is stopped; its sandbox is left as it is.
func (m *Machine) Cancel() error {
	p := &m.Plan
	if p.State == Cancelled {
		return nil
	}
	if p.State.final() {
		return p.refusal("cancelled")
	}
	// A push or a move can hang on another machine. The other errands end by themselves.
	if p.Occupied() && p.Errand.Activity != Pushing && p.Errand.Activity != Moving {
		return p.occupied("cancelled")
	}
	if p.hasStepInHand() && m.step().State == Processing {
		m.step().State = Cancelled
	}
	p.State, p.Error, p.Paused, p.Interrupted, p.Halting = Cancelled, "", false, false, false
	switch p.Errand.Activity {
	case Pushing:
		p.Error = "It was cancelled during its push, so the branch " + p.Errand.Apply.Branch + " may exist."
	case Moving:
		m.leave(p.Errand.To)
	case Applying:
		p.Error = "Its source may hold a part of its changes: agentsctl checkpoint diff " + p.ID + " " + p.Delivered.CheckpointID
		m.giveUpApply()
	default:
	}
	if p.Errand.Activity != Idle {
		p.Errand.Activity, p.Errand.Failure = Idle, fault.New(fault.Refused, "plan %s was cancelled. %s", p.ID, p.Error)
	}
	m.withdrawRun()
	if left := p.Try.Leftover; left != nil {
		p.Error = fmt.Sprintf("If %s is still there, the abandoned run %s goes on until it ends or times out.", p.Terminal, left.Dir())
	}
	m.emit(event.PlanCancelled, "cancelled")
	m.Collect()
	return nil
}

// giveUpApply sees to the temporary files that it may have left in the source.
func (m *Machine) giveUpApply() {
	p := &m.Plan
	if p.Errand.Dir != "" {
		p.Error += "\nTo take that back, on the machine that has " + p.Errand.Dir + ": agentsctl plan cancel " + p.ID
		return
	}
	apply := travel.Apply{Workspace: p.WorkspaceName(), Dir: m.SourceHere(), Move: p.Delivered.Move, Intent: p.Intent}
	m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: p.Terminal, Apply: &apply})
}

// Interrupt notes that the plan's controller is stopping. A run that has started
// goes on; one that has not is held back.
func (m *Machine) Interrupt() { m.interrupt(event.PlanInterrupted, "was stopped") }

// Orphan is Interrupt after the fact, for a plan whose controller crashed.
func (m *Machine) Orphan() { m.interrupt(event.PlanOrphaned, "ended without warning") }

func (m *Machine) interrupt(kind event.Type, how string) {
	if p := &m.Plan; p.Occupied() {
		p.Paused = p.Paused || p.Doing() == rollingBack || p.Errand.Activity == Moving // Any controller sees an errand through, but no step may follow.
		return
	}
	if !m.Plan.Driven() || m.Plan.Halting {
		return
	}
	m.Plan.Interrupted = true
	m.suspendRun(true)
	m.emit(kind, "interrupted: its controller %s. A step that had started runs on.", how)
}

// TakeOver undoes Interrupt, for a controller that drives every plan.
func (m *Machine) TakeOver() {
	if m.Plan.State != Processing || !m.Plan.Interrupted {
		return
	}
	m.Plan.Interrupted = false
	m.suspendRun(false)
	m.emit(event.PlanResumed, "taken over by a server")
}

// Abandon takes a person's word that the plan's terminal is gone. With a mirror, the plan goes on there. If not, and
// the terminal returns after all, a resume first makes sure that the old run is over, so two never share the sandbox.
func (m *Machine) Abandon() {
	p := &m.Plan
	how, rescued := m.Rescue()
	if m.Run != nil && m.Run.HoldsSlot() {
		leftover := *m.Run
		*m.Run, m.Changes.Events = leftover.Abandon(m.Now)
		m.noteFailure(m.retireRun().Result)
		p.Try.Dirty, p.Try.Discard, p.Try.Leftover = true, false, &leftover
		m.begin(Reclaiming)
	}
	if rescued {
		m.rescue(how)
		return
	}
	m.Fail(fmt.Sprintf("terminal %s was abandoned, with this plan's sandbox on it. "+
		"Run the plan's file again with another --terminal, or resume if %[1]s comes back.", p.Terminal))
}

// dropQueuedRun lets go of the plan's run if it is still queued, and reports whether it was.
func (m *Machine) dropQueuedRun() bool {
	if m.Run == nil || m.Run.Phase != run.Queued {
		return false
	}
	m.withdrawRun()
	m.retireRun()
	return true
}

func (m *Machine) withdrawRun() {
	if m.Run != nil && m.Run.Phase != run.Ended {
		*m.Run = m.Run.Withdraw(m.Now)
	}
}

// obstacle names why a plan cannot be resumed; empty if it can.
func (p Plan) obstacle() string {
	switch {
	case p.State.final():
		return "terminal_" + string(p.State)
	case p.Phase == Action:
		return "action_phase"
	case p.State == Complete:
		return "complete"
	}
	return ""
}

func (p Plan) refusal(verb string) error {
	advice := "it is " + string(p.State) + "; run its file again for a new plan"
	if p.Phase == Action && !p.State.final() {
		advice = "it has not been started; to start it: agentsctl plan start " + p.ID
	}
	if p.State == Constrained && p.Undoable {
		advice = "only a rollback leaves that state; `agentsctl plan show " + p.ID + "` says why, and how"
	}
	return fault.Refusal(p.obstacle(), "plan %s cannot be %s (%s): %s", p.ID, verb, p.obstacle(), advice)
}
