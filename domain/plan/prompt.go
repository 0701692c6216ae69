package plan

import (
	"fmt"
	"strings"

	"agentsctl/domain/run"
)

// These limit how much a new thread is told about earlier steps.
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
			thread = run.Thread{Tier: command.Tier}
			m.setThread(spec.Agent, thread)
		}
		command.Thread = thread.ID
		parts = m.introduction(thread.ID == "")
	}
	command.FailedCheck = p.Try.FailedCheck
	if command.FailedCheck != "" {
		parts = append(parts, fmt.Sprintf("All that this step's last check printed is in $%s/stdout.log and $%[1]s/stderr.log.", run.CheckLogsVariable))
	}
	if p.Try.Note != "" {
		parts = append(parts, p.Try.Note)
	} else if p.holdsTries() {
		parts = append(parts, "The working directory has unfinished work from an earlier try at this step. Go on from there. The step:")
	}
	prompt := fill(spec.Prompt, m.settings().Args)
	if p.Proposing() {
		prompt = m.askForSteps()
	}
	command.Input = strings.Join(append(parts, prompt), "\n\n")
	return command
}

// introduction returns the text that comes before a step's prompt. Our own words must come first, or Claude Code would run a
// prompt such as "/usage" as a command.
func (m *Machine) introduction(newThread bool) []string {
	p, settings := m.Plan, m.settings()
	if p.Proposing() {
		return nil
	}
	parts := []string{fmt.Sprintf("This is step %d of %d, %q, of the plan %q.", p.NextStep()+1, p.TotalSteps, m.step().Spec.Name, p.Name)}
	if newThread && settings.Goal != "" {
		parts = append(parts, "The goal of the whole plan:\n"+fill(settings.Goal, settings.Args))
	}
	if newThread && len(settings.Protect) > 0 {
		parts = append(parts, "Do not change these paths: "+strings.Join(settings.Protect, ", "))
	}
	if newThread && p.LastCompleted >= 0 {
		parts = append(parts, m.summary())
	}
	return parts
}

// summary lists the completed steps, for a thread that did not see them.
func (m *Machine) summary() string {
	lines := []string{"These steps are complete, and their changes are in the working directory:"}
	first := max(0, m.Plan.NextStep()-summarySteps)
	if first > 0 {
		lines = append(lines, "- "+Count(first, "earlier step"))
	}
	for i := first; i < m.Plan.NextStep(); i++ {
		step := m.stepAt(i)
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

// describeCheck tells an agent how its work failed a check. end has the end of the check's output.
func describeCheck(script, end string, result run.Result) string {
	text := fmt.Sprintf("The last try at this step did not pass its check.\nThe check was: %s\n", script)
	if result.Opening != "" {
		text += "Its output began:\n" + result.Opening + "\nIt ended with "
	} else {
		text += "It failed with "
	}
	return text + end
}

// tellAgent sets the note that tells the agent, on its next try, what happened to the last try. kept says that the try's work is kept.
func (m *Machine) tellAgent(what string, kept bool) {
	p := &m.Plan
	switch {
	case !p.hasCurrentStep() || m.step().Spec.Agent == "":
		p.Try.Note = ""
	case kept || !p.Undoable:
		p.Try.Note = what + "\n\nIts changes are still in the working directory. Go on from there. The step:"
	case p.holdsTries():
		p.Try.Note = what + "\n\nIts changes were undone. Those of earlier tries are still in the working directory. The step:"
	default:
		p.Try.Note = what + "\n\nIts changes were undone: the working directory is as it was before this step. The step:"
	}
}
