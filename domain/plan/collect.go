package plan

import (
	"cmp"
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
	case p.Try.OnlyVerify && r.Number == p.Try.RunBeforeVerify:
		m.advance()
	case r.Decides:
		m.decided(r.Result)
	case r.Result.Class == run.Stopped && len(p.Unsent) > 0 && !p.stopping():
		m.advance() // It was stopped for the follow-up, which goes on from its work.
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
		key := threadKey(r.Agent, r.Review)
		thread, r.Result.Usage = p.Threads[key].Follow(r)
		if !r.StartedAt.IsZero() {
			thread.LastRun = r.Number
		}
		m.setThread(key, thread)
		p.Usage, step.Usage = p.Usage.Plus(r.Result.Usage), step.Usage.Plus(r.Result.Usage)
	}
	p.Took += r.Result.Took
	m.Run, m.Changes.Command = nil, nil
	m.Changes.Finished = &r
	if r.StartedAt.IsZero() || r.Decides {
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
