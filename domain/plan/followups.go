package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// A follow-up is first committed to Plan.Unsent. Once the run that is in its way has ended, one commit moves it to its step, takes
// the plan back there, and records a checkpoint. So it is given exactly once, and a rollback can take it back.

// FollowUp is something that a person has said to a step's agent.
type FollowUp struct {
	Text string `json:"text"`
	// Answers is the agent's question, if it had asked one.
	Answers string    `json:"answers,omitempty"`
	By      string    `json:"by,omitempty"`
	At      time.Time `json:"at"`
	// AfterCheckpoint is the number of the plan's last checkpoint when it reached its step.
	AfterCheckpoint int `json:"after_checkpoint"`
}

// maxFollowUps limits the text of all of a step's follow-ups, which its record and its prompt hold.
const maxFollowUps = run.MaxPrompt / 2

// Say gives a message to the latest agent. If that is running, it is stopped and goes on from its work.
func (m *Machine) Say(reply Reply) error {
	p := &m.Plan
	if err := cmp.Or(m.checkReply(reply), m.checkCanHear(reply.Text)); err != nil {
		return err
	}
	said := FollowUp{Text: reply.Text, By: m.By, At: m.Now}
	if p.Try.Question.Needs == NeedsAnswer {
		said.Answers = shorten(p.Try.Question.Text)
	}
	m.Emit(event.PlanFollowedUp, "follow-up: %s", shorten(reply.Text))
	p.Unsent = append(slices.Clone(p.Unsent), said)
	p.renewRetries()
	m.setGoing()
	switch {
	case p.Activity == work.Idle:
		m.advance()
	case p.Activity == Returning:
		m.NewIntent() // Its save was asked for with another purpose.
	case m.Run != nil && m.givesWay():
		m.WithdrawRun()
	}
	return nil
}

func (m *Machine) checkCanHear(text string) error {
	p := m.Plan
	const verb = "given a follow-up"
	index, found := m.addressee()
	switch {
	case strings.TrimSpace(text) == "":
		return fault.New(fault.Invalid, `the message is empty; say what to do, as in: agentsctl plan say %s "also update the docs"`, p.ID)
	case p.State.final() || p.Phase == Action:
		return p.refusal(verb)
	case p.Request.Activity == work.Applying:
		return p.halfApplied(verb)
	case p.Request.Activity != work.Idle || p.Activity == work.RollingBack:
		return m.ErrOccupied(verb)
	case p.Phase == Strategize:
		return fault.Refusal("no_agent_step", "plan %s cannot be %s before its steps have started; to change those: agentsctl plan resume %[1]s --file FILE", p.ID, verb)
	case !found:
		return fault.Refusal("no_agent_step", "plan %s cannot be %s: none of its steps gives an agent work to do; to begin some: agentsctl do PROMPT", p.ID, verb)
	case m.Stored.Upgrading():
		return fault.Refusal("upgrading", "plan %s cannot be %s until every node of the cluster is upgraded; `agentsctl cluster status` shows each node's format", p.ID, verb)
	}
	size := len(text)
	for _, said := range slices.Concat(m.stepAt(index).FollowUps, p.Unsent) {
		size += len(said.Text) + len(said.Answers)
	}
	if size > maxFollowUps {
		return fault.New(fault.Refused, "the follow-ups to one step pass the limit of 512 KiB; apply plan %s, and go on in a new one", p.ID)
	}
	return m.checkBudget(verb)
}

// givesWay reports whether the plan's run is to be stopped for a follow-up. A script may have effects elsewhere, so one that has
// begun is left to finish, with its check.
func (m *Machine) givesWay() bool {
	return m.step().Spec.Agent != "" || m.Plan.Activity == Deciding || m.Plan.Activity == work.Working && m.Run.Phase == run.Queued
}

