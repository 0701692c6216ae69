package plan

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/document"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// Target is where a person wants to roll back to: a Checkpoint, or Before a step.
type Target struct {
	Checkpoint string `json:"checkpoint,omitempty"`
	// Before is a step's name, or its number from 1.
	Before string `json:"before,omitempty"`
	// Paths, if there are any, are all that is restored.
	Paths []checkpoint.Path `json:"paths,omitempty"`
}

// Prospect is what a rollback would do to a plan.
type Prospect struct {
	Checkpoint checkpoint.Record
	Paths      []checkpoint.Path
	// Discarded names the completed steps that would no longer be.
	Discarded []string
	// Stops names the step that is running, if one is.
	Stops string
}

// Prospect returns what a rollback would do, or why it is refused.
func (m *Machine) Prospect(target Target) (prospect Prospect, err error) {
	p := m.Plan
	switch {
	case p.State == Applied || p.State == Cancelled || p.Phase == Action:
		return prospect, p.refusal("rolled back")
	case !p.Undoable:
		return prospect, p.keepsNothing("rolled back")
	case p.Occupied():
		return prospect, p.occupied("rolled back")
	case p.Errand.Activity == Applying:
		return prospect, p.halfApplied("rolled back")
	case p.Activity == Arriving:
		return prospect, fault.New(fault.Refused, "plan %s cannot be rolled back until it has a sandbox on %s; wait or, if making that failed: agentsctl plan resume %[1]s", p.ID, p.Terminal)
	case (target.Checkpoint == "") == (target.Before == ""):
		return prospect, fault.New(fault.Invalid, "give either a checkpoint or --before STEP; `agentsctl checkpoint list %s` shows both", p.ID)
	}
	if prospect.Paths, err = cleanPaths(target.Paths, p.Sandbox); err != nil {
		return prospect, err
	}
	if target.Before != "" {
		prospect.Checkpoint, err = m.checkpointBefore(target.Before)
	} else {
		prospect.Checkpoint, err = m.sandboxCheckpoint(target.Checkpoint)
	}
	if err == nil && len(prospect.Paths) == 0 {
		standing, revived := m.retrace(prospect.Checkpoint)
		if slices.ContainsFunc(revived, func(step Step) bool { return step.State != Complete }) {
			return prospect, fault.New(fault.Refused, "the steps that led to %s were not in the backup; for its files alone, add --path .", prospect.Checkpoint.ID)
		}
		mark := m.bookmarkOf(prospect.Checkpoint)
		if _, found := m.goodBefore(prospect.Checkpoint, mark); mark.Stopped && !found {
			return prospect, fault.New(fault.Refused, "%s holds a part of a step, and the checkpoint from before that step was deleted, "+
				"so the step would run on top of its own work; for the files alone, add --path .", prospect.Checkpoint.ID)
		}
		prospect.Discarded = m.stepNames(standing, p.NextStep())
	}
	if m.Run != nil && m.Run.HoldsSlot() {
		prospect.Stops = m.Run.Title
	}
	return prospect, err
}

func cleanPaths(given []checkpoint.Path, sandbox string) (paths []checkpoint.Path, err error) {
	for _, written := range given {
		clean := strings.TrimPrefix(path.Clean(string(written)), sandbox+"/")
		if written == "" || path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../") {
			return nil, fault.New(fault.Invalid, "--path %q is not within the sandbox; give a path from its top, such as src/main.go", string(written))
		}
		paths = append(paths, checkpoint.Path(clean))
	}
	return paths, nil
}

func (m *Machine) stepNames(from, to int) (names []string) {
	for i := from; i < to; i++ {
		names = append(names, m.stepAt(i).Spec.Name)
	}
	return names
}

