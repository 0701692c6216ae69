package plan

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Collectable reports whether Collect has anything to do. A plan that is not driven leaves its run's result until it is resumed.
// A cancelled plan will never be resumed, so it collects the result at once.
func (m *Machine) Collectable() bool {
	return m.Run != nil && m.Run.Phase == run.Ended && (m.Plan.Driven() || m.Plan.State == Cancelled) && !m.Plan.requestOverrides()
}

// Collect handles the result of the plan's run, once, if the run has ended.
func (m *Machine) Collect() {
	if !m.Collectable() {
		return
	}
	p, r := &m.Plan, m.retireRun()
	switch {
	case p.State == Cancelled:
		m.Begin(work.Idle)
	case p.Try.Discard:
		p.Try.Discard = false
		m.undo()
	case p.Try.OnlyVerify && r.Number == p.Try.Outdated:
		m.advance()
	case r.Result.Succeeded():
		m.succeed()
	case r.Agent != "" && keepsWork(r.Result.Class) && !p.stopping():
		m.cutOff(r)
	case r.Result.Class == run.ThreadLost && r.Thread != "" && !p.Try.Rebuilt:
		p.Try.Rebuilt = true
		m.noteFailure(r, false)
		m.Emit(event.StepFailed, "%s lost its thread and starts a new one: %s", m.title(), r.Result.Detail)
		m.undo()
	default:
		m.fail(r)
	}
}

// retireRun records the ended run's message and usage, and removes the run from the plan.
func (m *Machine) retireRun() run.Run {
	p, r, step := &m.Plan, *m.Run, m.step()
	if r.Kind.HasThreads() {
		var thread run.Thread
		thread, r.Result.Usage = p.Threads[r.Agent].Follow(r)
		m.setThread(r.Agent, thread)
		p.Usage, step.Usage = p.Usage.Plus(r.Result.Usage), step.Usage.Plus(r.Result.Usage)
	}
	p.Took += r.Result.Took
	m.Run, m.Changes.Command = nil, nil
	m.Changes.Finished = &r
	if r.StartedAt.IsZero() {
		return r
	}
	p.Try.Dirty = true
	p.Try.Left = ""
	if p.Try.Discard {
		return r
	}
	step.StartedAt, step.Container = cmp.Or(step.StartedAt, r.StartedAt), r.Container
	if p.Activity == work.Working || !r.Result.Succeeded() {
		step.Run = r.ID()
	}
	if p.Activity == work.Working {
		step.Message, step.Denied = r.Result.Message, r.Result.Denied
	}
	if len(r.Result.Denied) > 0 && !p.Proposing() {
		denied := r.Agent + " was denied: " + strings.Join(r.Result.Denied, "; ")
		step.Message = strings.TrimSpace(step.Message + "\n\n(" + denied + ")")
		m.Emit(event.Warning, "%s: %s. If it needs that, give it `allow`, or raise its `permissions`", m.title(), denied)
	}
	return r
}

func (m *Machine) setThread(agent string, thread run.Thread) {
	threads := map[string]run.Thread{}
	maps.Copy(threads, m.Plan.Threads)
	threads[agent] = thread
	m.Plan.Threads = threads
}

// verifyPrefix begins the Detail of a step whose check failed.
const verifyPrefix = "verify: "

// noteFailure records why a try failed, for a person and for the agent's next try. kept says that the try's work is kept.
func (m *Machine) noteFailure(r run.Run, kept bool) {
	step, result := m.step(), r.Result
	step.Failure = result.Class
	step.FailedVerify = m.Plan.Activity == Verifying
	step.Detail = result.Detail
	step.EndedAt = m.Now
	// Test runners report their failures on stdout.
	if (result.Class == run.Crash || result.Class == run.Timeout && step.FailedVerify) && result.Message != "" && (step.FailedVerify || step.Spec.Agent == "") {
		step.Detail += "\n" + result.Message
	}
	if step.FailedVerify {
		m.tellAgent(describeCheck(step.Spec.Verify, step.Detail, result), kept)
		step.Detail = verifyPrefix + step.Detail
	} else {
		m.tellAgent(fmt.Sprintf("The last try at this step failed (%s): %s", step.Failure, step.Detail), kept)
	}
	if step.FailedVerify && result.ExitCode != nil && !result.Silent {
		m.Plan.Try.FailedCheck = r.Dir()
	} else if step.FailedVerify {
		m.Plan.Try.FailedCheck = ""
	}
	if !step.FailedVerify && step.Spec.Agent != "" {
		step.Detail += lastWords(result)
	}
	step.Detail += m.denialAdvice(result) // Only a person can follow it.
}

// describeFailure says how the current step last failed.
func (m *Machine) describeFailure() string {
	step := m.step()
	if step.FailedVerify && step.Failure == run.Crash {
		return fmt.Sprintf("%s failed its verify: %s", m.title(), strings.TrimPrefix(step.Detail, verifyPrefix))
	}
	return fmt.Sprintf("%s failed (%s): %s", m.title(), step.Failure, step.Detail)
}

// lastWords returns lines to add to an agent's failure. The whole message is in the log.
func lastWords(result run.Result) string {
	const longest = 4 << 10
	words := result.LastWords()
	if words == "" {
		return ""
	}
	if len(words) > longest {
		words = strings.ToValidUTF8(words[:longest], "") + "…"
	}
	return "\nIts last message: " + words
}

// fail handles a try that counts against the step.
func (m *Machine) fail(r run.Run) {
	p, step, kept := &m.Plan, m.step(), m.keepsTry(r.Result)
	m.noteFailure(r, kept)
	what := m.describeFailure()
	switch {
	case r.Result.Class == run.Stopped:
		m.Emit(event.StepFailed, "%s stopped", m.title())
	case p.stopping(), m.spent() != "": // No retry would start.
		m.Emit(event.StepFailed, "%s", what)
	case p.Try.Failures < step.Spec.Retries && !p.Try.OnlyVerify:
		p.Try.Failures++
		m.Emit(event.StepFailed, "%s\nRetry %d/%d", what, p.Try.Failures, step.Spec.Retries)
	default:
		p.Try.GiveUp = what
		m.Emit(event.StepFailed, "%s failed", m.title())
	}
	if kept {
		m.Begin(SavingTry)
	} else {
		m.undo()
	}
}

// failWith is fail for a cause that is no run's result.
func (m *Machine) failWith(class run.Class, detail string) {
	m.fail(run.Run{Result: run.Result{Class: class, Detail: detail}})
}
