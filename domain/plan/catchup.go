package plan

import (
	"cmp"
	"encoding/json"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/travel"
)

// Bookkeeping is a plan as it stood at one of its launches. The run's directory keeps it,
// so that a store from an older backup can catch up.
type Bookkeeping struct {
	Plan Plan `json:"plan"`
	Step Step `json:"step"`
}

// Bookkeeping returns that for the run in hand.
func (m *Machine) Bookkeeping() Bookkeeping {
	if m.Plan.Proposing() {
		return Bookkeeping{Plan: m.Plan}
	}
	return Bookkeeping{m.Plan, m.stepAt(m.Plan.NextStep())}
}

// forgotten stands for a step that was written after the backup, and that no run recorded.
func forgotten(index int) *Step {
	return &Step{Index: index, State: Queued, Spec: StepSpec{
		Name: "not-in-the-backup",
		Run:  "echo 'This step was changed after the backup. Give it again: agentsctl plan resume ID --file FILE' >&2; exit 1",
	}}
}

// CatchUp moves the plan on to a run that was launched after its backup was made. Call it
// for each, in order. The last is then adopted like any launch that is in doubt.
func (m *Machine) CatchUp(launched run.Run, then Bookkeeping) {
	was, now := m.Plan, then.Plan
	if m.Run != nil && m.Run.Number != launched.Number {
		if m.Run.HoldsSlot() && m.Run.Terminal != now.Terminal { // As when it was abandoned there.
			m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: m.Run.Terminal, Run: m.Run})
		}
		m.overtake(now.LastCompleted > was.LastCompleted || now.Activity == Verifying)
	}
	m.skipTo(now, launched.QueuedAt)
	if !now.Proposing() {
		m.put(&then.Step)
	}
	launched.Unwanted, launched.Suspended = launched.Unwanted || was.State == Cancelled, was.Interrupted
	m.Run = &launched
}

// skipTo puts the plan where a later record of it stands.
func (m *Machine) skipTo(now Plan, at time.Time) {
	was := m.Plan
	if now.Terminal != was.Terminal {
		m.depart()
	}
	if now.LastCompleted < was.LastCompleted {
		m.retire(now.NextStep())
	}
	for i := was.NextStep(); i < now.TotalSteps && now.Decisions != was.Decisions; i++ {
		if i >= was.TotalSteps || i >= now.NextStep() {
			m.put(forgotten(i))
		}
	}
	for i := was.NextStep(); i <= now.LastCompleted; i++ {
		step := m.stepAt(i)
		step.State, step.Failure, step.Detail, step.CheckpointID = Complete, "", "", ""
		if i == now.LastCompleted {
			step.CheckpointID = now.LastGood.CheckpointID
		}
		m.put(&step)
	}
	now.Errand, now.Interrupted, now.Era, now.Runs = Errand{}, was.Interrupted, max(was.Era, now.Era), max(was.Runs, now.Runs)
	if now.State = Processing; was.State == Cancelled { // Since the restore.
		now.State = Cancelled
	}
	m.Plan = now
	m.recall(now.LastGood, at)
}

// follow takes the plan to where it was moved. That terminal has yet to say what ran there.
func (m *Machine) follow(arrived Plan) {
	was := m.Plan
	if m.Run != nil {
		m.overtake(arrived.LastCompleted > was.LastCompleted)
	}
	m.skipTo(arrived, m.Now)
	p := &m.Plan
	p.Intent, p.Paused = max(p.Intent, was.Intent), p.Paused || was.Paused
	m.emit(event.PlanCaughtUp, "it was moved from %s to %s after the backup; %d of %s are complete", was.Terminal, p.Terminal, p.NextStep(), Count(p.TotalSteps, "step"))
	if p.State == Processing {
		m.advance(0)
	}
}

