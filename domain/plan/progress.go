package plan

import (
	"cmp"
	"slices"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// savesStep reports whether the sandbox is saved after the current step. Even with `checkpoint: false`, the files' hashes are
// needed for `protect`. They are also needed after the last step, so that retention can tell a person's later edits from the
// plan's.
func (m *Machine) savesStep() bool {
	p, settings := m.Plan, m.settings()
	return p.Undoable || len(settings.Protect) > 0 || p.NextStep() == p.TotalSteps-1 && settings.Place == ""
}

// advance decides what the plan does next, once its last activity is over.
func (m *Machine) advance() {
	p := &m.Plan
	m.Begin(work.Idle)
	p.Undo = Undo{}
	if p.awaitsStart() && p.Approved {
		p.Phase = Execute
	}
	switch {
	case p.requestWaits():
	case p.awaitsStart():
		p.State = Complete
		p.Paused = false
		p.Halting = false
		p.Interrupted = false
	case p.Unchecked:
		m.Begin(Checking)
	case p.Try.Passed:
		m.pass()
	case len(p.Unsent) > 0 || p.Try.Return != nil:
		m.beginReturn()
	case !p.hasCurrentStep():
		m.complete()
	case p.Halting:
		m.Fail("interrupted at " + m.title())
	case p.Try.Question.Needs != "":
		m.waitForPerson()
	case p.Paused:
		p.State, m.step().State = Queued, Queued
		p.Try.NotBefore = time.Time{}
		m.Emit(event.PlanPaused, "paused before %s", m.title())
	case m.constrainIfSpent():
	default:
		m.beginStep()
	}
}

// beginStep begins whichever part of the current step is due.
func (m *Machine) beginStep() {
	p, step := &m.Plan, m.step()
	step.State = Processing
	switch {
	case p.Try.OnlyVerify:
		m.verify()
	case m.holdsLeftovers():
		m.undo()
	case m.stands():
		m.letStand()
	case m.mustDecide():
		m.decide()
	case step.Spec.Approve != "":
		m.askForApproval()
	case step.Spec.Review != "" && !m.diffed:
		m.Begin(Diffing)
	default:
		m.queueStep()
	}
}

// holdsLeftovers reports whether the sandbox has work that no run will go on from, such as what a script left for a check that was called off.
func (m *Machine) holdsLeftovers() bool {
	return m.Plan.Try.Dirty && m.Plan.Undoable && !m.step().Spec.works()
}

func (m *Machine) complete() {
	p := &m.Plan
	apply := p.ApplyWhenDone && !p.Paused
	p.State = Complete
	p.Paused = false
	p.Halting = false
	p.Interrupted = false
	p.ApplyWhenDone = false
	m.Emit(event.PlanCompleted, "%s complete; the result is in %s", Count(p.TotalSteps, "step"), p.Sandbox)
	if apply {
		if err := m.Apply("", ApplyOptions{}); err != nil { // The plan has moved away from its source.
			p.Error = err.Error()
		}
	}
}

func (m *Machine) queueStep() {
	step := m.step()
	command := m.script(step.Spec.Run)
	var price *run.Price
	if step.Spec.Agent != "" {
		agent, err := m.Stored.Config().Agent(step.Spec.Agent)
		if err != nil {
			m.Fail(m.title() + " cannot start: " + err.Error())
			return
		}
		if m.failIfUnmetered(agent.Kind) {
			return
		}
		if command, err = m.agentCommand(agent.Invocation()); err != nil {
			m.Fail(m.title() + " cannot start: " + err.Error())
			return
		}
		command.Allowance = m.allowance()
		if command.Thread != "" {
			command.Earlier = m.Plan.Threads[step.Spec.threadKey()].Totals
		}
		price = agent.PriceOf(command.Model)
	}
	command = command.Given(m.access(step.Spec))
	command.ConfinedCheck = step.Spec.Verify != "" && m.verifyAccess(step.Spec).Permissions.Confined()
	command.Reviews = step.Spec.Review != ""
	if m.Plan.Proposing() || command.Reviews {
		command.Permissions = m.permissionsToLook(command)
	}
	if !m.queue(work.Working, m.title(), command) {
		return
	}
	m.Run.Agent = step.Spec.Agent
	if command.Reviews {
		m.Run.Review = step.Spec.Name
	}
	m.Run.Price = price
	m.Run.NotBefore = m.Plan.Try.NotBefore
	m.Plan.Try.NotBefore = time.Time{}
}

// queue gives the plan a new run of command. It reports false if it had to fail the plan instead.
func (m *Machine) queue(activity work.Activity, title string, command run.Command) bool {
	p, limits, spec, settings := &m.Plan, m.Stored.Config().Runs, m.step().Spec, m.settings()
	resource, err := m.containerFor(settings, spec)
	if err != nil {
		m.Begin(work.Idle)
		m.Fail(title + " cannot start: " + err.Error())
		return false
	}
	command.Dir = cmp.Or(settings.Place, p.Workspace)
	command.Timeout = m.withinBudget(cmp.Or(spec.Timeout, limits.Timeout.Duration))
	command.Env = slices.Concat(command.Env, argEnv(settings.Args), []string{"AGENTS_PLAN_ID=" + p.ID, "AGENTS_STEP=" + spec.Name})
	if command.Kind != run.Shell {
		command.Stall = limits.Stall.Duration
	}
	m.Begin(activity)
	p.Runs++
	m.Changes.Command = &command
	m.Run = &run.Run{
		Owner: p.ID, Number: p.Runs, Title: title, Terminal: p.Terminal,
		Kind: command.Kind, Thread: command.Thread, Grace: limits.Grace.Duration,
		Verifies: activity == Verifying, Decides: activity == Deciding,
		Phase: run.Queued, QueuedAt: m.Now, Suspended: p.Interrupted, Container: run.Container{Resource: resource},
	}
	return true
}

// succeed handles a run that succeeded.
func (m *Machine) succeed() {
	p, step := &m.Plan, m.step()
	switch {
	case p.Proposing():
		m.propose()
	case p.Activity == work.Working && step.Spec.Agent != "" && run.LeadingTag(step.Message, tagQuestion, tagBlocked) != "":
		m.askForAnswer()
	case step.Spec.Review != "":
		m.judgeReview()
	case p.Activity == work.Working && step.Spec.Verify != "" && len(p.Unsent) > 0 && step.Spec.works() && !p.stopping():
		m.advance() // The check follows the follow-up.
	case p.Activity == work.Working && step.Spec.Verify != "" && p.stopping():
		m.failWith(run.Stopped, "stopped before its verify")
	case p.Activity == work.Working && step.Spec.Verify != "":
		m.verify()
	default:
		m.pass()
	}
}

// pass completes the current step, after its checkpoint if it gets one.
func (m *Machine) pass() {
	if m.savesStep() {
		m.Begin(work.Saving)
	} else {
		m.completeStep(work.Saved{})
	}
}

func (m *Machine) verify() {
	spec := m.step().Spec
	m.queue(Verifying, m.title()+": verify", m.script(spec.Verify).Given(m.verifyAccess(spec)))
}

// script returns the command that runs one of the current step's scripts.
func (m *Machine) script(text string) run.Command {
	settings := m.settings()
	return run.Command{Kind: run.Shell, Input: text, Shell: cmp.Or(m.step().Spec.Shell, settings.Shell), Strict: settings.Strict}
}

func (m *Machine) save() work.Save { return work.Save{Workspace: m.Workspace(), Guard: m.guard()} }

// completeStep is the one way in which a step completes. Its checkpoint, its result and the next
// step's run are committed together.
func (m *Machine) completeStep(saved work.Saved) {
	p, step := &m.Plan, m.step()
	step.EditID = m.editBefore(step.Index)
	if p.Try.OnlyVerify && p.LastGood.Edit { // What the step last said is about work that did not pass.
		step.Message = ""
	}
	p.LastGood = Position{Tree: saved.Content.Tree}
	if p.Undoable {
		p.LastGood = positionOf(m.Record(checkpoint.Step, saved.Content))
	}
	step.State = Complete
	step.Failure, step.FailedVerify = "", false
	step.CheckpointID, step.AfterRun = p.LastGood.CheckpointID, p.Runs
	step.Done = len(step.FollowUps)
	step.Earlier = Completion{}
	if !step.Skipped {
		step.Detail = ""
	}
	if !m.stands() {
		step.StartedAt, step.EndedAt = cmp.Or(step.StartedAt, m.Now), m.Now
	}
	m.Emit(event.StepCompleted, "%s %s", m.title(), m.describeCompletion())
	p.LastCompleted, p.Try = step.Index, Try{}
	if p.NextStep() >= p.Round.Until {
		p.Round = Round{}
	}
	if !m.constrainIfBreached(saved.Breaches) && !m.constrainIfSpent() {
		m.advance()
	}
}

func (m *Machine) describeCompletion() string {
	step := m.step()
	done := "done in " + Elapsed(step.EndedAt.Sub(step.StartedAt)).String()
	switch {
	case step.Skipped:
		return "skipped: " + step.Detail
	case m.stands():
		return "has run before, and is not repeated"
	case len(step.Denied) > 0:
		return done + ", but with " + Count(len(step.Denied), "denied action")
	}
	return done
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
