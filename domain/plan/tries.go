package plan

import (
	"cmp"
	"fmt"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// A try that falls short is kept, so that the next one goes on from it. It is saved as the plan's last good checkpoint, and so a
// later undo takes back only the try that caused it. Position.Began tells such a checkpoint from one whose work has passed.

// OnFailure says what becomes of a try that falls short.
type OnFailure string

// The values of OnFailure. A step that has neither, as in a plan of an earlier release, is undone.
const (
	KeepWork OnFailure = "keep"
	UndoWork OnFailure = "undo"
)

// mostUnchanged is how many tries in a row may change no file. One such try can be right, as after a check that is flaky.
const mostUnchanged = 2

// keepsTry reports whether the work of a try that has just failed is kept. That of an agent which crashed, or was stopped, may be
// cut off in mid-edit.
func (m *Machine) keepsTry(result run.Result) bool {
	spec := m.step().Spec
	switch {
	case spec.OnFailure != KeepWork || !m.Plan.Undoable || m.Stored.Upgrading() || result.Class == run.Stopped:
		return false
	case m.Plan.Activity == Verifying, result.Class == run.Timeout, result.Class == run.Capped:
		return true
	}
	return spec.Agent == "" && result.Class == run.Crash
}

func (m *Machine) saveTry() work.Save {
	return work.Save{Workspace: m.Workspace(), Against: m.Plan.LastGood.Tree}
}

func (m *Machine) trySaved(saved work.Saved) {
	p, try := &m.Plan, &m.Plan.Try
	kept := m.recordTry(saved.Content)
	try.Unchanged++
	// A command is usually tried again because something else may have changed.
	if !saved.Unchanged || m.step().Spec.Agent == "" || try.Question.Needs != "" {
		try.Unchanged = 0
	}
	m.Emit(event.StepKept, "%s keeps its work, which is also in checkpoint %s", m.title(), kept.ID)
	if try.GiveUp == "" && try.Unchanged >= mostUnchanged && !p.stopping() {
		try.GiveUp = fmt.Sprintf("%s\nIts last %d tries changed no file, so it is not tried again.", m.describeFailure(), try.Unchanged)
	}
	m.endTry()
}

func (m *Machine) recordTry(content checkpoint.Content) checkpoint.Record {
	kept := m.Record(checkpoint.Try, content)
	m.Plan.LastGood = positionOf(kept)
	m.Plan.Try.Left = ""
	m.step().CheckpointID = kept.ID
	return kept
}

func (m *Machine) adviceOnKeptWork() string {
	advice := fmt.Sprintf("Its work so far is kept, in %s. To see it: agentsctl plan diff %s", m.Plan.Sandbox, m.Plan.ID)
	if m.step().Spec.works() {
		advice += "\nTo tell the agent more: agentsctl plan say " + m.Plan.ID + " TEXT"
	}
	if m.step().Spec.Verify != "" {
		advice += "\nIf you finish it by hand: agentsctl plan resume " + m.Plan.ID + " --verify"
	}
	return advice
}

// holdsTries reports whether the last good checkpoint has work of the current step, which has not passed.
func (p Plan) holdsTries() bool { return p.LastGood.Began != "" }

// began returns the Began of a checkpoint that is taken now.
func (p Plan) began(kind checkpoint.Kind) string {
	switch kind {
	case checkpoint.Try:
		return cmp.Or(p.LastGood.Began, p.LastGood.CheckpointID)
	case checkpoint.Step, checkpoint.PreApply:
		return ""
	default:
		return p.LastGood.Began
	}
}

// DescribeUnfinished names the steps that are not complete, and says if the sandbox holds work of the first.
func (m *Machine) DescribeUnfinished() []string {
	names := m.Unfinished()
	if p := m.Plan; len(names) > 0 && (p.holdsTries() || p.Try.Dirty) {
		names[0] += " (its work so far is included, and never passed)"
	}
	return names
}

func (m *Machine) toDropTries() string {
	return fmt.Sprintf("agentsctl plan rollback %s %s", m.Plan.ID, m.targetBefore(m.Plan.NextStep()))
}

// checkKeepsTriedStep refuses corrected steps that leave out the one whose tries are in the sandbox. That work would
// otherwise pass with whichever step came next.
func (m *Machine) checkKeepsTriedStep(fixed []StepSpec) error {
	p := m.Plan
	if !p.holdsTries() {
		return nil
	}
	tried := m.stepAt(p.NextStep()).Spec
	goesOn := func(step StepSpec) bool {
		// A step with no name of its own takes that of a step which was removed before it.
		movedUp := p.NextStep()+1 < p.TotalSteps && sameWork(step, m.stepAt(p.NextStep()+1).Spec)
		return sameWork(step, tried) || step.Name == tried.Name && (step.Agent == "") == (tried.Agent == "") && !movedUp
	}
	if slices.ContainsFunc(fixed[p.NextStep():], goesOn) {
		return nil
	}
	return fault.New(fault.Refused, "the file drops the step %s, whose unfinished work is in the sandbox; keep the step's name, or take that work back first: %s", tried.Name, m.toDropTries())
}

// checkOnlyVerify returns why the current step's check cannot be run by itself; nil if it can.
func (m *Machine) checkOnlyVerify() error {
	p := m.Plan
	refuse := func(why string) error {
		return fault.New(fault.Refused, "--verify runs only the check of the step that plan %s has come to, and %s", p.ID, why)
	}
	switch {
	case !p.hasCurrentStep() || p.Phase != Execute || p.Sandbox == "":
		return refuse("it is at no step; leave the flag out")
	case m.step().Spec.Verify == "":
		return refuse(m.title() + " has no `verify`; leave the flag out, or give it one with --file")
	case p.Driven():
		return refuse("it is running; first: agentsctl plan pause " + p.ID)
	case len(p.Unsent) > 0:
		return refuse("a follow-up has yet to reach its agent; leave the flag out")
	case p.Try.Abandoned != nil, p.Activity == Restoring, p.Request.Activity != work.Idle:
		return refuse("it has first to finish undoing something; copy any edits of yours out of the sandbox, and leave the flag out")
	}
	return nil
}

// keepForCheck has the sandbox checked as it is, although it was to be undone or saved, or a run was to go on with it.
func (m *Machine) keepForCheck() {
	p := &m.Plan
	for _, said := range m.step().FollowUps[m.step().Done:] {
		m.Emit(event.Warning, "no agent runs, so if the check passes, this follow-up counts as done: %s", shorten(said.Text))
	}
	p.Try.OnlyVerify = true
	p.Try.Passed = false
	p.Try.Question, p.Try.Return = Question{}, nil
	if m.dropQueuedRun() || p.Activity == SavingFailure || p.Activity == work.Saving || p.Activity == Returning {
		m.Begin(work.Idle)
	}
	if m.Run != nil {
		p.Try.RunBeforeVerify = m.Run.Number
	}
}
