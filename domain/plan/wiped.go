package plan

import (
	"fmt"

	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

// Wipe says how far a plan has come towards giving up a sandbox on an abandoned terminal.
type Wipe string

// The stages of a Wipe.
const (
	WipePossible Wipe = "possible"
	// WipeTold means that the sandbox was found missing, and that a person has been told what a resume will do.
	WipeTold Wipe = "told"
)

// findsSandboxGone looks at an outcome for news of a sandbox on an abandoned terminal, and reports whether it has handled the outcome.
func (m *Machine) findsSandboxGone(outcome work.Outcome) bool {
	p := &m.Plan
	switch {
	case p.Wipe == "" || outcome.Intent != p.Intent || m.CurrentActivity() == Reclaiming:
	case outcome.Error == nil:
		p.Wipe = ""
	case outcome.Error.Reason == work.NoSandbox && p.Request.Activity == work.Idle:
		m.loseSandbox()
		return true
	}
	return false
}

// loseSandbox takes a plan back to its start, since its terminal has come back without its sandbox and its checkpoints. Completed
// steps may have had effects elsewhere, and the disk may only be away. So those steps are forgotten only if a person asks once more.
func (m *Machine) loseSandbox() {
	p := &m.Plan
	gone := "its sandbox and its checkpoints are gone from " + p.Terminal
	switch {
	case p.hasMoved(): // Its source stayed on the terminal that it left.
		m.Fail(gone + ". Unless they come back, run its file again as a new plan.")
		return
	case p.requestWaits() || p.Halting:
		m.Fail(gone + ".")
		return
	case p.NextStep() > 0 && p.Wipe != WipeTold:
		p.Wipe = WipeTold
		m.Fail(fmt.Sprintf("%s. If they are only away, put them back first. If not, the %s that it had completed will run again.", gone, Count(p.NextStep(), "step")))
		return
	}
	m.forgetProgress()
	if m.settings().Source.Uploaded {
		m.Begin(work.Idle)
		p.Phase, p.State = Action, Queued
		p.Error = fmt.Sprintf("%s.\nTo upload its source again, and go on: agentsctl plan start %s", gone, p.ID)
		m.Emit(event.Warning, "%s", p.Error)
		return
	}
	m.Begin(work.Preparing)
	m.Emit(event.Warning, "%s, so it starts afresh", gone)
}

func (m *Machine) forgetProgress() {
	p := &m.Plan
	for i := range min(p.NextStep()+1, p.TotalSteps) {
		was := m.stepAt(i)
		m.settle(i, was.Spec)
		m.changeStep(i).FollowUps = was.FollowUps
	}
	// The new sandbox has a new name, so that the old one is not taken for it if that comes back after all.
	m.settleAt(m.newPlace(p.Terminal))
	p.Remade = true
	p.LastCompleted, p.LastGood = -1, Position{}
	p.Sandbox, p.Baseline = "", ""
	p.Seed, p.SeedTimes = "", ""
	p.Try, p.Undo = Try{}, Undo{}
	p.Round, p.Returns = Round{}, nil
	p.Unchecked = false
	p.Checkpoints = 0
	p.Era++
	m.Changes.Wiped = true
}
