package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// newProposal returns the step in which an agent proposes the steps for a goal. It is tried and undone like any other step. Its
// one retry lets the agent fix an answer that is not valid.
func newProposal(agent string) Step {
	return Step{Index: -1, State: Queued, Spec: StepSpec{Name: "propose steps", Agent: agent, Retries: 1}}
}

// Proposing reports whether the plan still waits for its agent's steps.
func (p Plan) Proposing() bool { return p.Proposal.Spec.Agent != "" }

const proposalPrompt = `Plan how to reach the goal below, in the working directory. Look at whatever you need, but change nothing: other runs will carry the plan out, one step after another.

Answer with the steps alone, as YAML in one fenced block:

` + "```yaml" + `
steps:
  - name: a-short-unique-name
    prompt: What an agent like you is to do. It will know the goal, but not what you have seen.
    verify: a shell command that succeeds only if the step was done (optional)
  - name: another-name
    run: a shell command, for a step that needs no agent
` + "```" + `

Use as few steps as will do, each one a piece of work that can be checked and undone by itself.`

func (m *Machine) askForSteps() string {
	settings := m.settings()
	prompt := proposalPrompt
	if len(settings.Protect) > 0 {
		prompt += " No step may change these paths: " + strings.Join(settings.Protect, ", ")
	}
	return prompt + "\n\nThe goal:\n\n" + m.goal()
}

// fenced matches a fenced code block in Markdown. A fence inside a step's prompt is indented, and so does not end the block.
var fenced = regexp.MustCompile("(?ms)^```+[a-zA-Z]*[ \t\r]*\n(.*?)^```+[ \t\r]*$")

// readProposal parses and validates an agent's steps like those of a plan file. The answer can set nothing but steps.
func (m *Machine) readProposal(message string) ([]StepSpec, error) {
	text := message
	for _, block := range fenced.FindAllStringSubmatch(message, -1) {
		if text == message || strings.Contains(block[1], "steps") {
			text = block[1]
		}
	}
	p := &parser{proposed: true, world: World{Config: new(m.Stored.Config())}, Spec: Spec{Agent: m.Plan.Proposal.Spec.Agent, Settings: m.settings()}}
	err := document.Read(document.File{Name: "the answer", Data: []byte(text)}, func(top document.Value) {
		switch {
		case top.IsList():
			p.readSteps(top)
		case !top.IsScalar():
			top.Read(document.Fields{"steps": p.readSteps, "name": func(document.Value) {}})
		}
		if top.Valid() && len(p.Steps) == 0 {
			top.Failf("there are no steps in it")
		}
	})
	return p.Steps, err
}

// propose handles a successful run of the agent that was asked for steps.
func (m *Machine) propose() {
	if _, err := m.readProposal(m.step().Message); err != nil {
		m.failWith(run.Crash, "the proposed steps are not valid:\n"+err.Error())
		return
	}
	m.Begin(Reviewing)
}

// acceptProposal undoes anything that the agent changed in the sandbox, and stores the steps that it proposed.
func (m *Machine) acceptProposal(saved work.Saved) {
	p := &m.Plan
	steps, err := m.readProposal(m.step().Message)
	changed := len(saved.Breaches) > 0
	switch {
	case err != nil: // The config has changed since.
		m.failWith(run.Crash, "the proposed steps are not valid:\n"+err.Error())
		return
	case changed && !p.Undoable:
		m.constrain("the agent changed the sandbox while it was only to propose steps", "")
		return
	}
	p.Undo = (Undo{})
	if p.Undoable && saved.Content.Tree != p.LastGood.Tree {
		p.Undo.TreeChange = checkpoint.TreeChange{From: saved.Content.Tree, To: p.LastGood.Tree}
	}
	if changed {
		p.Undo.Notice = "the agent changed the sandbox while it was only to propose steps; that is undone, and kept in checkpoint " +
			m.Record(checkpoint.Failure, saved.Content).ID
	}
	m.confineProposed(steps)
	m.noteSecretsOf(steps)
	p.Proposal, p.Try, p.Threads, p.TotalSteps = Step{}, Try{}, nil, len(steps)
	for i, step := range steps {
		m.settle(i, step)
	}
	m.Emit(event.PlanProposed, "%s proposed:\n%s", Count(len(steps), "step"), describeSteps(steps))
	if p.Undo.TreeChange.From != "" {
		m.Begin(Restoring)
	} else {
		m.advance()
	}
}

// describeSteps prints each step in full, since a person has to judge what it would run.
func describeSteps(steps []StepSpec) string {
	var lines []string
	for i, step := range steps {
		lines = append(lines, step.Describe(i))
	}
	return strings.Join(lines, "\n")
}

// Describe prints a step in full, for a person to check.
func (s StepSpec) Describe(index int) string {
	text := fmt.Sprintf("%3d. %s", index+1, s.Name)
	for _, part := range [][2]string{
		{"if", s.If}, {cmp.Or(s.Agent, "run"), s.Run + s.Prompt}, {"review by " + s.Agent, s.Review}, {"approve", s.Approve},
		{"verify", s.Verify}, {"shell", s.Shell}, {"retry_from", s.RetryFrom},
	} {
		if part[1] != "" {
			text += fmt.Sprintf("\n     %s: %s", part[0], strings.ReplaceAll(strings.TrimSpace(part[1]), "\n", "\n       "))
		}
	}
	return text
}

// awaitsStart reports whether the steps are proposed, and no person has yet started them.
func (p Plan) awaitsStart() bool { return p.Phase == Strategize && !p.Proposing() }
