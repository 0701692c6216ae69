package plan

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

const maxTokens = 1_000_000_000_000

// Budget is the most that a plan may spend. A zero field is no limit.
type Budget struct {
	// Time counts how long the plan's runs took, and not how long they waited.
	Time   time.Duration `json:"time,omitempty"`
	Tokens int64         `json:"tokens,omitempty"`
}

func readBudget(v document.Value) (budget Budget) {
	v.Read(document.Fields{
		"time":   func(v document.Value) { budget.Time = v.Duration() },
		"tokens": func(v document.Value) { budget.Tokens = int64(v.Int(1, maxTokens)) },
	})
	return budget
}

// spent names the budget that allows no further run; empty if there is none.
func (m *Machine) spent() string {
	switch p, budget := m.Plan, m.settings().Budget; {
	case budget.Time > 0 && p.Took >= budget.Time:
		return fmt.Sprintf("the time budget is spent: its runs took %s (budget.time: %s)", Elapsed(p.Took), budget.Time)
	case budget.Tokens > 0 && p.Usage.Tokens() >= budget.Tokens:
		return fmt.Sprintf("the token budget is spent: it used %d tokens (budget.tokens: %d)", p.Usage.Tokens(), budget.Tokens)
	}
	return ""
}

// checkBudget refuses a request that would start a run, if the budget is spent.
func (m *Machine) checkBudget(verb string) error {
	spent := m.spent()
	if spent == "" {
		return nil
	}
	return fault.Refusal("budget_spent", "plan %s cannot be %s: %s. Raise it in the file, then: agentsctl plan resume %[1]s --file FILE", m.Plan.ID, verb, spent)
}

// withinBudget shortens a run's time limit to what is left of the budget. The budget then holds even while no controller is
// running.
func (m *Machine) withinBudget(limit time.Duration) time.Duration {
	if budget := m.settings().Budget.Time; budget > 0 {
		return min(limit, max(budget-m.Plan.Took, time.Millisecond))
	}
	return limit
}

// allowance is what is left of the token budget.
func (m *Machine) allowance() run.Allowance {
	return run.Allowance{}.Within(run.Allowance{Tokens: m.settings().Budget.Tokens}, m.Plan.Usage.Tokens(), 0)
}

// constrainIfSpent ends the plan as constrained if its budget is spent, and reports whether it did so.
func (m *Machine) constrainIfSpent() bool {
	spent := m.spent()
	if spent == "" || m.Plan.requestWaits() {
		return false
	}
	m.constrain(spent, fmt.Sprintf("To go on, leave this state, and resume with a higher budget:\n"+
		"  agentsctl plan rollback %s %s\n  agentsctl plan resume %[1]s --file FILE", m.Plan.ID, m.Plan.LastGood.CheckpointID))
	return true
}

// constrainIfBreached ends the plan as constrained if protected paths have changed, and reports whether it did so. If a rollback
// is waiting, it may undo the changes, so the paths are checked again after the rollback instead.
func (m *Machine) constrainIfBreached(breaches []checkpoint.Breach) bool {
	p := &m.Plan
	if len(breaches) == 0 || p.requestWaits() {
		p.Unchecked = len(breaches) > 0
		return false
	}
	rule := "protected paths have changed:" + checkpoint.DescribeBreaches(breaches)
	wayOut := fmt.Sprintf("To see the changes: agentsctl plan diff %s\nTo put a path back: agentsctl plan rollback %[1]s c%d --path PATH", p.ID, baselineNumber)
	if p.Activity == Checking {
		m.constrain(rule, wayOut)
	} else {
		m.constrain(fmt.Sprintf("after %s, %s", m.stepAt(p.LastCompleted).Spec.Name, rule),
			fmt.Sprintf("%s\nTo take the step back: agentsctl plan rollback %s %s", wayOut, p.ID, m.targetBefore(p.LastCompleted)))
	}
	return true
}

// targetBefore returns the arguments of a rollback to before a step. --before takes a name ahead of a number, so if a
// step is named by that number, the checkpoint is given instead.
func (m *Machine) targetBefore(index int) string {
	number := strconv.Itoa(index + 1)
	if names := m.stepNames(0, m.Plan.TotalSteps); slices.Contains(names, number) {
		if record, err := m.checkpointBefore(names[index]); err == nil {
			return record.ID
		}
	}
	return "--before " + number
}

func (m *Machine) checked(saved work.Saved) {
	m.Plan.Unchecked = false
	if !m.constrainIfBreached(saved.Breaches) {
		m.keepEdit(saved)
		m.goOnWithTry()
	}
}

func (m *Machine) constrain(rule, wayOut string) {
	p := &m.Plan
	if !p.Undoable {
		wayOut = "With `checkpoint: false` it cannot be rolled back. What it made is in " + p.Sandbox
	}
	if p.hasCurrentStep() && m.step().State == Processing {
		m.step().State = Constrained
	}
	m.Begin(work.Idle)
	p.State = Constrained
	p.Paused = false
	p.Halting = false
	p.Interrupted = false
	p.Error = "constrained: " + rule + "\n" + wayOut
	m.Emit(event.PlanConstrained, "%s", p.Error)
}

// guard returns the paths that the sandbox's next checkpoint is to be checked for. An agent
// that only proposes steps may change none.
func (m *Machine) guard() checkpoint.Guard {
	if m.Plan.Activity == Reviewing {
		return checkpoint.Guard{Baseline: m.Plan.Baseline, Patterns: []string{"*"}}
	}
	return checkpoint.Guard{Baseline: m.Plan.Baseline, Patterns: m.settings().Protect}
}
