package issue

import "agentsctl/domain/work"

// The activities that only an issue has.
const (
	// Fetching brings other people's commits into the workspace before a round.
	Fetching work.Activity = "fetching"
	// Noting lists the workspace's files before and after a set-up hook, to learn which files the hook made.
	Noting work.Activity = "noting"
	// Searching looks in the workspace of a merged pull request for work that the merge lacks.
	Searching work.Activity = "searching"
	// Freeing removes the workspace of a merged pull request.
	Freeing work.Activity = "freeing"
)

// activities has a handler for each activity that needs a terminal. Its three methods describe the operation, handle the result,
// and handle a failure.
var activities = work.Activities[*Machine]{
	work.Preparing: work.Handle((*Machine).prepare, (*Machine).prepared, (*Machine).notPrepared),
	Fetching:       work.Handle((*Machine).fetch, (*Machine).fetched, (*Machine).notFetched),
	Noting:         work.Handle((*Machine).noteFiles, (*Machine).noted, (*Machine).notNoted),
	work.Saving:    work.Handle((*Machine).save, (*Machine).saved, (*Machine).notSaved),
	work.Pushing:   work.Handle((*Machine).push, (*Machine).pushed, (*Machine).notPushed),
	Searching:      work.Handle((*Machine).searchMerged, (*Machine).searched, (*Machine).notSearched),
	Freeing:        work.Handle((*Machine).free, (*Machine).freed, (*Machine).notFreed),

	work.PreparingRollback: work.Handle((*Machine).PrepareRollback, (*Machine).rollbackPrepared, (*Machine).FailRequest),
	work.RollingBack:       work.Handle((*Machine).restore, (*Machine).rolledBack, (*Machine).FailRequest),
	work.Deleting:          work.Handle((*Machine).NextDeletion, (*Machine).WorkspaceDeleted, (*Machine).FailRequest),
}

// CurrentActivity returns the activity that needs a terminal now, or work.Idle. A person's request
// waits until the issue's own activity is over.
func (m *Machine) CurrentActivity() work.Activity {
	switch i := m.Issue; {
	case i.Halted || i.Activity == work.Working:
		return work.Idle
	case i.Activity != work.Idle:
		return i.Activity
	case i.Request.InProgress():
		return i.Request.Activity
	}
	return work.Idle
}

// Due implements work.Owner.
func (m *Machine) Due() work.Operation { return activities.Due(m, m.CurrentActivity()) }

// Finish implements work.Owner.
func (m *Machine) Finish(outcome work.Outcome) {
	if activities.Finish(m, m.CurrentActivity(), outcome) {
		m.Settle()
	}
}

// HasUnsavedWork reports whether the issue is saving, pushing or noting the work of a run that has just ended. That work would be lost
// if the terminal were lost.
func (i Issue) HasUnsavedWork() bool {
	return i.Activity == work.Saving || i.Activity == work.Pushing || i.Activity == Noting
}
