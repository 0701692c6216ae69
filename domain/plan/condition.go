package plan

import (
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// mustDecide reports whether the current step's `if` has yet to be asked. It is not asked about work that has begun, or that a
// person has asked for, which a skip would let pass unchecked or drop.
func (m *Machine) mustDecide() bool {
	p, step := m.Plan, m.step()
	begun := p.Try.Admitted || p.Try.Dirty || p.holdsTries() || len(step.FollowUps) > step.Done
	return step.Spec.If != "" && !begun
}

// decide queues the step's `if`. It has no pipefail, since a condition so often ends in `| grep -q`.
func (m *Machine) decide() {
	spec := m.step().Spec
	command := m.script(spec.If).Given(m.verifyAccess(spec))
	command.NoPipefail = true
	m.queue(Deciding, m.title()+": if", command)
}

// decided handles the end of an `if`. A step is never skipped because its `if` could not run.
func (m *Machine) decided(result run.Result) {
	p, step := &m.Plan, m.step()
	switch {
	case result.Succeeded():
		p.Try.Admitted = true
	case saysNo(step.Spec, result):
		*step = *step.requeued()
		step.State, step.Skipped = Processing, true
		step.Detail = "its `if` ended with " + result.Detail
		p.Try.Passed = true
	case result.Class == run.Stopped:
	default:
		m.Begin(work.Idle)
		if !p.stopping() {
			m.Fail("the `if` of " + m.title() + " gave no answer, so the step is neither run nor skipped: " + result.Detail)
			return
		}
	}
	m.advance()
}

// saysNo reports whether an `if` has failed of its own accord. For a review or an approval only exit code 1 counts, since a
// mistake in the script must not let work through unjudged.
func saysNo(spec StepSpec, result run.Result) bool {
	const cannotRun, notFound, firstSignal = 126, 127, 129
	if result.Class != run.Crash || result.ExitCode == nil {
		return false
	}
	code := *result.ExitCode
	if spec.judges() {
		return code == 1
	}
	return code != cannotRun && code != notFound && code < firstSignal
}
