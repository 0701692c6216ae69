package plan

import (
	"fmt"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// keepsWork reports whether the agent's work so far is kept after a failure of this class, because the work was not the cause.
func keepsWork(class run.Class) bool {
	return class.IsCutOff() || class == run.UsageLimit || class == run.Auth
}

// cutOff handles an agent that was stopped by something other than its work, such as an outage. The work is kept for the next try.
func (m *Machine) cutOff(r run.Run) {
	p, step, result := &m.Plan, m.step(), r.Result
	step.Failure, step.Detail = result.Class, result.Detail
	step.FailedVerify = false
	p.Try.Note = cutOffNote(result)
	p.Try.SameThread = true
	what := fmt.Sprintf("%s was cut off (%s): %s", m.title(), result.Class, result.Detail)
	delays := m.Stored.Config().Runs.RetryAfter
	switch {
	case result.Class == run.UsageLimit:
		// The dispatcher delays the next run until its hold on the agent lifts.
		m.Emit(event.StepCutOff, "%s\nIt goes on when the limit resets", what)
	case result.Class == run.Auth:
		p.Try.GiveUp = fmt.Sprintf("%s\nIts work so far is kept. Fix the login of %s on %s.", what, r.Agent, r.Terminal)
	case p.Try.CutOffs < len(delays):
		delay := delays[p.Try.CutOffs].Duration
		p.Try.CutOffs++
		m.Emit(event.StepCutOff, "%s\nRetry %d/%d in %s, keeping its work", what, p.Try.CutOffs, len(delays), delay)
		p.Try.NotBefore = m.Now.Add(delay)
	default:
		p.Try.GiveUp = what + "\nNo retry is left. Its work so far is kept."
	}
	if p.Undoable && !m.Stored.Upgrading() {
		m.Begin(SavingCutOff)
	} else {
		m.goOnWithTry()
	}
}

func (m *Machine) saveCutOff() work.Save { return work.Save{Workspace: m.Workspace()} }

func (m *Machine) cutOffSaved(saved work.Saved) {
	m.Plan.Try.Left = saved.Content.Tree
	m.goOnWithTry()
}

// cutOffNotSaved fails nothing, since the step's next try may remove what could not be saved.
func (m *Machine) cutOffNotSaved(cause *fault.Error) {
	m.Emit(event.Warning, "what %s left could not be saved, so until it runs again an edit of the sandbox counts as its work: %s", m.title(), cause.Message)
	m.goOnWithTry()
}

// goOnWithTry decides what follows a save of a sandbox that may hold the kept work of the current step.
func (m *Machine) goOnWithTry() {
	p := &m.Plan
	reason := p.Try.GiveUp
	p.Try.GiveUp = ""
	switch {
	case reason != "" && len(p.Unsent) == 0:
		m.Begin(work.Idle)
		m.Fail(reason)
	case p.Halting && p.Try.Dirty:
		m.tellAgent("The last try at this step was stopped.", false)
		m.undo()
	default:
		m.advance()
	}
}
