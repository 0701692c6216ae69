package plan

import (
	"fmt"
	"strings"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Need is what a plan waits for from a person.
type Need string

// The values of Need. A plan that has neither waits for nobody.
const (
	NeedsAnswer   Need = "answer"
	NeedsApproval Need = "approval"
)

// Question is what a step asks of a person. While it waits, the plan is queued and has no run.
type Question struct {
	Needs   Need      `json:"needs"`
	Text    string    `json:"text"`
	AskedAt time.Time `json:"asked_at"`
}

// Needs returns what the plan waits for; empty if for nobody.
func (p Plan) Needs() Need {
	if p.State != Queued {
		return ""
	}
	return p.Try.Question.Needs
}

// Advice returns the commands that give a plan what it needs.
func (n Need) Advice(id string) string {
	if n == NeedsAnswer {
		return "To answer: agentsctl plan say " + id + " TEXT"
	}
	return fmt.Sprintf("To see the changes: agentsctl plan diff %s\nTo approve: agentsctl plan approve %[1]s\nTo reject: agentsctl plan reject %[1]s -m TEXT", id)
}

// askForAnswer handles an agent that has ended with a question. Its work and its thread are kept for the answer.
func (m *Machine) askForAnswer() {
	p, step := &m.Plan, m.step()
	if m.Stored.Upgrading() {
		p.Try.GiveUp = fmt.Sprintf("%s asks: %s\nNo answer can be given until every node of the cluster is upgraded. Its work so far is kept.", m.title(), shorten(step.Message))
		m.goOnWithTry()
		return
	}
	p.Try.Question = Question{NeedsAnswer, step.Message, m.Now}
	p.Try.SameThread = true
	p.Try.Note = ""
	step.Failure, step.FailedVerify = "", false
	step.Detail = ""
	if step.Spec.works() && p.Undoable {
		m.Begin(SavingTry)
	} else {
		m.undo()
	}
}

func (m *Machine) askForApproval() {
	text, err := m.fill(m.step().Spec.Approve)
	if err != nil {
		m.Fail(m.title() + " cannot start: " + err.Error())
		return
	}
	m.Plan.Try.Question = Question{NeedsApproval, text, m.Now}
	step := m.step()
	*step = *step.requeued()
	step.StartedAt = m.Now
	m.waitForPerson()
}

func (m *Machine) waitForPerson() {
	p, question := &m.Plan, m.Plan.Try.Question
	p.State, m.step().State = Queued, Queued
	p.Interrupted = false
	m.Emit(event.PlanWaiting, "%s asks: %s\n%s", m.title(), shorten(question.Text), question.Needs.Advice(p.ID))
}

// Reply is what a person says to a plan.
type Reply struct {
	Text string `json:"text"`
	// AskedAt, if it is set, is that of the question which the person has read. The reply is refused if the plan now asks another.
	AskedAt time.Time `json:"asked_at,omitzero"`
}

func (m *Machine) checkReply(reply Reply) error {
	p := m.Plan
	switch {
	case len(reply.Text) > MaxReply:
		return fault.New(fault.Invalid, "the message passes the limit of 64 KiB; put the long part in a file of the sandbox, and name that")
	case !reply.AskedAt.IsZero() && (p.Needs() == "" || !reply.AskedAt.Equal(p.Try.Question.AskedAt)):
		return fault.Refusal(Answered, "plan %s has gone on since you read its question, so nothing was changed; to see where it is: agentsctl plan show %[1]s", p.ID)
	}
	return nil
}

// Answered is the reason of the refusal of a Reply to a question that is no longer open.
const Answered = "answered"

// MaxReply limits the text of a Reply, as a step's message is limited.
const MaxReply = 64 << 10

// Approve passes the `approve` step at which the plan waits.
func (m *Machine) Approve(reply Reply) error {
	if err := m.takeVerdict("approved", reply); err != nil {
		return err
	}
	m.Plan.Try.Passed = true
	m.Emit(event.StepApproved, "%s", strings.TrimSuffix(m.title()+" approved: "+shorten(reply.Text), ": "))
	m.advance()
	return nil
}

// Reject fails the `approve` step at which the plan waits.
func (m *Machine) Reject(reply Reply) error {
	if strings.TrimSpace(reply.Text) == "" {
		return fault.New(fault.Invalid, "a rejection needs its reason, for the agent to act on; add -m TEXT")
	}
	if err := m.takeVerdict("rejected", reply); err != nil {
		return err
	}
	m.failWith(Rejected, shorten(reply.Text))
	return nil
}

func (m *Machine) takeVerdict(verb string, reply Reply) error {
	p := &m.Plan
	if err := m.checkReply(reply); err != nil {
		return err
	}
	switch {
	case p.Needs() == NeedsAnswer:
		return fault.Refusal("needs_answer", "plan %s cannot be %s: it waits for an answer.\n%s", p.ID, verb, NeedsAnswer.Advice(p.ID))
	case p.State == Complete && p.awaitsStart():
		return fault.Refusal("not_waiting", "plan %s cannot be %s: it is at no `approve` step; to run the proposed steps: agentsctl plan start %[1]s", p.ID, verb)
	case p.Needs() == "" || p.Activity != work.Idle:
		return fault.Refusal("not_waiting", "plan %s cannot be %s: it waits for no approval; to see where it is: agentsctl plan show %[1]s", p.ID, verb)
	}
	p.Try.Question = Question{}
	m.setGoing()
	step := m.step()
	step.State, step.Message = Processing, reply.Text
	return nil
}
