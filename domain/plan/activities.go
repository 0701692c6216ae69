package plan

import (
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// The activities that only a plan has.
const (
	// Deciding has a run for the step's `if`.
	Deciding work.Activity = "deciding"
	// Diffing writes the diff that a review is given.
	Diffing work.Activity = "diffing"
	// Returning checkpoints the sandbox, and takes the plan back to a step with the files as they are.
	Returning work.Activity = "returning"
	// Verifying has a run for the step's check.
	Verifying work.Activity = "verifying"
	// SavingTry checkpoints a try that fell short, for the next one to go on from.
	SavingTry work.Activity = "saving_try"
	// SavingFailure checkpoints what a failed step left, before that is undone.
	SavingFailure work.Activity = "saving_failure"
	// SavingCutOff stores what an agent left that was cut off, to tell that from what a person changes afterwards.
	SavingCutOff work.Activity = "saving_cut_off"
	// Restoring takes the sandbox back to the last good checkpoint.
	Restoring work.Activity = "restoring"
	// Reviewing checks whether an agent that was only to propose steps has changed the sandbox.
	Reviewing work.Activity = "reviewing"
	// Checking looks for a person's edits, and for changes to protected paths, before the next step starts.
	Checking work.Activity = "checking"
	// Reclaiming makes sure that a run on an abandoned terminal is over.
	Reclaiming work.Activity = "reclaiming"
	// Arriving makes the sandbox again, from the mirror of a terminal that is gone.
	Arriving work.Activity = "arriving"
)

// activities has a handler for each activity that needs a terminal. Its three methods describe the operation, handle the result,
// and handle a failure.
var activities = work.Activities[*Machine]{
	work.Preparing: work.Handle((*Machine).prepare, (*Machine).prepared, failsWith("making the sandbox")),
	work.Saving:    work.Handle((*Machine).save, (*Machine).completeStep, failsStepWith("the checkpoint after")),
	SavingTry:      work.Handle((*Machine).saveTry, (*Machine).trySaved, failsStepWith("the checkpoint after")),
	SavingFailure:  work.Handle((*Machine).saveFailure, (*Machine).failureSaved, failsStepWith("the checkpoint after")),
	SavingCutOff:   work.Handle((*Machine).saveCutOff, (*Machine).cutOffSaved, (*Machine).cutOffNotSaved),
	Diffing:        work.Handle((*Machine).writeDiff, (*Machine).diffWritten, failsStepWith("making the diff for")),
	Returning:      work.Handle((*Machine).saveToReturn, (*Machine).goBack, failsWith("the checkpoint before going back")),
	Restoring:      work.Handle((*Machine).restore, (*Machine).undone, failsStepWith("undoing")),
	Reviewing:      work.Handle((*Machine).save, (*Machine).acceptProposal, failsStepWith("the checkpoint after")),
	Checking:       work.Handle((*Machine).check, (*Machine).checked, failsWith("looking for changes in the sandbox")),
	Reclaiming:     work.Handle((*Machine).reclaim, (*Machine).reclaimed, failsWith("stopping the abandoned run")),
	Arriving:       work.Handle((*Machine).recover, (*Machine).recovered, failsWith("making the sandbox")),

	work.PreparingRollback: work.Handle((*Machine).prepareRollback, (*Machine).rewind, (*Machine).FailRequest),
	work.RollingBack:       work.Handle((*Machine).restore, (*Machine).rolledBack, failsWith("the rollback was cut short: restoring the sandbox")),
	work.Staging:           work.Handle((*Machine).stage, (*Machine).staged, (*Machine).FailRequest),
	work.Applying:          work.Handle((*Machine).write, (*Machine).written, (*Machine).writeFailed),
	work.Pushing:           work.Handle((*Machine).push, (*Machine).pushed, (*Machine).FailRequest),
	work.Moving:            work.Handle((*Machine).relocate, (*Machine).moved, (*Machine).FailRequest),
	work.Deleting:          work.Handle((*Machine).NextDeletion, (*Machine).WorkspaceDeleted, (*Machine).FailRequest),
}

// CurrentActivity returns the activity of the plan's request, once the request no longer has to wait for the current step.
// Otherwise it returns the plan's own activity.
func (m *Machine) CurrentActivity() work.Activity {
	if m.requestIsDue() {
		return m.Plan.Request.Activity
	}
	return m.Plan.Activity
}

// Due implements work.Owner.
func (m *Machine) Due() work.Operation {
	activity := m.CurrentActivity()
	if !m.Plan.Driven() || activity == work.Moving && m.Stored.Upgrading() {
		return nil
	}
	return activities.Due(m, activity)
}

// Finish implements work.Owner.
func (m *Machine) Finish(outcome work.Outcome) {
	if m.Plan.State == Processing && !m.findsSandboxGone(outcome) {
		activities.Finish(m, m.CurrentActivity(), outcome)
	}
}

// failsWith returns a failure handler that errors the plan, with a message that says what the plan was doing.
func failsWith(doing string) func(*Machine, *fault.Error) {
	return func(m *Machine, cause *fault.Error) { m.Fail(doing + " failed: " + cause.Message) }
}

// failsStepWith is failsWith for an operation on the current step. The message names the step.
func failsStepWith(doing string) func(*Machine, *fault.Error) {
	return func(m *Machine, cause *fault.Error) { failsWith(doing+" "+m.title())(m, cause) }
}
