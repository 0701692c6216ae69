package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// A failure with `retry_from`, and a follow-up, both return the plan to an earlier step with the files as they are. That is recorded
// as one more try at the step. The steps since then are retired, as in a rollback, so each of their checkpoints can still be reached.

// DefaultReturns is the `retries` of a step that has `retry_from`, unless it says otherwise.
const DefaultReturns = 3

// Return is a step's decision to send the plan back.
type Return struct {
	To int `json:"to"`
	// Reason is what agents are told. Logs is the run directory of the script that failed, if one did.
	Reason string `json:"reason"`
	Logs   string `json:"logs,omitempty"`
}

// Round describes a plan's way through steps that it had passed before.
type Round struct {
	// Until is the index of the first step that the plan had not reached.
	Until int `json:"until"`
	// Standing has the scripts that completed before a follow-up, and so do not run again.
	Standing spans `json:"standing,omitempty"`
	// By is the index of the step that sent the plan back, and Reason why. Reason is empty for a follow-up.
	By     int    `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Tree is the sandbox at that time. Unchanged counts the rounds in a row before it that changed no file.
	Tree      string `json:"tree,omitempty"`
	Unchanged int    `json:"unchanged,omitempty"`
}

// Completion is what a script that is not repeated keeps of its run.
type Completion struct {
	Message   string    `json:"message,omitempty"`
	Run       string    `json:"run,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// mayReturn reports whether a failure of the current step sends the plan back. No earlier step could mend how a terminal is set up.
func (m *Machine) mayReturn(class run.Class) bool {
	step := m.step()
	allowed := step.Spec.RetryFrom != "" && class != run.Env && m.Plan.Returns[step.Index] < step.Spec.Retries && !m.Plan.Try.OnlyVerify
	return allowed && m.returnsTo() >= 0
}

// returnsTo returns the index of the current step's `retry_from`. It is -1 if that step was lost in a restore.
func (m *Machine) returnsTo() int {
	step := m.step()
	return slices.Index(m.stepNames(0, step.Index), step.Spec.RetryFrom)
}

// describeReturns returns a line to add to the failure of a step that has sent the plan back as often as it may.
func (m *Machine) describeReturns() string {
	step := m.step()
	if count := m.Plan.Returns[step.Index]; count > 0 && count >= step.Spec.Retries {
		return fmt.Sprintf("\nIt has sent the plan back to %s %s, which is its `retries`.", step.Spec.RetryFrom, Count(count, "time"))
	}
	return ""
}

// returnAfter returns the Return for a run of the current step that has failed.
func (m *Machine) returnAfter(r run.Run) *Return {
	step := m.step()
	back := &Return{To: m.returnsTo()}
	switch {
	case step.FailedVerify:
		back.Reason, back.Logs = describeScript("Its check was", step.Spec.Verify, r.Result), logsOf(r)
	case step.Spec.Run != "":
		back.Reason, back.Logs = describeScript("It ran", step.Spec.Run, r.Result), logsOf(r)
	case step.Spec.Approve != "":
		back.Reason = "A person rejected the work:\n" + step.Message
	case step.Failure == Rejected:
		back.Reason = "Its reviewer did not approve the work:\n" + step.Message
	default:
		back.Reason = fmt.Sprintf("It failed (%s): %s", step.Failure, step.Detail)
	}
	back.Reason = fmt.Sprintf("The later step %q has sent the plan back. %s", step.Spec.Name, back.Reason)
	return back
}

// beginReturn acts on a follow-up, or on a Return. A follow-up comes first, and the step that failed runs again after it.
func (m *Machine) beginReturn() {
	p := &m.Plan
	index, found := m.addressee()
	switch followsUp := len(p.Unsent) > 0; {
	case p.hasCurrentStep() && m.holdsLeftovers():
		m.undo()
	case followsUp && !found:
		m.Emit(event.Warning, "no agent's step is left for the follow-up: %s", shorten(p.Unsent[0].Text))
		p.Unsent = nil
		m.advance()
	case followsUp && index >= p.NextStep() && (index > p.NextStep() || !m.hasBegun() || !m.step().Spec.works()):
		if index == p.NextStep() {
			p.Try.Question = Question{}
		}
		m.deliver(index) // There is no work to keep, and nowhere to go back to.
		m.advance()
	case p.Undoable:
		m.Begin(Returning)
	default:
		m.goBack(work.Saved{})
	}
}

func (m *Machine) saveToReturn() work.Save {
	p := m.Plan
	save := work.Save{Workspace: m.Workspace()}
	if !p.hasCurrentStep() { // A person may have edited the result.
		save.Since, save.Onto = p.LastGood.Tree, p.LastGood.Tree
	}
	if len(p.Unsent) == 0 && p.Round.Reason != "" && p.Round.By == p.NextStep() {
		save.Against = p.Round.Tree
	}
	return save
}

// goBack handles the save of the activity Returning.
func (m *Machine) goBack(saved work.Saved) {
	p := &m.Plan
	p.noteByHand(saved.Edit.Paths)
	index, found := m.addressee()
	switch {
	case len(p.Unsent) > 0 && found && index <= p.NextStep():
		m.followUp(index)
	case len(p.Unsent) > 0 || p.Try.Return == nil: // The steps have been replaced meanwhile, or an agent has yet to begin.
		m.advance()
		return
	case !m.sendBack(saved):
		return
	}
	if p.Undoable {
		m.recordTry(saved.Content)
	}
	m.advance()
}

// sendBack makes the current step's Return. It errors the plan instead, and reports false, if agents have stopped changing anything.
func (m *Machine) sendBack(saved work.Saved) bool {
	p, failed := &m.Plan, *m.step()
	back := *p.Try.Return
	p.Try.Return = nil
	unchanged := 0
	if saved.Unchanged && p.Round.Tree != "" && failed.Spec.Approve == "" && m.stepAt(back.To).Spec.works() {
		unchanged = p.Round.Unchanged + 1
	}
	if unchanged >= mostUnchanged {
		m.giveUp(fmt.Sprintf("%s\nThe last %d tries at %s changed no file, so it is not tried again.", m.describeFailure(), unchanged, failed.Spec.RetryFrom))
		return false
	}
	returns := map[int]int{}
	maps.Copy(returns, p.Returns)
	returns[failed.Index]++
	p.Returns = returns
	p.Round = Round{
		Until: max(p.Round.Until, failed.Index+1), Standing: p.Round.Standing.from(failed.Index + 1),
		By: failed.Index, Reason: back.Reason, Tree: saved.Content.Tree, Unchanged: unchanged,
	}
	m.returnTo(back.To)
	p.Try.FailedCheck = back.Logs
	m.Emit(event.StepSentBack, "%s sends the plan back to %s (%d/%d)", failed.Spec.Name, m.title(), returns[failed.Index], failed.Spec.Retries)
	return true
}

// returnTo makes an earlier step the current one. The caller then records the sandbox as a try at that step.
func (m *Machine) returnTo(index int) {
	p := &m.Plan
	note := m.noteOnReturn(index)
	if p.Undoable {
		p.LastGood.Began = m.checkpointAtStartOf(index)
	}
	var were []Step
	for i := index; i <= p.NextStep() && i < p.TotalSteps; i++ {
		were = append(were, m.stepAt(i))
	}
	m.retire(index)
	for _, was := range were {
		step := m.changeStep(was.Index)
		step.Done = was.Done // Its work on those stays.
		if was.Failure != "" {
			step.Failure, step.FailedVerify, step.Detail = was.Failure, was.FailedVerify, was.Detail
			step.Message, step.Run = was.Message, was.Run
		}
	}
	p.LastCompleted = index - 1
	p.Try = Try{Note: note, Admitted: true}
}

func (m *Machine) checkpointAtStartOf(index int) string {
	previous := ""
	if index > 0 {
		previous = m.stepAt(index - 1).CheckpointID
	}
	return cmp.Or(m.editBefore(index), previous, m.Plan.checkpointID(baselineNumber))
}

// noteOnReturn tells a step's agent what has happened since the step completed.
func (m *Machine) noteOnReturn(index int) string {
	p := m.Plan
	var since []Step
	for i := max(index+1, p.NextStep()-summarySteps); i < p.NextStep(); i++ {
		since = append(since, m.stepAt(i))
	}
	parts := []string{"This step was complete, and its work is still in the working directory."}
	if len(since) > 0 {
		parts = append(parts, listSteps("Then these steps ran, and their changes are there too:", since))
	}
	if len(p.Unsent) > 0 && p.hasCurrentStep() && m.step().Failure != "" && !m.step().EndedAt.IsZero() { // It failed in this round.
		parts = append(parts, "Then "+m.describeFailure())
	}
	return strings.Join(append(parts, "The step was:"), "\n\n")
}

// fitRound makes the round agree with corrected steps, which may have moved or dropped those that it names.
func (m *Machine) fitRound(replaced []Step, fixed []StepSpec) {
	round := &m.Plan.Round
	round.Until = min(round.Until, len(fixed))
	round.Standing = round.Standing.below(len(fixed))
	if at := slices.IndexFunc(replaced, func(old Step) bool { return old.Index == round.By }); at >= 0 && round.Reason != "" {
		round.By = m.successorOf(replaced[at], fixed)
		if round.By < 0 { // The agents that it has sent the plan back to still need its reason.
			round.By = round.Until
		}
		round.Until = max(round.Until, min(round.By+1, len(fixed)))
	}
}

// stands reports whether the current step is a script that is not to be repeated.
func (m *Machine) stands() bool {
	step := m.step()
	return step.Spec.Run != "" && m.Plan.Round.Standing.has(step.Index)
}

// letStand completes a script that ran before a follow-up, without running it again.
func (m *Machine) letStand() {
	step := m.step()
	step.Message, step.Run = step.Earlier.Message, step.Earlier.Run
	step.StartedAt, step.EndedAt = step.Earlier.StartedAt, step.Earlier.EndedAt
	m.Plan.Try.Passed = true
	m.pass()
}
