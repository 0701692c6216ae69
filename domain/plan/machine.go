package plan

import (
	"fmt"
	"time"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Stored gives a transition the records that are too many or too large to load each time.
type Stored interface {
	work.Stored
	Step(index int) Step
	// Retired returns the step that ended in a checkpoint.
	Retired(checkpointID string) Retired
	// Bookmark returns the bookmark of a checkpoint, or a zero Bookmark if it has none.
	Bookmark(checkpointID string) Bookmark
	Settings() Settings
}

// Machine holds a plan through one transition. See work.Machine.
type Machine struct {
	work.Machine
	Plan   Plan
	Stored Stored
	// Generation is the store's generation, which a restore raises.
	Generation uint64
	Changes    Changes

	// diffed says that the diff for a review has just been written.
	diffed bool
}

var _ work.Owner = (*Machine)(nil)

// Changes is what a transition asks to have stored, besides the plan and its run.
type Changes struct {
	work.Changes
	Steps    map[int]*Step
	Settings *Settings
	Retired  []Retired
	// Bookmark goes with Checkpoint.
	Bookmark *Bookmark
	// Moved says that the plan is on another terminal, and Rescued that only its mirrored checkpoints are there.
	Moved, Rescued bool
	// Wiped says that every checkpoint is gone.
	Wiped bool
	// LiftAuthHold names an agent whose auth hold is to be lifted, because a person has indicated that its login is fixed.
	LiftAuthHold string
}

// NewMachine returns a machine for a plan and its current run, which may be nil.
func NewMachine(p Plan, current *run.Run, stored Stored, now time.Time) *Machine {
	m := &Machine{Plan: p, Stored: stored}
	m.Machine = work.NewMachine(m, stored, &m.Plan.Base, &m.Plan.Request.Request, &m.Changes.Changes)
	m.Run, m.Now = current, now
	return m
}

// ID implements work.Rules.
func (m *Machine) ID() string { return m.Plan.ID }

// Noun implements work.Rules.
func (m *Machine) Noun() string { return "plan" }

// NextIntent implements work.Rules.
func (m *Machine) NextIntent(last uint64) uint64 { return last + 1 }

// Exists implements work.Owner.
func (m *Machine) Exists() bool { return m.Plan.ID != "" }

// Active implements work.Owner.
func (m *Machine) Active() bool { return m.Plan.Driven() || m.Collectable() }

// Ended implements work.Owner.
func (m *Machine) Ended() bool { return m.Plan.Ended() }

// Workspace implements work.Rules.
func (m *Machine) Workspace() work.Workspace {
	p, settings := m.Plan, m.settings()
	return work.Workspace{Name: p.WorkspaceName(), Terminal: p.Terminal, Place: settings.Place, Policy: settings.Checkpoint, Intent: p.Intent, Era: p.Era}
}

// Create makes the machine's plan from a file. It starts nothing.
func (m *Machine) Create(id string, spec Spec) {
	m.Plan = Plan{
		ID: id, Name: spec.Name, Terminal: spec.Terminal, Mirrors: spec.Mirrors, CreatedAt: m.Now,
		Phase: Action, State: Queued, LastCompleted: -1, Undoable: !spec.Settings.Checkpoint.Off,
	}
	m.Changes.Settings = &spec.Settings
	m.Plan.TotalSteps = len(spec.Steps)
	for i, step := range spec.Steps {
		m.settle(i, step)
	}
	if spec.Settings.Goal != "" {
		m.Plan.Proposal = newProposal(spec.Agent)
	}
	m.Emit(event.PlanCreated, "created with %s", m.Plan.extent())
}

func (p Plan) extent() string {
	if p.Proposing() {
		return "a goal"
	}
	return Count(p.TotalSteps, "step")
}

// settle stores a step with a new decision id.
func (m *Machine) settle(index int, spec StepSpec) {
	m.Plan.Decisions++
	m.put(&Step{Index: index, Spec: spec, State: Queued, DecisionID: fmt.Sprintf("%s-d%d", m.Plan.ID, m.Plan.Decisions)})
}

func (m *Machine) put(step *Step) {
	if m.Changes.Steps == nil {
		m.Changes.Steps = map[int]*Step{}
	}
	m.Changes.Steps[step.Index] = step
}

// step returns the current step, for the caller to change.
func (m *Machine) step() *Step {
	if m.Plan.Proposing() {
		return &m.Plan.Proposal
	}
	return m.changeStep(m.Plan.NextStep())
}

// changeStep returns any step, for the caller to change.
func (m *Machine) changeStep(index int) *Step {
	if m.Changes.Steps[index] == nil {
		m.put(new(m.Stored.Step(index)))
	}
	return m.Changes.Steps[index]
}

// stepAt returns any step, to be read.
func (m *Machine) stepAt(index int) Step {
	if changed := m.Changes.Steps[index]; changed != nil {
		return *changed
	}
	return m.Stored.Step(index)
}

func (m *Machine) settings() Settings {
	if m.Changes.Settings != nil {
		return *m.Changes.Settings
	}
	return m.Stored.Settings()
}

// title names the current step in messages.
func (m *Machine) title() string {
	if m.Plan.Proposing() {
		return m.step().Spec.Name
	}
	return fmt.Sprintf("[%d/%d] %s", m.Plan.NextStep()+1, m.Plan.TotalSteps, m.step().Spec.Name)
}

// Fail errors a processing plan. Its activity and its run are left as they are,
// for a resume to go on with.
func (m *Machine) Fail(reason string) {
	p := &m.Plan
	if p.State == Processing {
		m.FailRequest(fault.New(fault.Failed, "%s", reason))
	}
	if p.State != Processing { // Giving the request up may have put an earlier state back.
		return
	}
	kind := event.PlanErrored
	if p.Halting {
		kind = event.PlanInterrupted
		p.Halting = false
		p.Interrupted = true
	}
	p.State = Errored
	p.Error = reason + "\n" + ToGoOn(p.ID)
	if p.hasCurrentStep() && m.step().State == Processing {
		m.step().State = Errored
	}
	m.suspendRun(true)
	m.Emit(kind, "%s", p.Error)
}

// Park implements work.Owner.
func (m *Machine) Park(reason string) { m.Fail(reason) }

// MarkParked implements work.Owner.
func (m *Machine) MarkParked(reason string) {
	p := &m.Plan
	if p.Request.InProgress() {
		p.Request.Failure = fault.New(fault.Failed, "%s", reason)
	}
	if p.State == Processing {
		p.State, p.Error = Errored, reason
		m.suspendRun(true)
	}
}

// Parked implements work.Owner.
func (m *Machine) Parked() bool { return m.Plan.State == Errored }

// ToGoOn returns the advice that ends each message which says that a plan has stopped and can be resumed.
func ToGoOn(id string) string { return "To go on: agentsctl plan resume " + id }

func (m *Machine) suspendRun(suspended bool) {
	if m.Run != nil {
		m.Run.Suspended = suspended
	}
}

// Count gives a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
