package plan

import (
	"fmt"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Start starts a created plan, or the steps that its agent has proposed. With approve, steps that are yet to be proposed will not
// wait for approval. Starting a plan that is under way changes nothing else.
func (m *Machine) Start(approve bool) error {
	p := &m.Plan
	switch {
	case p.State.final():
		return p.refusal("started")
	case p.Phase == Action && p.Seed == "" && m.settings().Source.Uploaded:
		return fault.Refusal(NotUploaded, "plan %s cannot start until its source is uploaded; on the machine that has that: agentsctl plan start %[1]s", p.ID)
	case p.Phase == Action:
		p.Phase, p.State = Execute, Processing
		p.Error = ""
		if p.Proposing() {
			p.Phase = Strategize
		}
		m.Begin(work.Preparing)
		m.Emit(event.PlanStarted, "plan %s (%s): %s on %s", p.Name, p.ID, p.extent(), p.Terminal)
	case p.awaitsStart() && p.State == Complete:
		p.Phase = Execute
		m.unpause()
		m.lookForEdits()
		p.State = Processing
		m.Emit(event.PlanStarted, "plan %s (%s): %s on %s", p.Name, p.ID, p.extent(), p.Terminal)
		m.advance()
	case !p.Driven() && p.State != Complete:
		return fault.New(fault.Refused, "plan %s was started before; to go on: agentsctl plan resume %[1]s", p.ID)
	}
	p.Approved = p.Approved || approve && p.Phase == Strategize
	return nil
}

// Pause lets the current step finish, and starts no further step.
func (m *Machine) Pause() error {
	p := &m.Plan
	if p.Phase == Action || p.State == Complete || p.State.final() {
		return p.refusal("paused")
	}
	if p.Phase == Apply || p.Request.Activity == work.Deleting {
		return m.ErrOccupied("paused")
	}
	if !p.Paused && p.State == Processing {
		m.Emit(event.PlanPausing, "asked to pause")
	}
	m.noteIntervention(work.Paused)
	m.pause()
	return nil
}

func (m *Machine) pause() {
	p := &m.Plan
	p.Paused = true
	if p.State == Processing && p.beginsTry() && !p.requestWaits() && m.dropQueuedRun() {
		m.advance()
	}
}

func (m *Machine) unpause() {
	if m.Plan.Paused {
		m.noteIntervention(work.Resumed)
	}
	m.Plan.Paused = false
	m.Plan.ResumedAt = m.Now
}

// noteIntervention tells the plan's terminal what a person did, so that restoring an older backup does not undo it.
func (m *Machine) noteIntervention(kind work.InterventionKind) {
	p := m.Plan
	if p.Phase != Action && !m.Stored.Upgrading() { // The previous release would not know what to do with it.
		m.CleanUpLater(work.Cleanup{Terminal: p.Terminal, Intervention: &work.Intervention{Workspace: p.WorkspaceName(), At: m.Now, Kind: kind}})
	}
}

// Halt handles Ctrl-C: the current step is stopped and undone, with no retry.
func (m *Machine) Halt() {
	p := &m.Plan
	if p.State != Processing || p.Phase == Apply || p.Request.Activity == work.Deleting {
		return
	}
	m.noteIntervention(work.Paused)
	if p.Request.InProgress() {
		p.Paused = true
		return
	}
	m.Emit(event.PlanPausing, "asked to stop the current step")
	// Halting starts no run, so any controller may finish it.
	p.Halting = true
	p.Paused = true
	p.Interrupted = false
	switch {
	case p.Activity == work.Preparing:
		m.Fail("interrupted before the first step")
	case p.beginsTry() && m.dropQueuedRun():
		if p.Try.Dirty {
			m.tellAgent("The last try at this step was stopped.", false)
		}
		m.undo()
	default:
		m.WithdrawRun()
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
	// A push or a move can hang on another machine. The other requests end by themselves.
	if p.Request.InProgress() && p.Request.Activity != work.Pushing && p.Request.Activity != work.Moving {
		return m.ErrOccupied("cancelled")
	}
	m.noteIntervention(work.Cancelled)
	m.cancel()
	return nil
}

func (m *Machine) cancel() {
	p := &m.Plan
	if p.hasCurrentStep() && m.step().State == Processing {
		m.step().State = Cancelled
	}
	p.State = Cancelled
	p.Error = ""
	p.Paused = false
	p.Interrupted = false
	p.Halting = false
	switch p.Request.Activity {
	case work.Pushing:
		p.Error = "It was cancelled during its push, so the branch " + p.Request.Apply.Branch + " may exist."
	case work.Moving:
		m.leave(p.Request.To)
	case work.Applying:
		p.Error = "Its source may hold a part of its changes: agentsctl checkpoint diff " + p.ID + " " + p.Delivered.CheckpointID
		m.giveUpApply()
	default:
	}
	if p.Request.Activity != work.Idle {
		p.Request.Activity, p.Request.Failure = work.Idle, fault.New(fault.Refused, "plan %s was cancelled. %s", p.ID, p.Error)
	}
	m.WithdrawRun()
	if left := p.Try.Abandoned; left != nil {
		p.Error = fmt.Sprintf("If %s is still there, the abandoned run %s goes on until it ends or times out.", p.Terminal, left.Dir())
	}
	m.Emit(event.PlanCancelled, "cancelled")
	m.Collect()
}

// giveUpApply arranges to clean up after an unfinished apply, which may have left temporary files in the source.
func (m *Machine) giveUpApply() {
	p := &m.Plan
	if p.Request.Dir != "" {
		p.Error += "\nTo take that back, on the machine that has " + p.Request.Dir + ": agentsctl plan cancel " + p.ID
		return
	}
	apply := work.UnfinishedApply{Workspace: p.WorkspaceName(), Dir: m.SourceHere(), TreeChange: p.Delivered.TreeChange, Intent: p.Intent}
	m.CleanUpLater(work.Cleanup{Terminal: p.Terminal, Apply: &apply})
}

// Interrupt notes that the plan's controller is stopping. A run that has started
// goes on; one that has not is held back.
func (m *Machine) Interrupt() { m.interrupt(event.PlanInterrupted, "was stopped") }

// Orphan is Interrupt after the fact, for a plan whose controller crashed.
func (m *Machine) Orphan() { m.interrupt(event.PlanOrphaned, "ended without warning") }

func (m *Machine) interrupt(kind event.Type, how string) {
	if p := &m.Plan; p.Request.InProgress() {
		p.Paused = p.Paused || p.Request.IsRollback() || p.Request.Activity == work.Moving // Any controller finishes a request, but no step may follow it.
		return
	}
	if !m.Plan.Driven() || m.Plan.Halting {
		return
	}
	m.Plan.Interrupted = true
	m.suspendRun(true)
	m.Emit(kind, "interrupted: its controller %s. A step that had started runs on.", how)
}

// TakeOver undoes Interrupt, for a controller that drives every plan.
func (m *Machine) TakeOver() {
	if m.Plan.State != Processing || !m.Plan.Interrupted {
		return
	}
	m.Plan.Interrupted = false
	m.suspendRun(false)
	m.Emit(event.PlanResumed, "taken over by a server")
}

// beginsTry reports whether the plan's run is the first part of a try, so that nothing is lost if it never starts.
func (p Plan) beginsTry() bool { return p.Activity == work.Working || p.Activity == Deciding }

// dropQueuedRun removes the plan's run if it is still queued, and reports whether it did so.
func (m *Machine) dropQueuedRun() bool {
	if m.Run == nil || m.Run.Phase != run.Queued {
		return false
	}
	m.WithdrawRun()
	m.retireRun()
	return true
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