func (m *Machine) checkpointBefore(step string) (checkpoint.Record, error) {
	p, names := m.Plan, m.stepNames(0, m.Plan.TotalSteps)
	index := slices.Index(names, step)
	if number, err := strconv.Atoi(step); index < 0 && err == nil && number >= 1 && number <= len(names) {
		index = number - 1
	}
	switch {
	case index < 0:
		return checkpoint.Record{}, fault.New(fault.NotFound, "step %q not found in plan %s; %s", step, p.ID, document.Suggest(step, names))
	case index > p.NextStep() || p.Checkpoints == 0:
		return checkpoint.Record{}, fault.New(fault.Refused, "plan %s has not come as far as %s, so there is nothing before it to go back to", p.ID, names[index])
	case index == 0:
		return m.Checkpoint(p.checkpointID(baselineNumber))
	}
	record, err := m.Checkpoint(m.stepAt(index - 1).CheckpointID)
	if err != nil {
		err = fault.New(fault.NotFound, "the checkpoint before %s was deleted; `agentsctl checkpoint list %s` shows those that are left", names[index], p.ID)
	}
	return record, err
}

// Rollback stops the step in hand, and has the plan taken back.
func (m *Machine) Rollback(request string, target Target) error {
	prospect, err := m.Prospect(target)
	if err != nil {
		return err
	}
	m.undertake(Errand{
		Request: request, Activity: Rehearsing, CheckpointID: prospect.Checkpoint.ID,
		Rewind: checkpoint.Rewind{Tree: prospect.Checkpoint.Tree, Paths: prospect.Paths},
	})
	m.Plan.Paused, m.Plan.ApplyWhenDone, m.Plan.Try.GiveUp = true, false, ""
	m.emit(event.RollbackBegun, "rolling back to %s", prospect.Checkpoint.ID)
	m.withdrawRun()
	return nil
}

// rewind moves the plan to where it is going, in the commit that records how to undo that.
func (m *Machine) rewind(rehearsal checkpoint.Rehearsal) {
	p := &m.Plan
	e := &p.Errand
	if m.Run != nil {
		m.retireRun()
	}
	e.Activity, e.Move, e.UndoID = RollingBack, rehearsal.Move, m.record(checkpoint.PreRollback, rehearsal.Safety).CheckpointID
	leaving := m.bookmark()
	p.Undo, p.Unchecked = Undo{Move: e.Move}, len(m.settings().Protect) > 0
	if len(e.Rewind.Paths) == 0 {
		to, _ := m.Checkpoint(e.CheckpointID) // It cannot be deleted meanwhile.
		e.Discarded = m.moveTo(to, &leaving)
	} else {
		p.LastGood.Tree, p.Undo.Complete = rehearsal.Good, e.Was.State == Complete
		p.Try.renew()
	}
	p.Undo.Notice, m.Changes.Bookmark = m.rollbackNotice(), &leaving
	m.begin(RollingBack)
}

func (m *Machine) rollbackNotice() string {
	e := m.Plan.Errand
	notice := "rolled back to " + e.CheckpointID
	if len(e.Rewind.Paths) > 0 {
		notice = fmt.Sprintf("rolled back %s to %s", Count(len(e.Rewind.Paths), "path"), e.CheckpointID)
	}
	if len(e.Discarded) > 0 {
		notice += ", discarding " + NameSome(e.Discarded)
	}
	if m.Plan.Undo.Stopped {
		notice += "; it holds a part of " + m.title() + ", which a resume undoes before that step runs again"
	}
	return fmt.Sprintf("%s; to undo that: agentsctl plan rollback %s %s", notice, m.Plan.ID, e.UndoID)
}

// NameSome joins the first few names.
func NameSome(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (m *Machine) rolledBack(kept []checkpoint.Path) {
	p := &m.Plan
	m.emit(event.PlanRolledBack, "%s", p.Undo.Notice)
	if p.Errand.Activity == RollingBack {
		p.Errand.Activity, p.Errand.Failure, p.Errand.Kept = Idle, nil, kept
	}
	next := Idle
	if p.Undo.Stopped {
		next = SavingFailure
	}
	switch m.begin(next); {
	case p.Paused && p.Undo.Complete && !p.errandWaits():
		p.State, p.Paused = Complete, false
	case p.Paused && !p.errandWaits():
		p.State, p.Halting = Queued, false
		if p.hasStepInHand() {
			m.step().State = Queued
		}
	case next == Idle:
		m.advance(0)
	}
}
