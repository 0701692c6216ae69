package plan

import (
	"cmp"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// Bookkeeping is a plan as it stood at one of its launches. The run's directory keeps it,
// so that a store from an older backup can catch up.
type Bookkeeping struct {
	Plan Plan `json:"plan"`
	Step Step `json:"step"`
	// Completed has the steps that completed since the launch before, whose messages later steps may need.
	Completed []Completed `json:"completed,omitempty"`
}

// Completed is how a step ended.
type Completed struct {
	Index     int        `json:"index"`
	Message   string     `json:"message,omitempty"`
	Skipped   bool       `json:"skipped,omitempty"`
	FollowUps []FollowUp `json:"follow_ups,omitempty"`
	// Checkpoint is zero if the step has none.
	Checkpoint checkpoint.Record `json:"checkpoint,omitzero"`
	Bookmark   Bookmark          `json:"bookmark,omitzero"`
}

// Bookkeeping implements work.Owner.
func (m *Machine) Bookkeeping() json.RawMessage {
	kept := Bookkeeping{Plan: m.Plan}
	if !m.Plan.Proposing() {
		kept.Step = m.stepAt(m.Plan.NextStep())
	}
	for _, step := range m.completedSince(m.Plan.Runs - 1) {
		record, _ := m.Checkpoint(step.CheckpointID)
		kept.Completed = append(kept.Completed, Completed{step.Index, step.Message, step.Skipped, step.FollowUps, record, m.Stored.Bookmark(record.ID)})
	}
	encoded, _ := json.Marshal(kept) // The plan and the step have both been stored as JSON, so they encode.
	return encoded
}

// forgotten returns a placeholder for a step that was written after the backup, and that no run recorded.
func forgotten(index int) *Step {
	return &Step{Index: index, State: Queued, Spec: StepSpec{
		Name: "not-in-the-backup",
		Run:  "echo 'This step was changed after the backup. Give it again: agentsctl plan resume ID --file FILE' >&2; exit 1",
	}}
}

// RecallCheckpoint records the checkpoint of a step that completed after the backup. Call it for each step of a launch's
// Bookkeeping before CatchUp, each time with a new machine.
func (m *Machine) RecallCheckpoint(done Completed) {
	record := done.Checkpoint
	if _, recorded := m.Stored.Checkpoint(record.Number); recorded || record.ID == "" {
		return
	}
	record.Mirror, record.MirrorLacks = "", nil
	m.Changes.Checkpoint = &record
	if done.Bookmark.needed() {
		m.Changes.Bookmark = &done.Bookmark
	}
}

// CatchUp advances the plan to a run that was launched after the backup was made. Call it for each such run, in order. The last
// run is then adopted like any launch that is in doubt.
func (m *Machine) CatchUp(launched run.Run, then Bookkeeping) {
	was, now := m.Plan, then.Plan
	launched.Unwanted = launched.Unwanted || was.State == Cancelled
	launched.Suspended = was.Interrupted
	m.AdoptRun(launched, now.LastCompleted > was.LastCompleted || now.Activity == Verifying)
	m.skipTo(now)
	for _, done := range then.Completed {
		step := m.changeStep(done.Index)
		step.Message, step.Skipped, step.AfterRun = done.Message, done.Skipped, now.Runs-1
		step.FollowUps, step.Done = done.FollowUps, len(done.FollowUps)
		step.CheckpointID = done.Checkpoint.ID
	}
	m.recordLaterCheckpoint(now.LastGood, launched.QueuedAt)
	if !now.Proposing() {
		m.put(&then.Step)
	}
	if mark := m.roundBookmark(); m.Changes.Checkpoint != nil && mark.needed() {
		m.Changes.Bookmark = &mark
	}
}

// skipTo replaces the plan's state with a later record of the plan.
func (m *Machine) skipTo(now Plan) {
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
		step.State = Complete
		step.Failure, step.FailedVerify = "", false
		step.Detail = ""
		step.CheckpointID = ""
		step.Done = len(step.FollowUps)
		step.EndedAt = cmp.Or(step.EndedAt, step.StartedAt) // How long it took is not known.
		if i == now.LastCompleted && !now.LastGood.Edit && !now.holdsTries() {
			step.CheckpointID = now.LastGood.CheckpointID
		}
		m.put(&step)
	}
	now.Base = was.CaughtUpWith(now.Base)
	now.Request = Request{Request: m.OvertakeRequest()}
	now.Interrupted, now.State = was.Interrupted, Processing
	if was.ResumedAt.After(now.ResumedAt) { // It was resumed after the restore.
		now.ResumedAt = was.ResumedAt
	}
	if was.State == Cancelled { // It was cancelled after the restore.
		now.State = Cancelled
	}
	m.Plan = now
}

