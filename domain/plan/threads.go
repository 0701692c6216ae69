package plan

import (
	"maps"

	"agentsctl/domain/run"
)

// ThreadChoice says on which thread a step's agent makes each try.
type ThreadChoice string

// The values of ThreadChoice. A step that has neither continues.
const (
	ContinueThread ThreadChoice = "continue"
	NewThread      ThreadChoice = "new"
)

// threadKey is the key of Plan.Threads. Each review has a thread of its own, so that an agent does not judge its own work from memory.
func threadKey(agent, review string) string {
	if review == "" {
		return agent
	}
	return agent + "/" + review
}

func (s StepSpec) threadKey() string {
	if s.Review == "" {
		return threadKey(s.Agent, "")
	}
	return threadKey(s.Agent, s.Name)
}

// threadFor returns the thread of the current step's next run. It has no id if that is to be a new one.
func (m *Machine) threadFor(tier string) run.Thread {
	spec := m.step().Spec
	thread := m.Plan.Threads[spec.threadKey()]
	if thread.Tier != tier || spec.Thread == NewThread && !m.Plan.Try.SameThread {
		thread = run.Thread{Tier: tier}
		m.setThread(spec.threadKey(), thread)
	}
	return thread
}

func (m *Machine) setThread(key string, thread run.Thread) {
	threads := map[string]run.Thread{}
	maps.Copy(threads, m.Plan.Threads)
	threads[key] = thread
	m.Plan.Threads = threads
}
