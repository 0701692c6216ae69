package plan

import (
	"cmp"
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// Due returns the activity that needs a request to the terminal now, or Idle. Runs
// are not among them: the dispatcher starts those.
func (m *Machine) Due() Activity {
	switch p := m.Plan; {
	case !p.Driven():
		return Idle
	case m.errandIsDue():
		return p.Errand.Activity
	case m.onlySavingIsLeft():
		return Saving
	case p.Activity == Working || p.Activity == Verifying:
		return Idle
	default:
		return p.Activity
	}
}

// onlySavingIsLeft reports whether the step's last run has succeeded. A checkpoint
// changes nothing, so it needs no commit before it, and one commit takes in both.
func (m *Machine) onlySavingIsLeft() bool {
	p := m.Plan
	return m.Run != nil && m.Run.Phase == run.Ended && m.Run.Result.Succeeded() && p.State == Processing &&
		m.savesStep() && !p.Try.Discard && !p.Proposing() && (p.Activity == Verifying || m.step().Spec.Verify == "")
}

// savesStep reports whether the sandbox is saved after the step in hand. With `checkpoint: false`, its hashes are
// still needed for `protect`, and after the last step for retention to tell a person's later edits from the plan's.
func (m *Machine) savesStep() bool {
	p, settings := m.Plan, m.settings()
	return p.Undoable || len(settings.Protect) > 0 || p.NextStep() == p.TotalSteps-1 && settings.Place == ""
}

// Finish takes in the result of an effect on the sandbox.
func (m *Machine) Finish(outcome checkpoint.Outcome) {
	p := &m.Plan
	switch {
	case p.State != Processing || outcome.Intent != p.Intent || outcome.Era != p.Era:
		return
	case m.errandIsDue():
		m.finishErrand(outcome)
		return
	case m.onlySavingIsLeft():
		m.collect()
	case m.Run != nil:
		return // The step was replaced while it was being saved.
	}
	if outcome.Error != nil {
		m.Fail(m.describeActivity() + " failed: " + outcome.Error.Message)
		return
	}
	if len(outcome.Kept) > 0 {
		m.emit(event.Warning, "these paths were left alone, because something changed them while the sandbox was being restored:%s", checkpoint.List(outcome.Kept))
	}
	switch p.Activity {
	case Preparing:
		p.Sandbox, p.Baseline, p.Commit = outcome.Sandbox, outcome.Content.Tree, outcome.Commit
		if p.Undoable {
			p.LastGood = m.record(checkpoint.PreExecute, outcome.Content)
		}
		if settings := m.settings(); outcome.Copied.SubmodulesKnown && settings.Source.Dir != "" {
			settings.Submodules, settings.SubmodulesKnown = outcome.Copied.Submodules, true
			m.Changes.Settings = &settings
		}
		m.emit(event.PlanPrepared, "sandbox %s", p.Sandbox)
		m.announce(outcome.Copied)
		m.advance(0)
	case Arriving:
		p.Sandbox = outcome.Sandbox
		m.emit(event.PlanPrepared, "sandbox %s", p.Sandbox)
		m.advance(0)
	case Saving:
		p.LastGood = Position{Tree: outcome.Content.Tree}
		if p.Undoable {
			p.LastGood = m.record(checkpoint.Step, outcome.Content)
		}
		m.completeStep(outcome.Breaches)
	case Checking:
		if p.Unchecked = false; !m.constrainIfBreached(outcome.Breaches) {
			m.advance(0)
		}
	case Reviewing:
		m.review(outcome)
	case Reclaiming:
		p.Try.Leftover = nil
		m.undo()
	case SavingFailure:
		kept := m.record(checkpoint.Failure, outcome.Content)
		m.step().CheckpointID = kept.CheckpointID
		p.Undo = Undo{
			Move:   checkpoint.Move{From: kept.Tree, To: p.LastGood.Tree, Littered: len(outcome.Content.Skipped) > 0},
			Notice: fmt.Sprintf("%s undone; what it left is in checkpoint %s", m.title(), kept.CheckpointID),
		}
		m.begin(Restoring)
	case Restoring:
		if p.Undo.Notice != "" {
			m.emit(event.StepUndone, "%s", p.Undo.Notice)
		}
		m.afterUndo()
	case RollingBack:
		m.rolledBack(outcome.Kept)
	default:
	}
}

func (m *Machine) describeActivity() string {
	switch m.Plan.Activity {
	case Preparing, Arriving:
		return "making the sandbox"
	case Restoring:
		return "undoing " + m.title()
	case Checking:
		return "looking at the protected paths"
	case RollingBack:
		return "the rollback was cut short: restoring the sandbox"
	case Reclaiming:
		return "stopping the abandoned run " + m.Plan.Try.Leftover.ID()
	default:
		return "the checkpoint after " + m.title()
	}
}

// advance decides what follows a point of rest. A run that it queues waits for delay.
func (m *Machine) advance(delay time.Duration) {
	p := &m.Plan
	m.begin(Idle)
	if p.Undo = (Undo{}); p.awaitsApproval() && p.Approved {
		p.Phase = Execute
	}
	switch {
	case p.errandWaits():
	case p.awaitsApproval():
		p.State, p.Paused, p.Halting, p.Interrupted = Complete, false, false, false
	case p.Unchecked:
		m.begin(Checking)
	case !p.hasStepInHand():
		m.complete()
	case p.Halting:
		m.Fail("interrupted at " + m.title())
	case p.Paused:
		p.State, m.step().State = Queued, Queued
		m.emit(event.PlanPaused, "paused before %s", m.title())
	case !m.constrainIfSpent():
		m.work(delay)
	}
}

func (m *Machine) complete() {
	p := &m.Plan
	apply := p.ApplyWhenDone && !p.Paused
	p.State, p.Paused, p.Halting, p.Interrupted = Complete, false, false, false
	p.ApplyWhenDone = false
	m.emit(event.PlanCompleted, "%s complete; the result is in %s", Count(p.TotalSteps, "step"), p.Sandbox)
	if apply {
		if err := m.Apply("", ApplyOptions{}); err != nil { // It has moved away from its source.
			p.Error = err.Error()
		}
	}
}

func (m *Machine) work(delay time.Duration) {
	step := m.step()
	command := m.script(step.Spec.Run)
	var price *run.Price
	if step.Spec.Agent != "" {
		agent, err := m.Stored.Config().Agent(step.Spec.Agent)
		if err != nil {
			m.Fail(m.title() + " cannot start: " + err.Error())
			return
		}
		command = m.agentCommand(agent.Invocation())
		price = agent.PriceOf(command.Model)
	}
	if !m.queue(Working, m.title(), command) {
		return
	}
	step.State, m.Run.Agent, m.Run.Price = Processing, step.Spec.Agent, price
	if delay > 0 {
		m.Run.NotBefore = m.Now.Add(delay)
	}
}

// queue reports false if it had to fail the plan instead.
func (m *Machine) queue(activity Activity, title string, command run.Command) bool {
	p, limits, spec, settings := &m.Plan, m.Stored.Config().Runs, m.step().Spec, m.settings()
	resource, err := m.containerFor(settings, spec)
	if err != nil {
		m.begin(Idle)
		m.Fail(title + " cannot start: " + err.Error())
		return false
	}
	command.Dir = cmp.Or(settings.Place, p.Workspace)
	command.Timeout = m.withinBudget(cmp.Or(spec.Timeout, limits.Timeout.Duration))
	command.Env = append(argEnv(settings.Args), "AGENTS_PLAN_ID="+p.ID, "AGENTS_STEP="+spec.Name)
	if command.Kind != run.Shell {
		command.Stall = limits.Stall.Duration
	}
	m.begin(activity)
	p.Runs++
	m.Changes.Command = &command
	m.Run = &run.Run{
		Owner: p.ID, Number: p.Runs, Title: title, Terminal: p.Terminal,
		Kind: command.Kind, Thread: command.Thread, Grace: limits.Grace.Duration,
		Phase: run.Queued, QueuedAt: m.Now, Suspended: p.Interrupted, Container: run.Container{Resource: resource},
	}
	return true
}

// succeed goes on from a run that did what it was asked.
func (m *Machine) succeed() {
	p, step := &m.Plan, m.step()
	switch {
	case p.Proposing():
		m.propose()
	case p.Activity == Working && step.Spec.Verify != "" && p.stopping():
		m.fail(run.Result{Class: run.Stopped, Detail: "stopped before its verify"})
	case p.Activity == Working && step.Spec.Verify != "":
		m.verify()
	case m.savesStep():
		m.begin(Saving)
	default:
		m.completeStep(nil)
	}
}

func (m *Machine) verify() {
	m.queue(Verifying, m.title()+": verify", m.script(m.step().Spec.Verify))
}

// script returns the command for a text of the step in hand.
func (m *Machine) script(text string) run.Command {
	settings := m.settings()
	return run.Command{Kind: run.Shell, Input: text, Shell: cmp.Or(m.step().Spec.Shell, settings.Shell), Strict: settings.Strict}
}

func (m *Machine) completeStep(breaches []checkpoint.Breach) {
	p, step := &m.Plan, m.step()
	step.State, step.Failure, step.Detail = Complete, "", ""
	step.CheckpointID, step.EndedAt = p.LastGood.CheckpointID, m.Now
	done := fmt.Sprintf("%s done in %s", m.title(), Elapsed(step.EndedAt.Sub(step.StartedAt)))
	if len(step.Denied) > 0 {
		done += ", but with " + Count(len(step.Denied), "denied action")
	}
	m.emit(event.StepCompleted, "%s", done)
	p.LastCompleted, p.Try = step.Index, Try{}
	if !m.constrainIfBreached(breaches) && !m.constrainIfSpent() {
		m.advance(0)
	}
}

// Elapsed rounds a duration to what a person cares about.
func Elapsed(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Second)
}
