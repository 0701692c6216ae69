package plan

import (
	"cmp"
	"fmt"
	"strings"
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
		p.Undoable && !p.Try.Discard && (p.Activity == Verifying || m.step().Spec.Verify == "")
}

// Outcome is the result of the activity that Due named.
type Outcome struct {
	// Intent is the plan's Intent when the effect began.
	Intent  uint64
	Sandbox string
	Content checkpoint.Content
	// Error is why the terminal could not do it.
	Error string
}

// Finish takes in the result of an effect on the sandbox.
func (m *Machine) Finish(outcome Outcome) {
	p := &m.Plan
	if p.State != Processing || outcome.Intent != p.Intent {
		return
	}
	if m.onlySavingIsLeft() {
		m.collect()
	} else if m.Run != nil {
		return // The step was replaced while it was being saved.
	}
	if outcome.Error != "" {
		m.Fail(m.describeActivity() + " failed: " + outcome.Error)
		return
	}
	switch p.Activity {
	case Preparing:
		p.Sandbox, p.Baseline = outcome.Sandbox, outcome.Content.Tree
		if p.Undoable {
			p.LastGood = m.record(checkpoint.PreExecute, outcome.Content)
		}
		m.emit(event.PlanPrepared, "sandbox %s", p.Sandbox)
		m.advance(0)
	case Saving:
		p.LastGood = m.record(checkpoint.Step, outcome.Content)
		m.completeStep()
	case Reclaiming:
		p.Try.Leftover = nil
		m.undo()
	case SavingFailure:
		kept := m.record(checkpoint.Failure, outcome.Content)
		m.step().CheckpointID = kept.CheckpointID
		m.begin(Restoring)
	case Restoring:
		m.emit(event.StepUndone, "%s undone; what it left is in checkpoint %s", m.title(), m.checkpointID())
		m.afterUndo()
	case Idle, Working, Verifying:
	}
}

func (m *Machine) describeActivity() string {
	switch m.Plan.Activity {
	case Preparing:
		return "making the sandbox"
	case Restoring:
		return "undoing " + m.title()
	case Reclaiming:
		return "stopping the abandoned run " + m.Plan.Try.Leftover.ID()
	default:
		return "the checkpoint after " + m.title()
	}
}

func (m *Machine) checkpointID() string { return fmt.Sprintf("%s-c%d", m.Plan.ID, m.Plan.Checkpoints) }

func (m *Machine) record(kind checkpoint.Kind, content checkpoint.Content) Position {
	p := &m.Plan
	p.Checkpoints++
	record := checkpoint.Record{
		ID: m.checkpointID(), Owner: p.ID, Number: p.Checkpoints,
		Kind: kind, Phase: string(p.Phase), Step: -1, CreatedAt: m.Now, Content: content,
	}
	if kind != checkpoint.PreExecute {
		step := m.step()
		record.Step, record.StepName, record.DecisionID = step.Index, step.Spec.Name, step.DecisionID
	}
	if len(content.Skipped) > 0 {
		m.emit(event.Warning, "checkpoint %s skipped sockets, pipes or devices: %s", record.ID, strings.Join(content.Skipped, ", "))
	}
	m.Changes.Checkpoint = &record
	return Position{CheckpointID: record.ID, DecisionID: record.DecisionID, Tree: content.Tree}
}

// advance decides what follows a point of rest. A run that it queues waits for delay.
func (m *Machine) advance(delay time.Duration) {
	p := &m.Plan
	m.begin(Idle)
	switch {
	case p.NextStep() == p.TotalSteps:
		p.State, p.Paused, p.Halting, p.Interrupted = Complete, false, false, false
		m.emit(event.PlanCompleted, "%s complete; the result is in %s", count(p.TotalSteps, "step"), p.Sandbox)
	case p.Halting:
		m.Fail("interrupted at " + m.title())
	case p.Paused:
		p.State, m.step().State = Queued, Queued
		m.emit(event.PlanPaused, "paused before %s", m.title())
	default:
		m.work(delay)
	}
}

func (m *Machine) work(delay time.Duration) {
	step := m.step()
	command := run.Command{Kind: run.Shell, Input: step.Spec.Run}
	if step.Spec.Agent != "" {
		agent, err := m.Stored.Config().Agent(step.Spec.Agent)
		if err != nil {
			m.Fail(m.title() + " cannot start: " + err.Error())
			return
		}
		command = m.agentCommand(agent.Invocation())
	}
	step.State = Processing
	m.queue(Working, m.title(), command)
	m.Run.Agent = step.Spec.Agent
	if delay > 0 {
		m.Run.NotBefore = m.Now.Add(delay)
	}
}

func (m *Machine) queue(activity Activity, title string, command run.Command) {
	p, limits, spec := &m.Plan, m.Stored.Config().Runs, m.step().Spec
	command.Timeout = cmp.Or(spec.Timeout, limits.Timeout.Duration)
	command.Env = append(argEnv(m.settings().Args), "AGENTS_PLAN_ID="+p.ID, "AGENTS_STEP="+spec.Name)
	if command.Kind != run.Shell {
		command.Stall = limits.Stall.Duration
	}
	m.begin(activity)
	p.Runs++
	m.Changes.Command = &command
	m.Run = &run.Run{
		Owner: p.ID, Number: p.Runs, Title: title, Terminal: p.Terminal,
		Kind: command.Kind, Thread: command.Thread, Grace: limits.Grace.Duration,
		Phase: run.Queued, QueuedAt: m.Now, Suspended: p.Interrupted,
	}
}

// succeed goes on from a run that did what it was asked.
func (m *Machine) succeed() {
	p, step := &m.Plan, m.step()
	switch {
	case p.Activity == Working && step.Spec.Verify != "" && p.Halting:
		m.fail(run.Result{Class: run.Stopped, Detail: "stopped before its verify"})
	case p.Activity == Working && step.Spec.Verify != "":
		m.verify()
	case p.Undoable:
		m.begin(Saving)
	default:
		m.completeStep()
	}
}

func (m *Machine) verify() {
	m.queue(Verifying, m.title()+": verify", run.Command{Kind: run.Shell, Input: m.step().Spec.Verify})
}

func (m *Machine) completeStep() {
	p, step := &m.Plan, m.step()
	step.State, step.Failure, step.Detail = Complete, "", ""
	step.CheckpointID, step.EndedAt = p.LastGood.CheckpointID, m.Now
	done := fmt.Sprintf("%s done in %s", m.title(), Elapsed(step.EndedAt.Sub(step.StartedAt)))
	if len(step.Denied) > 0 {
		done += ", but with " + count(len(step.Denied), "denied action")
	}
	m.emit(event.StepCompleted, "%s", done)
	p.LastCompleted, p.Try = step.Index, Try{}
	m.advance(0)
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
