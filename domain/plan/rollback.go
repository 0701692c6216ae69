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
	"agentsctl/domain/work"
)

func (m *Machine) checkRollback(target work.Target) error {
	switch p := m.Plan; {
	case p.State == Applied || p.State == Cancelled:
		return p.refusal("rolled back")
	case p.Request.Activity == work.Applying:
		return p.halfApplied("rolled back")
	case (target.Checkpoint == "") == (target.Before == ""):
		return fault.New(fault.Invalid, "give either a checkpoint or --before STEP; `agentsctl checkpoint list %s` shows both", p.ID)
	}
	return nil
}

// ResolveRollback implements work.RollbackRules.
func (m *Machine) ResolveRollback(target work.Target) (rollback work.Rollback, err error) {
	if err := m.checkRollback(target); err != nil {
		return rollback, err
	}
	rollback.Paths, err = cleanPaths(target.Paths, m.Plan.Sandbox)
	if err != nil {
		return rollback, err
	}
	if target.Before != "" {
		rollback.Checkpoint, err = m.checkpointBefore(target.Before)
	} else {
		rollback.Checkpoint, err = m.WorkspaceCheckpoint(target.Checkpoint)
	}
	if err == nil && len(rollback.Paths) == 0 {
		rollback.Discarded, err = m.stepsSince(rollback.Checkpoint)
	}
	return rollback, err
}

// stepsSince names the completed steps that a rollback to a checkpoint would take back.
func (m *Machine) stepsSince(to checkpoint.Record) ([]string, error) {
	standing, revived := m.retrace(to)
	if slices.ContainsFunc(revived, func(step Step) bool { return step.State != Complete }) {
		return nil, fault.New(fault.Refused, "the steps that led to %s were not in the backup; for its files alone, add --path .", to.ID)
	}
	mark := m.Stored.Bookmark(to.ID)
	if _, found := m.goodBefore(to, mark); mark.Stopped && !found {
		return nil, fault.New(fault.Refused, "%s holds a part of a step, and the checkpoint from before that step was deleted, "+
			"so the step would run on top of its own work; for the files alone, add --path .", to.ID)
	}
	return m.stepNames(standing, m.Plan.NextStep()), nil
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
	}
	id := m.editBefore(index)
	if id == "" && index == 0 {
		return m.Checkpoint(p.checkpointID(baselineNumber))
	}
	if id == "" {
		id = m.stepAt(index - 1).CheckpointID
	}
	record, err := m.Checkpoint(id)
	if err != nil {
		err = fault.New(fault.NotFound, "the checkpoint before %s was deleted; `agentsctl checkpoint list %s` shows those that are left", names[index], p.ID)
	}
	return record, err
}

// StopForRollback implements work.RollbackRules.
func (m *Machine) StopForRollback() {
	m.Plan.Paused = true
	m.Plan.ApplyWhenDone = false
	m.Plan.Try.GiveUp = ""
	m.WithdrawRun()
}

func (m *Machine) prepareRollback() work.PrepareRollback {
	operation := m.PrepareRollback()
	operation.Good = m.Plan.LastGood.Tree
	return operation
}

// rewind handles a prepared rollback. It puts the plan's state where the rollback leads, in the same commit that records how to
// undo the rollback.
func (m *Machine) rewind(prepared work.RollbackPrepared) {
	p, request := &m.Plan, &m.Plan.Request
	if m.Run != nil {
		m.retireRun()
	}
	m.CommitRollback(prepared)
	leaving := m.bookmark()
	p.Undo = Undo{TreeChange: request.TreeChange}
	p.Unchecked = len(m.settings().Protect) > 0
	if len(request.Rewind.Paths) == 0 {
		to, _ := m.Checkpoint(request.CheckpointID) // It cannot be deleted meanwhile.
		reached := p.NextStep()
		request.Discarded = m.moveTo(to, &leaving)
		m.takeBackFollowUps(to)
		if to.Kind == checkpoint.Step { // A script that it takes back runs again, although a follow-up had let it stand.
			p.Round.Standing = p.Round.Standing.from(reached)
		}
		if p.Try.Dirty {
			p.Try.Left = request.TreeChange.To
		}
	} else {
		p.LastGood.Tree = prepared.Good
		p.Undo.Complete = request.Was.State == Complete
		p.renewRetries()
	}
	if p.Undo.Stopped {
		p.Request.Warning = "it holds a part of " + m.title() + ", which a resume undoes before that step runs again"
	} else if p.holdsTries() {
		p.Request.Warning = "it holds work of " + m.title() + " that never passed, which a resume goes on from"
	}
	p.Undo.Notice = m.rollbackNotice()
	m.Changes.Bookmark = &leaving
	m.Begin(work.RollingBack)
}

func (m *Machine) rollbackNotice() string {
	e := m.Plan.Request
	notice := "rolled back to " + e.CheckpointID
	if len(e.Rewind.Paths) > 0 {
		notice = fmt.Sprintf("rolled back %s to %s", Count(len(e.Rewind.Paths), "path"), e.CheckpointID)
	}
	if len(e.Discarded) > 0 {
		notice += ", discarding " + NameSome(e.Discarded)
	}
	if e.Warning != "" {
		notice += "; " + e.Warning
	}
	return notice + "; " + m.HowToUndoRollback()
}

// NameSome joins the first few names.
func NameSome(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (m *Machine) rolledBack(restored work.Restored) {
	p := &m.Plan
	m.WarnOfKept(restored)
	m.Emit(event.PlanRolledBack, "%s", p.Undo.Notice)
	if p.Request.Activity == work.RollingBack { // If not, a later request is waiting.
		m.FinishRollback(restored)
	}
	next := work.Idle
	if p.Undo.Stopped {
		next = SavingFailure
	}
	m.Begin(next)
	switch {
	case p.Paused && p.Undo.Complete && !p.requestWaits():
		p.State, p.Paused = Complete, false
	case p.Paused && !p.requestWaits():
		p.State, p.Halting = Queued, false
		if p.hasCurrentStep() {
			m.step().State = Queued
		}
	case next == work.Idle:
		m.advance()
	}
}
