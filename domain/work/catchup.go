package work

import (
	"cmp"

	"agentsctl/domain/fault"
	"agentsctl/domain/run"
)

// A store that is restored from a backup knows nothing of the runs that were launched after the backup. Each run's directory
// keeps its owner's Bookkeeping, from which the owner catches up. This file has the rules for the owner's current run.

// LastKnownRun returns the number of the last run that is known to have started or ended. Any later launch is news. A marker is
// not enough, since that launch may have been fenced, and made again in another directory.
func (m *Machine) LastKnownRun() int {
	if m.Run != nil && m.Run.StartedAt.IsZero() {
		return m.base.Runs - 1
	}
	return m.base.Runs
}

// AdoptRun makes a run that was launched after the backup the owner's current one. The run is then
// treated like any launch that is in doubt. succeeded is as in OvertakeRun.
func (m *Machine) AdoptRun(launched run.Run, succeeded bool) {
	if m.Run != nil && m.Run.Number != launched.Number {
		// An owner leaves a terminal under a live run only when that terminal is abandoned.
		if m.Run.HoldsSlot() && m.Run.Terminal != launched.Terminal {
			m.StopLater(*m.Run)
		}
		m.OvertakeRun(succeeded)
	}
	m.Run = &launched
}

// OvertakeRun finishes the owner's run, which later records show to be over. The run counts as lost unless those records also
// show that it succeeded.
func (m *Machine) OvertakeRun(succeeded bool) {
	r := *m.Run
	if r.Phase != run.Ended {
		r.Phase, r.StartedAt, r.EndedAt = run.Ended, cmp.Or(r.StartedAt, r.QueuedAt), m.Now
		if !succeeded {
			r.Result = run.Result{Class: run.Lost, Detail: "its result was not in the backup"}
		}
	}
	m.Run = nil
	m.changes.Finished = &r
}

// OvertakeRequest gives up a request that was in progress in the backup, so that its client gets an answer.
// It returns the request that the owner is to keep.
func (m *Machine) OvertakeRequest() Request {
	if !m.request.InProgress() {
		return Request{}
	}
	m.GiveUpRequest(fault.New(fault.Refused, "the store was restored from a backup, and the %s has gone on since; look at it, and ask again if need be", m.rules.Noun()))
	return *m.request
}

// CaughtUpWith returns later, with each counter raised to at least its value in b.
func (b Base) CaughtUpWith(later Base) Base {
	later.Era = max(later.Era, b.Era)
	later.Runs = max(later.Runs, b.Runs)
	later.Checkpoints = max(later.Checkpoints, b.Checkpoints)
	return later
}
