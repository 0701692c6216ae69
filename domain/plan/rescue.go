package plan

import (
	"cmp"
	"strings"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/travel"
)

// Rescue returns how the plan would go on if its terminal were gone, and false if it could not.
func (m *Machine) Rescue() (travel.Rescue, bool) {
	p := m.Plan
	to := travel.Choose(p.Mirrors, p.Terminal)
	from, _ := m.Stored.Checkpoint(baselineNumber)
	over := p.State == Applied || p.State == Cancelled || p.Errand.Activity == Applying || p.Errand.Activity == Deleting
	if _, err := m.Stored.Config().Terminal(to); err != nil || from.Mirror != to || over {
		return travel.Rescue{}, false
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
	if p.Try.Dirty && !p.Proposing() || m.Run != nil && m.Run.MayHaveStarted() {
		begun = min(begun+1, p.TotalSteps)
	}
	how := travel.Rescue{Owner: p.ID, Terminal: to, CheckpointID: from.ID, Again: append([]string{}, m.stepNames(from.LastCompleted+1, begun)...)}
	how.LeftOut = from.MirrorLacks
	if from.LastCompleted == p.LastCompleted && from.Tree != p.LastGood.Tree {
		how.Warning = "a later rollback changed its files, and is lost; it waits for you to make that again"
	}
	return how, true
}

// rescue takes the plan to its mirror. One that a person had stopped, or that had failed, waits there.
func (m *Machine) rescue(how travel.Rescue) {
	p := &m.Plan
	if m.dropQueuedRun(); m.Run != nil {
		m.retireRun()
	}
	if left := p.Try.Leftover; left != nil {
		m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: left.Terminal, Run: left})
	}
	waits := p.Doing() == rollingBack || how.Warning != ""
	if e := &p.Errand; e.Activity != Idle {
		if e.Activity == Moving {
			m.leave(e.To)
		}
		e.Activity, e.Failure = Idle, fault.New(fault.Failed, "terminal %s was abandoned, and the plan has gone to %s; ask again", p.Terminal, how.Terminal)
		if p.Phase, p.Paused = e.Was.Phase, e.Was.Paused; e.Was.State != Processing {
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
	p.State, p.Error, p.Interrupted, p.Halting, p.Sandbox, m.Changes.Rescued = Processing, "", false, false, "", true
	m.emit(event.PlanMoved, "terminal %s was abandoned, so the plan goes on from checkpoint %s on %s; steps to run again: %s",
		left.Terminal, how.CheckpointID, p.Terminal, strings.TrimSuffix(cmp.Or(NameSome(how.Again), "none")+"; "+how.Warning, "; "))
	if len(how.LeftOut) > 0 {
		m.emit(event.Warning, "its sandbox there is %s", travel.DescribeLeftOut(how.LeftOut))
	}
	m.begin(Arriving)
}
