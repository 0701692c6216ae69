package plan

import (
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/run"
)

// These limit how much a new thread is told about earlier steps.
const (
	summarySteps   = 50
	summaryMessage = 500
)

// howToAsk is told to each new thread that has work to do.
const howToAsk = "Nobody can answer before you end. If you need an answer to go on, end with a message that begins with [question]; " +
	"if something that only a person can fix is in the way, with [blocked]."

// agentCommand adds the prompt and the thread to an agent's invocation.
func (m *Machine) agentCommand(command run.Command) (run.Command, error) {
	p, spec := &m.Plan, m.step().Spec
	var parts []string
	if command.Kind.HasThreads() {
		thread := m.threadFor(command.Tier)
		command.Thread = thread.ID
		parts = m.introduction(thread)
	}
	command.FailedCheck = p.Try.FailedCheck
	if command.FailedCheck != "" {
		parts = append(parts, fmt.Sprintf("All that the last check printed is in $%s/stdout.log and $%[1]s/stderr.log.", run.CheckLogsVariable))
	}
	task, err := m.fill(spec.Prompt + spec.Review)
	if p.Proposing() {
		task = m.askForSteps()
	}
	parts = append(parts, m.lead(), task, m.reasonOfRound())
	parts = append(parts, m.followUps(command.Thread == "")...)
	command.Input = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	return command, err
}

// lead returns what comes just before a step's own words.
func (m *Machine) lead() string {
	switch p := m.Plan; {
	case m.step().Spec.Review != "":
		return reviewProtocol
	case p.Try.Note != "":
		return p.Try.Note
	case p.holdsTries():
		return "The working directory has unfinished work from an earlier try at this step. Go on from there. The step:"
	case p.NextStep() < p.Round.Until:
		return "This step has run before, and an earlier one has changed the files since. Do only what is still needed. The step:"
	}
	return ""
}

// reasonOfRound says why the plan was sent back, to each step before the one that did so.
func (m *Machine) reasonOfRound() string {
	if round := m.Plan.Round; m.Plan.NextStep() < round.By {
		return round.Reason
	}
	return ""
}

// followUps returns what people have said to the current step. A thread that goes on knows those that are done.
func (m *Machine) followUps(newThread bool) (parts []string) {
	step := m.step()
	for i, said := range step.FollowUps {
		switch {
		case i < step.Done && !newThread:
		case i < step.Done:
			parts = append(parts, "A person said this earlier, and it has been dealt with:\n"+shorten(said.Text))
		case said.Answers != "":
			parts = append(parts, "You asked:\n"+said.Answers+"\n\nA person answers:\n"+said.Text)
		default:
			parts = append(parts, "A person says:\n"+said.Text)
		}
	}
	if step.Spec.Review != "" {
		parts = append(parts, m.askedOfOthers()...)
	}
	return parts
}

// askedOfOthers tells a reviewer what the work was to be, so that it does not reject what a person has asked for.
func (m *Machine) askedOfOthers() (parts []string) {
	for i := m.Plan.LastCompleted; i >= max(0, m.Plan.NextStep()-summarySteps); i-- {
		step := m.stepAt(i)
		if !step.Spec.works() || step.Skipped {
			continue
		}
		task, _ := m.fill(step.Spec.Prompt) // It was filled when the step ran.
		asked := []string{fmt.Sprintf("The step %q was asked:\n%s", step.Spec.Name, shorten(task))}
		for _, said := range step.FollowUps {
			asked = append(asked, "Then a person told it:\n"+shorten(said.Text))
		}
		parts = append(asked, parts...)
	}
	return parts
}

// introduction returns the text that comes before a step's prompt. Our own words must come first, or Claude Code would run a
// prompt such as "/usage" as a command.
func (m *Machine) introduction(thread run.Thread) []string {
	p, spec, settings := m.Plan, m.step().Spec, m.settings()
	if p.Proposing() {
		return nil
	}
	parts := []string{fmt.Sprintf("This is step %d of %d, %q, of the plan %q.", p.NextStep()+1, p.TotalSteps, spec.Name, p.Name)}
	if thread.ID != "" {
		return append(parts, m.news(thread))
	}
	if settings.Goal != "" {
		parts = append(parts, "The goal of the whole plan:\n"+m.goal())
	}
	if len(settings.Protect) > 0 {
		parts = append(parts, "Do not change these paths: "+strings.Join(settings.Protect, ", "))
	}
	if spec.works() {
		parts = append(parts, howToAsk)
	}
	return append(parts, m.summary())
}

// summary lists the completed steps, for a thread that did not see them.
func (m *Machine) summary() string {
	heading := "These steps are complete, and their changes are in the working directory:"
	first := max(0, m.Plan.NextStep()-summarySteps)
	if first > 0 {
		heading += "\n- " + Count(first, "earlier step")
	}
	var steps []Step
	for i := first; i < m.Plan.NextStep(); i++ {
		steps = append(steps, m.stepAt(i))
	}
	return listSteps(heading, steps)
}

// news lists the steps that others have completed since a thread's last run.
func (m *Machine) news(thread run.Thread) string {
	own := m.step().Spec.threadKey()
	steps := slices.DeleteFunc(m.completedSince(thread.LastRun), func(step Step) bool { return step.Spec.threadKey() == own })
	return listSteps("Since your last message these steps have completed, and their changes are in the working directory:", steps)
}

// listSteps returns nothing if there are no steps.
func listSteps(heading string, steps []Step) string {
	if len(steps) == 0 {
		return ""
	}
	lines := []string{heading}
	for _, step := range steps {
		line := "- " + step.Spec.Name
		if step.Skipped {
			line += " (skipped)"
		} else if step.Spec.Run == "" && step.Message != "" { // What a script prints is given to a model only if a prompt asks for it.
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

// tellAgent sets the note that tells the agent, on its next try, what happened to the last try. kept says that the try's work is kept.
func (m *Machine) tellAgent(what string, kept bool) {
	p := &m.Plan
	switch {
	case !p.hasCurrentStep() || !m.step().Spec.works():
		p.Try.Note = ""
	case kept || !p.Undoable:
		p.Try.Note = what + "\n\nIts changes are still in the working directory. Go on from there. The step:"
	case p.holdsTries():
		p.Try.Note = what + "\n\nIts changes were undone. Those of earlier tries are still in the working directory. The step:"
	default:
		p.Try.Note = what + "\n\nIts changes were undone: the working directory is as it was before this step. The step:"
	}
}
