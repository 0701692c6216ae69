package plan

import (
	"fmt"
	"strings"

	"agentsctl/domain/run"
)

// How much of the past a new thread is told.
const (
	summarySteps   = 50
	summaryMessage = 500
)

// agentCommand adds the prompt and the thread to an agent's invocation.
func (m *Machine) agentCommand(command run.Command) run.Command {
	p, spec := &m.Plan, m.step().Spec
	var parts []string
	if command.Kind.HasThreads() {
		thread := p.Threads[spec.Agent]
		if thread.Tier != command.Tier {
			thread = Thread{Tier: command.Tier}
			m.setThread(spec.Agent, thread)
		}
		command.Thread = thread.ID
		// Our own words come first, or Claude Code would run a prompt such as "/usage" as a command.
		parts = append(parts, fmt.Sprintf("This is step %d of %d, %q, of the plan %q.", p.NextStep()+1, p.TotalSteps, spec.Name, p.Name))
		if thread.ID == "" && p.LastCompleted >= 0 {
			parts = append(parts, m.summary())
		}
	}
	if p.Try.Note != "" {
		parts = append(parts, p.Try.Note)
	}
	command.Input = strings.Join(append(parts, fill(spec.Prompt, m.settings().Args)), "\n\n")
	return command
}

// summary lists the completed steps, for a thread that did not see them.
func (m *Machine) summary() string {
	lines := []string{"These steps are complete, and their changes are in the working directory:"}
	first := max(0, m.Plan.NextStep()-summarySteps)
	if first > 0 {
		lines = append(lines, "- "+count(first, "earlier step"))
	}
	for i := first; i < m.Plan.NextStep(); i++ {
		step := m.Changes.Steps[i]
		if step == nil {
			step = new(m.Stored.Step(i))
		}
		line := "- " + step.Spec.Name
		if step.Spec.Agent != "" && step.Message != "" {
			line += fmt.Sprintf(": %.*s", summaryMessage, strings.Join(strings.Fields(step.Message), " "))
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func cutOffNote(result run.Result) string {
	return fmt.Sprintf("Your last run on this step was cut off (%s). Its changes are still in the working directory. "+
		"Go on from there. The step:", result.Class)
}

// tellAgent leaves the next try a note on why the last one's work does not count.
func (m *Machine) tellAgent(what string) {
	p := &m.Plan
	switch {
	case p.NextStep() == p.TotalSteps || m.step().Spec.Agent == "":
		p.Try.Note = ""
	case p.Undoable:
		p.Try.Note = what + "\n\nIts changes were undone: the working directory is as it was before this step. The step:"
	default:
		p.Try.Note = what + "\n\nIts changes are still in the working directory. The step:"
	}
}
