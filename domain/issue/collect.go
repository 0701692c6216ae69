package issue

import (
	"cmp"
	"strings"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// checkpointWait is how long a run's result is held back for its checkpoint, before it is posted anyway.
const checkpointWait = 30 * time.Second

// Collectable reports whether Collect has anything to do.
func (m *Machine) Collectable() bool {
	r := m.Run
	return r != nil && !m.Issue.Halted && (r.Phase == run.Ended || r.Phase == run.Running && !m.Issue.Turn.Announced)
}

// Collect handles the start of the issue's run, and its end, once each.
func (m *Machine) Collect() {
	if !m.Collectable() {
		return
	}
	m.announce()
	if m.Run.Phase == run.Ended {
		m.collect()
		m.Settle()
	}
}

func (m *Machine) announce() {
	r, turn := m.Run, m.Issue.Turn
	if turn.Announced || r.StartedAt.IsZero() {
		return
	}
	var move StateChange
	turn.Announced = true
	if turn.Overruled == nil && m.Issue.expectedItem().State != InProgress {
		move.To = InProgress
	}
	if withheld := turn.Withheld.in(config.English); withheld != "" {
		m.Emit(event.Warning, "run %s: %s", r.ID(), withheld)
	}
	m.post(r.ID()+":start", move, m.startNotice(*r, *turn)...)
}

func (m *Machine) collect() {
	i, r, turn := &m.Issue, *m.Run, *m.Issue.Turn
	owed, pending := i.Again, len(i.Outbox)
	i.Turn, m.Run, m.Changes.Finished = nil, nil, &r
	m.Begin(work.Idle)
	if turn.Hook != "" {
		m.hookEnded(r, turn)
		return
	}
	i.Again = nil
	if r.StartedAt.IsZero() {
		m.neverStarted(r, turn, owed)
		return
	}
	tag, written := tagOf(r.Result)
	r.Result.Usage, i.Ready = m.recordOnThread(turn, r), Ready{}
	i.Unused = nil
	m.spend(r.Result.Usage)
	entry := Entry{Run: r.ID(), Round: turn.Round, Agent: turn.Agent, Terminal: r.Terminal, Tag: tag, Message: r.Result.Message, Container: r.Container, Usage: r.Result.Usage, At: m.Now}
	if tag == "" {
		entry.Failure, entry.Message = r.Result.Class, ""
	}
	m.remember(entry)
	m.Emit(event.IssueResult, "run %s: %s", r.ID(), strings.TrimSuffix(entry.Outcome()+" "+r.Result.Detail, " "))

	if tag != "" {
		m.conclude(r, turn, tag, written)
	} else {
		m.fail(r, turn)
	}
	if i.Workspace().checkpointed() {
		for n := pending; n < len(i.Outbox); n++ {
			i.Outbox[n].NotBefore = m.Now.Add(checkpointWait)
		}
	}
	if m.closeWith(config.AfterRun, i.Workspace(), turn.Choice, "AGENTS_OUTCOME="+cmp.Or(string(tag), string(r.Result.Class))) {
		m.Run.QueuedAt = r.QueuedAt // The hook keeps the queue position of the run that it follows.
	} else {
		m.beginSaving()
	}
}

func resultKey(r run.Run) string { return r.ID() + ":result" }

// neverStarted handles a run that was withdrawn or abandoned, or whose container or every launch failed.
func (m *Machine) neverStarted(r run.Run, turn Turn, owed *Again) {
	switch delays := m.Stored.Config().Runs.RetryAfter; {
	case turn.Overruled != nil:
	case r.Result.Class != run.Env:
		m.Issue.Again = owed
	case owed != nil && r.Fenced > 0 && len(delays) > 0:
		m.Issue.Again = &Again{CutOff: owed.CutOff, NotBefore: m.Now.Add(delays[len(delays)-1].Duration)}
	default:
		m.handOverFailure(resultKey(r), m.failure(r)...)
	}
}

// conclude handles a round that ended with a tag.
func (m *Machine) conclude(r run.Run, turn Turn, tag Tag, written bool) {
	i, comment := &m.Issue, m.resultComment(r, turn, written)
	i.Rebuilt, i.Retries = false, 0
	switch {
	case turn.Overruled != nil:
		m.post(resultKey(r), StateChange{}, append(comment, m.say(leftAlone))...)
	case tag == TagReview && m.delivers(i.Workspace()):
		m.post(resultKey(r), StateChange{}, comment...)
		m.offer(r, turn)
	case tag == TagReview:
		m.handOver(resultKey(r), Review, comment...)
	case tag != TagProgress:
		m.handOver(resultKey(r), Waiting, comment...)
	case i.Streak+1 >= m.project().MaxProgressRounds:
		m.handOver(resultKey(r), Waiting, append(comment, m.notice(tooMuchProgress, i.Streak+1))...)
	default:
		i.Streak++
		m.post(resultKey(r), StateChange{To: Todo}, comment...)
	}
}

// fail handles a run that ended without a tag.
func (m *Machine) fail(r run.Run, turn Turn) {
	i, class, key, delays := &m.Issue, r.Result.Class, resultKey(r), m.Stored.Config().Runs.RetryAfter
	switch {
	case turn.Overruled != nil:
		m.overruled(r, *turn.Overruled)
	case i.Workspace().Abandoned && i.Replacement != nil:
		i.Again = &Again{}
		m.post(key, StateChange{}, m.notice(rescued, r.ID(), r.Terminal, i.Replacement.RestoreSource.CheckpointID, i.Replacement.RestoreSource.Mirror))
	case i.Workspace().Abandoned:
		i.Again = &Again{}
		m.post(key, StateChange{}, m.notice(abandoned, r.ID(), r.Terminal))
	case class == run.UsageLimit: // The dispatcher delays the run until its hold on the agent lifts.
		i.Again = &Again{CutOff: class}
		m.post(key, StateChange{}, m.failure(r, m.say(waitsForLimit, turn.Agent, r.Terminal))...)
	case class == run.Capped:
		m.stoppedAtCap(r)
	case class.IsCutOff() && i.Retries < len(delays):
		delay := delays[i.Retries].Duration
		i.Again = &Again{CutOff: class, NotBefore: m.Now.Add(delay)}
		i.Retries++
		m.post(key, StateChange{}, m.failure(r, m.say(retrying, i.Retries, len(delays), short(delay)))...)
	case (class == run.Crash || class == run.ThreadLost) && turn.Continues != "" && !i.Rebuilt:
		i.Again, i.Rebuilt, i.Thread.Ended = &Again{}, true, cmp.Or(i.Thread.Ended, Crashed)
		m.post(key, StateChange{}, m.failure(r, m.say(rebuilding))...)
	default:
		m.handOverFailure(key, m.failure(r, m.remedy(r, turn)...)...)
		if class == run.Env {
			i.Shut = turn.Groups
		}
	}
}

func (m *Machine) overruled(r run.Run, how Overruled) {
	switch {
	case r.Result.Class != run.Stopped:
		m.post(resultKey(r), StateChange{}, m.failure(r, m.say(leftAlone))...)
	case how.MovedTo != "":
		m.post(resultKey(r)+asideSuffix, StateChange{}, m.notice(stoppedByMove, r.ID(), inline(how.MovedTo)))
	case how.Unassigned:
		m.post(resultKey(r)+asideSuffix, StateChange{}, m.notice(stoppedByUnassign, r.ID()))
	}
}
