package plan

import (
	"fmt"
	"strings"

	"agentsctl/domain/event"
	"agentsctl/domain/run"
)

// Rejected is the failure of a step whose reviewer, or whose person, did not approve. No run ends with it.
const Rejected run.Class = "rejected"

// verifyPrefix begins the Detail of a step whose check failed.
const verifyPrefix = "verify: "

// noteFailure records why a try failed, for a person and for the agent's next try. kept says that the try's work is kept.
func (m *Machine) noteFailure(r run.Run, kept bool) {
	step := m.step()
	step.Failure = r.Result.Class
	step.FailedVerify = m.Plan.Activity == Verifying
	step.EndedAt = m.Now
	m.Plan.Try.SameThread = false
	if step.FailedVerify {
		m.noteFailedCheck(r, kept)
	} else {
		m.noteFailedRun(r.Result, kept)
	}
	step.Detail += m.denialAdvice(r.Result) // Only a person can follow it.
}

func (m *Machine) noteFailedCheck(r run.Run, kept bool) {
	step := m.step()
	step.Detail = verifyPrefix + withOutput(r.Result)
	m.tellAgent("The last try at this step did not pass its check.\n"+describeScript("The check was", step.Spec.Verify, r.Result), kept)
	m.Plan.Try.FailedCheck = logsOf(r)
}

func (m *Machine) noteFailedRun(result run.Result, kept bool) {
	step := m.step()
	step.Detail = result.Detail
	if step.Spec.Agent == "" && result.Class == run.Crash {
		step.Detail = withOutput(result)
	}
	m.tellAgent(fmt.Sprintf("The last try at this step failed (%s): %s", step.Failure, step.Detail), kept)
	if step.Spec.Agent != "" {
		step.Detail += lastWords(result)
	}
}

// withOutput returns how a script failed, with the end of its stdout. Test runners report their failures there.
func withOutput(result run.Result) string {
	if result.Message == "" || result.Class != run.Crash && result.Class != run.Timeout {
		return result.Detail
	}
	return result.Detail + "\n" + result.Message
}

// describeScript tells an agent how a script failed.
func describeScript(label, script string, result run.Result) string {
	text := label + ": " + script + "\n"
	if result.Opening != "" {
		text += "Its output began:\n" + result.Opening + "\nIt ended with "
	} else {
		text += "It failed with "
	}
	return text + withOutput(result)
}

// logsOf returns the directory of a run that has left logs; otherwise it is empty.
func logsOf(r run.Run) string {
	if r.Result.ExitCode == nil || r.Result.Silent {
		return ""
	}
	return r.Dir()
}

// describeFailure says how the current step last failed.
func (m *Machine) describeFailure() string {
	switch step := m.step(); {
	case step.Failure == Rejected:
		return fmt.Sprintf("%s did not approve: %s", m.title(), step.Detail)
	case step.FailedVerify && step.Failure == run.Crash:
		return fmt.Sprintf("%s failed its verify: %s", m.title(), strings.TrimPrefix(step.Detail, verifyPrefix))
	default:
		return fmt.Sprintf("%s failed (%s): %s", m.title(), step.Failure, step.Detail)
	}
}

// lastWords returns lines to add to an agent's failure.
func lastWords(result run.Result) string {
	if words := result.LastWords(); words != "" {
		return "\nIts last message: " + shorten(words)
	}
	return ""
}

// shorten cuts a message that is quoted in another. The whole of it is in its step, or in the log.
func shorten(message string) string {
	const longest = 4 << 10
	if len(message) <= longest {
		return message
	}
	return strings.ToValidUTF8(message[:longest], "") + "…"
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
	case m.mayReturn(r.Result.Class):
		p.Try.Return = m.returnAfter(r)
		m.Emit(event.StepFailed, "%s", what)
	case m.mayRetry(r.Result.Class):
		p.Try.Failures++
		m.Emit(event.StepFailed, "%s\nRetry %d/%d", what, p.Try.Failures, step.Spec.Retries)
	default:
		p.Try.GiveUp = what + m.describeReturns()
		m.Emit(event.StepFailed, "%s failed", m.title())
	}
	if kept {
		m.Begin(SavingTry)
	} else {
		m.undo()
	}
}

// mayRetry reports whether the step is tried again where it is. A reviewer is not asked again until it approves.
func (m *Machine) mayRetry(class run.Class) bool {
	spec, try := m.step().Spec, m.Plan.Try
	return spec.RetryFrom == "" && class != Rejected && try.Failures < spec.Retries && !try.OnlyVerify
}

// failWith is fail for a cause that is no run's result.
func (m *Machine) failWith(class run.Class, detail string) {
	m.fail(run.Run{Result: run.Result{Class: class, Detail: detail}})
}