// overtake books the run in hand, which a later one shows to be over.
func (m *Machine) overtake(succeeded bool) {
	r := *m.Run
	if r.Phase != run.Ended {
		r.Phase, r.StartedAt, r.EndedAt = run.Ended, cmp.Or(r.StartedAt, r.QueuedAt), m.Now
		if !succeeded {
			r.Result = run.Result{Class: run.Lost, Detail: "its result was not in the backup"}
		}
	}
	m.Run, m.Changes.Finished = nil, &r
}

// recall makes the record of a checkpoint that was taken after the backup. Its counts are not known.
func (m *Machine) recall(good Position, at time.Time) {
	p := m.Plan
	number, known := checkpoint.Number(good.CheckpointID)
	if _, recorded := m.Stored.Checkpoint(number); recorded || !known {
		return
	}
	record := checkpoint.Record{
		ID: good.CheckpointID, Owner: p.ID, Number: number, Kind: checkpoint.PreExecute, Phase: string(p.Phase), DecisionID: good.DecisionID,
		Step: p.LastCompleted, LastCompleted: p.LastCompleted, CreatedAt: at, Content: checkpoint.Content{Tree: good.Tree},
	}
	if number != baselineNumber {
		record.Kind = checkpoint.Step
	}
	if p.LastCompleted >= 0 {
		step := m.stepAt(p.LastCompleted)
		record.StepName, record.Follows = step.Spec.Name, step.CheckpointID
	}
	m.Changes.Checkpoint = &record
}

// Remains is what a terminal shows of a plan besides its launches.
type Remains struct {
	// Intent is that of the last change to the sandbox, and Errand of the last that a person asked for.
	Intent, Errand uint64
	// Stopped says that the last run was asked to stop.
	Stopped bool
	Deleted bool
	// Forwarding is what a move left in the sandbox's place.
	Forwarding []byte
}

// CaughtUp ends a plan's catching up. was is the plan before it. Wherever a person has
// been at work since the last launch, the plan waits for one, and its sandbox is left alone.
func (m *Machine) CaughtUp(was Plan, remains Remains) {
	p := &m.Plan
	if remains.Deleted {
		p.Errand = Errand{}
		m.erase("")
		return
	}
	var arrived Plan
	if json.Unmarshal(remains.Forwarding, &arrived) == nil && p.WorkspaceName() == was.WorkspaceName() { // Unless it has come back since.
		m.follow(arrived)
		return
	}
	if p.Runs > was.Runs {
		m.emit(event.PlanCaughtUp, "took in %s from after the backup; %d of %s are complete", Count(p.Runs-was.Runs, "run"), p.NextStep(), Count(p.TotalSteps, "step"))
	}
	changed, byErrand := remains.Intent > p.Intent, remains.Errand > p.Intent
	stopped := remains.Stopped && m.Run != nil && m.Run.HoldsSlot() && !m.Run.Unwanted
	if p.Paused, p.Halting = p.Paused || was.Paused, p.Halting || was.Halting; stopped || p.Halting {
		m.withdrawRun()
	}
	if changed {
		p.Intent = remains.Intent + 1
	}
	switch {
	case p.State.final():
	case byErrand:
		m.doubt("it was rolled back or applied after the backup, so its sandbox may not be where its steps say. " +
			"Look with `agentsctl plan diff " + p.ID + "`, and roll back to a checkpoint if it is not.")
	case changed && p.hasStepInHand():
		if m.Run != nil {
			m.overtake(false)
		}
		m.begin(Idle)
		p.Try.Dirty, p.Try.Leftover = false, nil
		m.doubt(m.title() + " failed or was stopped after the backup, and was undone.")
	case stopped:
		m.doubt(m.title() + " was stopped after the backup, as by `plan cancel`. A resume undoes it, and runs it again.")
	}
}

func (m *Machine) doubt(reason string) {
	if m.Plan.State == Processing {
		m.Fail(reason)
	} else {
		m.emit(event.Warning, "%s", reason)
	}
}
