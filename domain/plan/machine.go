package plan

import (
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
)

// Stored gives a transition the records that are too many or too large to load each time.
type Stored interface {
	Step(index int) Step
	Checkpoint(number int) (checkpoint.Record, bool)
	// Retired returns the step that ended in a checkpoint.
	Retired(checkpointID string) Retired
	// Bookmark returns the one that goes with a checkpoint, if any does.
	Bookmark(checkpointID string) Bookmark
	Settings() Settings
	Resource(name string) (container.Resource, bool)
	Config() config.Config
}

// Machine holds a plan through one transition. Its methods change Plan and Run
// and add to Changes; the caller commits all of that together, or nothing.
type Machine struct {
	Plan Plan
	// Run is the plan's current run, if it has one.
	Run    *run.Run
	Stored Stored
	Now    time.Time
	// Generation is the store's, which a restore raises.
	Generation uint64
	// By names the client whose request this is, if it is one.
	By      string
	Changes Changes
}

// Changes is what a transition asks to have stored, besides the plan and its run.
type Changes struct {
	Steps    map[int]*Step
	Settings *Settings
	// Command is set when Run is new.
	Command *run.Command
	// Finished is a run that the plan is done with.
	Finished   *run.Run
	Checkpoint *checkpoint.Record
	// Dropped is a checkpoint that was deleted.
	Dropped *checkpoint.Record
	Retired []Retired
	// Bookmark goes with Checkpoint.
	Bookmark *Bookmark
	Events   []event.Event
	// Erased says that all the plan's records are to go, and only Events to be stored.
	Erased bool
	// Moved says that the plan is on another terminal, and Rescued that only its mirrored checkpoints are there.
	Moved, Rescued bool
	Leftovers      []travel.Leftover
	// LiftAuthHold names an agent whose login a person has vouched for.
	LiftAuthHold string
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
	m.emit(event.PlanCreated, "created with %s", m.Plan.extent())
}

func (p Plan) extent() string {
	if p.Proposing() {
		return "a goal"
	}
	return Count(p.TotalSteps, "step")
}

// settle stores a step as a new decision.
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

// step returns the step in hand, to be changed.
func (m *Machine) step() *Step {
	if m.Plan.Proposing() {
		return &m.Plan.Proposal
	}
	index := m.Plan.NextStep()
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

func (m *Machine) begin(activity Activity) {
	m.Plan.Activity = activity
	m.newIntent()
}

func (m *Machine) newIntent() {
	m.Plan.Intent++
	m.Plan.UpdatedAt = m.Now
}

// title names the step in hand to a person.
func (m *Machine) title() string {
	if m.Plan.Proposing() {
		return m.step().Spec.Name
	}
	return fmt.Sprintf("[%d/%d] %s", m.Plan.NextStep()+1, m.Plan.TotalSteps, m.step().Spec.Name)
}

func (m *Machine) emit(kind event.Type, format string, args ...any) {
	m.Plan.UpdatedAt = m.Now
	m.Changes.Events = append(m.Changes.Events,
		event.Event{At: m.Now, Owner: m.Plan.ID, Type: kind, By: m.By, Message: fmt.Sprintf(format, args...)})
}

// Fail errors a processing plan. Its activity and its run are left as they are,
// for a resume to go on with.
func (m *Machine) Fail(reason string) {
	p := &m.Plan
	if p.State == Processing {
		m.failErrand(reason)
	}
	if p.State != Processing {
		return
	}
	kind := event.PlanErrored
	if p.Halting {
		kind, p.Halting, p.Interrupted = event.PlanInterrupted, false, true
	}
	p.State = Errored
	p.Error = reason + "\n" + ToGoOn(p.ID)
	if p.hasStepInHand() && m.step().State == Processing {
		m.step().State = Errored
	}
	m.suspendRun(true)
	m.emit(kind, "%s", p.Error)
}

// ToGoOn is the last line of whatever says that a plan has stopped and can be resumed.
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
