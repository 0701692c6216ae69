package plan

import (
	"cmp"
	"fmt"
	"strings"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Abandon implements work.Owner. A plan that has a mirror continues there. Any other plan is errored. If the terminal comes back
// after all, a resume first makes sure that the old run is over.
func (m *Machine) Abandon(terminal string) (loss work.Loss) {
	p := &m.Plan
	if p.Request.Activity == work.Moving && p.Request.To.Terminal == terminal {
		m.DropRequest(fault.New(fault.Failed, "terminal %s was abandoned", terminal))
	}
	if p.Terminal != terminal {
		return loss
	}
	if p.Request.Activity == work.Deleting {
		m.SkipDeletionsOn(terminal)
		return loss
	}
	loss.Rescue = m.findRescue()
	loss.Workspace = loss.Rescue == nil && (p.State == Processing || m.Run != nil)
	if m.HoldsSlot() {
		abandoned := m.AbandonRun()
		loss.Run = abandoned.ID()
		m.noteFailure(m.retireRun(), false)
		p.Try.Dirty, p.Try.Discard, p.Try.Abandoned = true, false, &abandoned
		p.Try.Left = ""
		m.Begin(Reclaiming)
	}
	if loss.Rescue != nil {
		m.rescue(*loss.Rescue)
	} else {
		if p.Sandbox != "" && !p.State.final() {
			p.Wipe = WipePossible
		}
		m.Fail(fmt.Sprintf("terminal %s was abandoned, with this plan's sandbox on it. "+
			"Run the plan's file again with another --terminal, or resume if %[1]s comes back.", terminal))
	}
	return loss
}

func (m *Machine) reclaim() work.Reclaim {
	p := m.Plan
	return work.Reclaim{Workspace: m.Workspace(), Run: *p.Try.Abandoned, Sandbox: p.Sandbox, InAnyRoot: p.Request.Activity == work.Deleting}
}

func (m *Machine) reclaimed(found work.Reclaimed) {
	if found.Wiped && m.Plan.Request.Activity != work.Deleting {
		m.loseSandbox()
		return
	}
	m.Plan.Try.Abandoned = nil
	m.undo()
}

// findRescue returns how the plan can go on from its mirror; nil if it cannot.
func (m *Machine) findRescue() *work.Rescue {
	p := m.Plan
	from, _ := m.Stored.Checkpoint(baselineNumber)
	to := m.Mirror(from).To
	over := p.State == Applied || p.State == Cancelled || p.Request.Activity == work.Applying
	if !m.CanRescueFrom(from) || from.Mirror != to || over {
		return nil
	}
	if good, _ := m.Checkpoint(p.LastGood.CheckpointID); good.Mirror == to {
		from = good
	} else {
		for i := p.LastCompleted; i >= 0 && from.Number == baselineNumber; i-- {
			if record, _ := m.Checkpoint(m.stepAt(i).CheckpointID); record.Mirror == to {
				from = record
			}
		}
	}
	begun := p.NextStep()
	losesTries := p.holdsTries() && from.ID != p.LastGood.CheckpointID
	if p.Try.Dirty && !p.Proposing() || losesTries || m.Run != nil && m.Run.MayHaveStarted() {
		begun++
	}
	if from.ID != p.LastGood.CheckpointID {
		begun = max(begun, p.Round.Until)
	}
	begun = min(begun, p.TotalSteps)
	how := work.RescueFrom(from, m.stepNames(from.LastCompleted+1, begun))
	if from.LastCompleted == p.LastCompleted && from.Tree != p.LastGood.Tree {
		how.Warning = "a later rollback changed its files, and is lost; it waits for you to make that again"
		if losesTries {
			how.Warning = "what was done since its step began is lost; it waits for you to resume it"
		}
	}
	return how
}

// rescue moves the plan to its mirror. A plan that a person had stopped, or that had failed, waits there to be resumed.
func (m *Machine) rescue(how work.Rescue) {
	p := &m.Plan
	m.dropQueuedRun()
	if m.Run != nil {
		m.retireRun()
	}
	if left := p.Try.Abandoned; left != nil {
		m.StopLater(*left)
	}
	waits := p.Request.IsRollback() || how.Warning != ""
	if e := &p.Request; e.Activity != work.Idle {
		if e.Activity == work.Moving {
			m.leave(e.To)
		}
		e.Activity, e.Failure = work.Idle, fault.New(fault.Failed, "terminal %s was abandoned, and the plan has gone to %s; ask again", p.Terminal, how.Terminal)
		p.Phase, p.Paused = e.Was.Phase, e.Was.Paused
		if e.Was.State != Processing {
			p.State = e.Was.State
		}
	}
	if from, _ := m.Checkpoint(how.CheckpointID); from.ID == p.LastGood.CheckpointID {
		m.retire(p.NextStep())
		p.Try, p.LastGood.Tree = Try{}, from.Tree
	} else {
		m.moveTo(from, &Bookmark{})
	}
	left := m.settleAt(m.newPlace(how.Terminal))
	p.Paused, p.Unchecked = p.Paused || waits || p.State == Errored || p.State == Constrained, len(m.settings().Protect) > 0
	p.State = Processing
	p.Error = ""
	p.Interrupted = false
	p.Halting = false
	p.Sandbox = ""
	m.Changes.Rescued = true
	m.Emit(event.PlanMoved, "terminal %s was abandoned, so the plan goes on from checkpoint %s on %s; steps to run again: %s",
		left.Terminal, how.CheckpointID, p.Terminal, strings.TrimSuffix(cmp.Or(NameSome(how.Again), "none")+"; "+how.Warning, "; "))
	if len(how.LeftOut) > 0 {
		m.Emit(event.Warning, "its sandbox there is %s", work.DescribeLeftOut(how.LeftOut))
	}
	m.Begin(Arriving)
}

func (m *Machine) recover() work.Recover {
	p := m.Plan
	return work.Recover{Workspace: m.Workspace(), Mirror: p.Terminal, Lost: p.ID, Tree: p.LastGood.Tree, Trees: m.allTrees(), Unseen: true}
}

func (m *Machine) recovered(made work.Prepared) {
	m.Plan.Sandbox = made.Dir
	m.Emit(event.PlanPrepared, "sandbox %s", made.Dir)
	m.advance()
}