// addressee returns the step that gets a follow-up: one that has asked, else the latest whose agent has begun to work, else the
// next such step.
func (m *Machine) addressee() (index int, found bool) {
	p := m.Plan
	if p.Phase == Strategize {
		return 0, false
	}
	if p.hasCurrentStep() && (p.Try.Question.Needs == NeedsAnswer || m.stepAt(p.NextStep()).Spec.works() && m.hasBegun()) {
		return p.NextStep(), true
	}
	for i := p.LastCompleted; i >= 0; i-- {
		if step := m.stepAt(i); step.Spec.works() && !step.Skipped {
			return i, true
		}
	}
	for i := p.NextStep(); i < p.TotalSteps; i++ {
		if m.stepAt(i).Spec.works() {
			return i, true
		}
	}
	for i := p.LastCompleted; i >= 0; i-- { // Each was skipped.
		if m.stepAt(i).Spec.works() {
			return i, true
		}
	}
	return 0, false
}

// hasBegun reports whether the current step has run, or was returned to.
func (m *Machine) hasBegun() bool {
	p, step := m.Plan, m.stepAt(m.Plan.NextStep())
	return p.Try.Dirty || p.holdsTries() || !step.StartedAt.IsZero() || len(step.FollowUps) > step.Done
}

// deliver moves the follow-ups that are unsent to a step.
func (m *Machine) deliver(index int) {
	step := m.changeStep(index)
	for _, said := range m.Plan.Unsent {
		said.AfterCheckpoint = m.Plan.Checkpoints
		step.FollowUps = append(slices.Clip(step.FollowUps), said)
	}
	m.Plan.Unsent = nil
}

// passOnFollowUps gives what was said to a step to the corrected step that takes its place.
func (m *Machine) passOnFollowUps(old Step, fixed []StepSpec) {
	if len(old.FollowUps) == 0 {
		return
	}
	index := m.successorOf(old, fixed)
	if index < 0 {
		for _, said := range old.FollowUps[old.Done:] {
			m.Emit(event.Warning, "the file drops the step %s, and with it the follow-up: %s", old.Spec.Name, shorten(said.Text))
		}
		return
	}
	step := m.changeStep(index)
	step.FollowUps = slices.Concat(old.FollowUps[:old.Done], step.FollowUps, old.FollowUps[old.Done:])
	step.Done += old.Done
}

// followUp takes the plan to the step that gets the follow-ups. The scripts that have completed since then will not run again.
func (m *Machine) followUp(index int) {
	p := &m.Plan
	reached, round := p.NextStep(), p.Round
	var standing spans
	for i := index + 1; i < reached; i++ {
		if step := m.stepAt(i); step.Spec.Run != "" && !step.Skipped {
			standing = standing.with(span{i, i + 1})
		}
	}
	if index < reached {
		p.Round = Round{Until: max(round.Until, reached), Standing: standing.with(round.Standing.from(reached)...)}
		m.returnTo(index)
	} else {
		p.Try.Note = m.noteOnFollowUp()
		p.Try.Question, p.Try.Return = Question{}, nil
		p.Try.Dirty = false
		p.Try.NotBefore = time.Time{}
	}
	p.Try.SameThread = true
	m.deliver(index)
}

// noteOnFollowUp keeps what the current step's agent has yet to be told of its last try.
func (m *Machine) noteOnFollowUp() string {
	if m.Plan.Try.Dirty {
		return "Your last run on this step was stopped for the message below. Its changes are still in the working directory. The step:"
	}
	return m.Plan.Try.Note
}

// takeBackFollowUps follows a rollback. Only what had been said by the time of the checkpoint still holds.
func (m *Machine) takeBackFollowUps(to checkpoint.Record) {
	p := &m.Plan
	for _, said := range p.Unsent {
		m.Emit(event.Warning, "the rollback takes back a follow-up that no agent had yet been given: %s", shorten(said.Text))
	}
	p.Unsent = nil
	for i := p.NextStep(); i < p.TotalSteps; i++ {
		if was := m.stepAt(i); len(was.FollowUps) > 0 || was.Failure != "" { // A step that sent the plan back still shows why.
			step := was.requeued()
			step.FollowUps = slices.DeleteFunc(slices.Clone(was.FollowUps), func(said FollowUp) bool { return said.AfterCheckpoint >= to.Number })
			step.Done = min(was.Done, len(step.FollowUps))
			m.put(step)
		}
	}
	if then := m.Stored.Bookmark(to.ID); p.hasCurrentStep() && to.Kind != checkpoint.Step {
		m.step().FollowUps, m.step().Done = then.FollowUps, then.Done
	}
}
