package plan

import (
	"slices"
	"time"

	"agentsctl/domain/run"
)

func (m *Machine) messagesByName() map[string]string {
	messages := map[string]string{}
	for i := range m.Plan.NextStep() {
		step := m.stepAt(i)
		messages[step.Spec.Name] = step.Message
	}
	return messages
}

// LastMessage returns the start of what the latest agent said of its work; empty if none has completed a step lately.
func (m *Machine) LastMessage() string {
	for i := m.Plan.LastCompleted; i >= max(0, m.Plan.NextStep()-summarySteps); i-- {
		if step := m.stepAt(i); step.Spec.works() && step.Message != "" {
			return shorten(step.Message)
		}
	}
	return ""
}

// completedSince returns the latest of the steps that completed after a run began, oldest first.
func (m *Machine) completedSince(number int) (steps []Step) {
	for i := m.Plan.LastCompleted; i >= 0 && len(steps) < summarySteps; i-- {
		step := m.stepAt(i)
		if step.AfterRun < max(number, 1) {
			break
		}
		steps = append(steps, step)
	}
	slices.Reverse(steps)
	return steps
}

// Sent says which of a plan's messages a terminal has, so that a launch costs the same at any step. The zero Sent is none.
type Sent struct {
	steps int
	// last tells the last of those steps from one that completed in its place, after a rollback or a return.
	last completion
	// returnedBy is the step that has sent the plan back, if any has.
	returnedBy string
}

type completion struct {
	afterRun int
	endedAt  time.Time
}

func (m *Machine) completionBefore(index int) completion {
	if index == 0 {
		return completion{}
	}
	step := m.stepAt(index - 1)
	return completion{step.AfterRun, step.EndedAt.UTC()}
}

// Messages returns what a terminal lacks for the plan's run, and what it then has. The run gets the message of each earlier step,
// and that of the step which has sent the plan back.
func (m *Machine) Messages(sent Sent) (run.Messages, Sent) {
	p := m.Plan
	now := Sent{steps: p.NextStep(), last: m.completionBefore(p.NextStep())}
	var returning []run.Message
	if by := p.Round.By; p.Round.Reason != "" && by > p.NextStep() && by < p.TotalSteps {
		step := m.stepAt(by)
		now.returnedBy = step.Spec.Name
		returning = []run.Message{{Step: step.Spec.Name, Text: step.Message}}
	}
	if sent.steps > now.steps || sent.last != m.completionBefore(sent.steps) || sent.returnedBy != now.returnedBy {
		sent = Sent{}
	}
	messages := run.Messages{All: sent.steps == 0, New: returning}
	for i := sent.steps; i < now.steps; i++ {
		step := m.stepAt(i)
		messages.New = append(messages.New, run.Message{Step: step.Spec.Name, Text: step.Message})
	}
	return messages, now
}