// follow updates a plan that was moved to another terminal after the backup. The new terminal has yet to report what ran there.
func (m *Machine) follow(arrived Plan) {
	was := m.Plan
	if m.Run != nil {
		m.OvertakeRun(arrived.LastCompleted > was.LastCompleted)
	}
	m.skipTo(arrived)
	m.recordLaterCheckpoint(arrived.LastGood, m.Now)
	p := &m.Plan
	p.Intent, p.Paused = max(p.Intent, was.Intent), p.Paused || was.Paused
	m.Emit(event.PlanCaughtUp, "it was moved from %s to %s after the backup; %d of %s are complete", was.Terminal, p.Terminal, p.NextStep(), Count(p.TotalSteps, "step"))
	if p.State == Processing {
		m.advance()
	}
}

// recordLaterCheckpoint recreates the record of a checkpoint that was taken after the backup. Its counts of files and bytes are not known.
func (m *Machine) recordLaterCheckpoint(good Position, at time.Time) {
	p := m.Plan
	number, known := checkpoint.Number(good.CheckpointID)
	if _, recorded := m.Stored.Checkpoint(number); recorded || !known {
		return
	}
	record := checkpoint.Record{
		ID: good.CheckpointID, Owner: p.ID, Number: number, Kind: checkpoint.PreExecute, Phase: string(p.Phase), DecisionID: good.DecisionID,
		Step: p.LastCompleted, LastCompleted: p.LastCompleted, Began: good.Began, CreatedAt: at, Content: checkpoint.Content{Tree: good.Tree},
	}
	if good.Edit {
		record.Kind = checkpoint.Manual
		record.Edit = true
	} else if number != baselineNumber {
		record.Kind = checkpoint.Step
	}
	if p.LastCompleted >= 0 {
		step := m.stepAt(p.LastCompleted)
		record.StepName, record.Follows = step.Spec.Name, step.CheckpointID
	}
	if good.Began != "" && !good.Edit {
		record.Kind = checkpoint.Try
		record.Step, record.StepName = p.NextStep(), m.stepAt(p.NextStep()).Spec.Name
	}
	m.Changes.Checkpoint = &record
}

// Remains is what a terminal shows of a plan besides its launches.
type Remains struct {
	// Intent is the intent of the last change to the sandbox. Requested is the intent of the last change that a person asked for.
	Intent, Requested uint64
	// Stopped says that the last run was asked to stop.
	Stopped bool
	Deleted bool
	// Forwarding is what a move left in the sandbox's place.
	Forwarding []byte
	// PausedAt and CancelledAt are when a person last paused the plan, and when a person cancelled it.
	PausedAt, CancelledAt time.Time
}

// CaughtUp finishes a plan's catching up. was is the plan from before the catching up. If a person has acted on the plan since
// its last launch, the plan waits for a person, and its sandbox is left alone.
func (m *Machine) CaughtUp(was Plan, remains Remains) {
	p := &m.Plan
	if remains.Deleted {
		p.Request = Request{}
		m.EraseRecords()
		return
	}
	var arrived Plan
	if json.Unmarshal(remains.Forwarding, &arrived) == nil && p.WorkspaceName() == was.WorkspaceName() { // The plan may have moved back since.
		m.follow(arrived)
		return
	}
	if p.Runs > was.Runs {
		m.Emit(event.PlanCaughtUp, "took in %s from after the backup; %d of %s are complete", Count(p.Runs-was.Runs, "run"), p.NextStep(), Count(p.TotalSteps, "step"))
	}
	changed, byRequest := remains.Intent > p.Intent, remains.Requested > p.Intent
	stopped := remains.Stopped && m.HoldsSlot() && !m.Run.Unwanted
	p.Paused, p.Halting = p.Paused || was.Paused, p.Halting || was.Halting
	if stopped || p.Halting {
		m.WithdrawRun()
	}
	if changed {
		p.Intent = remains.Intent + 1
	}
	switch {
	case p.State.final():
	case !remains.CancelledAt.IsZero():
		m.cancelAgain()
	case byRequest:
		m.doubt("it was rolled back or applied after the backup, so its sandbox may not be where its steps say. " +
			"Look with `agentsctl plan diff " + p.ID + "`, and roll back to a checkpoint if it is not.")
	case changed && p.hasCurrentStep():
		if m.Run != nil {
			m.OvertakeRun(false)
		}
		m.Begin(work.Idle)
		p.Try.Dirty, p.Try.Abandoned = false, nil
		m.doubt(m.title() + " failed or was stopped after the backup, and was undone.")
	case stopped:
		m.doubt(m.title() + " was stopped after the backup, as by `plan cancel`. A resume undoes it, and runs it again.")
	}
	if remains.PausedAt.After(p.ResumedAt) && !p.Paused && p.State == Processing {
		m.Emit(event.PlanPausing, "it was paused after the backup")
		m.pause()
	}
}

// cancelAgain repeats a cancellation that was made after the backup.
func (m *Machine) cancelAgain() {
	m.Emit(event.PlanCaughtUp, "it was cancelled after the backup")
	m.Plan.Request = Request{Request: m.OvertakeRequest()}
	m.cancel()
}

func (m *Machine) doubt(reason string) {
	if m.Plan.State == Processing {
		m.Fail(reason)
	} else {
		m.Emit(event.Warning, "%s", reason)
	}
}
