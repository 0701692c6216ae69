package plan

import (
	"cmp"
	"fmt"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/travel"
)

// Place is a workspace on a terminal.
type Place struct {
	Terminal  string `json:"terminal"`
	Workspace string `json:"workspace"`
}

// WorkspaceName is the plan's id until it moves.
func (p Plan) WorkspaceName() string { return cmp.Or(p.Workspace, p.ID) }

// newPlace names a workspace that no late request for an earlier one can reach.
func (m *Machine) newPlace(terminal string) Place {
	p := &m.Plan
	place := Place{terminal, fmt.Sprintf("%s.%d", p.ID, len(p.Others)+2)}
	p.Others = append(p.Others, place)
	return place
}

func (m *Machine) leave(place Place) {
	m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: place.Terminal, Workspace: place.Workspace})
}

// leaveAll is for a plan that is deleted.
func (m *Machine) leaveAll() {
	for _, place := range m.Plan.Others {
		m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: place.Terminal, Workspace: place.Workspace, Logs: true})
	}
	if m.Plan.Checkpoints > 0 {
		for _, mirror := range m.Plan.Mirrors {
			m.leave(Place{mirror, travel.MirrorOf(m.Plan.ID)})
		}
	}
}

// Move has the plan taken to another terminal, where it goes on. A step that is running is stopped and undone first.
func (m *Machine) Move(to string) error {
	p, settings := &m.Plan, m.settings()
	refuse := func(why string) error { return fault.New(fault.Refused, "plan %s cannot be moved: %s", p.ID, why) }
	if _, err := m.Stored.Config().Terminal(to); err != nil {
		return err
	}
	switch {
	case p.State.final() || p.Phase == Action:
		return p.refusal("moved")
	case p.Occupied():
		return p.occupied("moved")
	case p.Errand.Activity == Applying:
		return p.halfApplied("moved")
	case to == p.Terminal:
		return refuse("it is on " + to + " already")
	case settings.Container.IsNamed():
		return refuse("its container, " + string(settings.Container) + ", stays on " + p.Terminal)
	case !p.Undoable:
		return p.keepsNothing("moved")
	case p.Sandbox == "":
		return refuse("it has no sandbox; resume it, or run its file again with --terminal " + to)
	case p.Errand.Activity == RollingBack:
		return refuse("its rollback was cut short; first: agentsctl plan resume " + p.ID)
	}
	for i := p.NextStep(); i < p.TotalSteps; i++ {
		if step := m.stepAt(i).Spec; step.Container.IsNamed() {
			return refuse(fmt.Sprintf("the container of its step %s stays on %s", step.Name, p.Terminal))
		}
	}
	m.undertake(Errand{Activity: Moving, To: m.newPlace(to)})
	p.Paused = false
	p.Try.renew()
	m.emit(event.MoveBegun, "moving from %s to %s", p.Terminal, to)
	m.withdrawRun()
	return nil
}

// settleAt makes a place from newPlace the plan's own. Threads stay on the terminal that had them.
func (m *Machine) settleAt(place Place) (left Place) {
	p, settings := &m.Plan, m.settings()
	if settings.Source.Dir != "" && !settings.Source.Uploaded && settings.SourceOn == "" {
		settings.SourceOn, m.Changes.Settings = p.Terminal, &settings
	}
	left = Place{p.Terminal, p.WorkspaceName()}
	p.Others[len(p.Others)-1] = left
	p.Terminal, p.Workspace, p.Threads, m.Changes.Moved = place.Terminal, place.Workspace, nil, true
	return left
}

func (m *Machine) moved(sandbox string) {
	p := &m.Plan
	left := m.settleAt(p.Errand.To)
	m.leave(left)
	p.Errand.Activity, p.Sandbox = Idle, sandbox
	m.emit(event.PlanMoved, "moved from %s to %s; the sandbox is %s", left.Terminal, p.Terminal, sandbox)
	m.advance(0)
}

// AbandonDestination gives up a move to a terminal that is gone.
func (m *Machine) AbandonDestination(terminal string) {
	if e := m.Plan.Errand; e.Activity == Moving && e.To.Terminal == terminal {
		m.dropErrand(fault.New(fault.Failed, "terminal %s was abandoned", terminal))
	}
}

// Mirror returns where one of the plan's checkpoints belongs besides; no terminal if nowhere.
func (m *Machine) Mirror(checkpoint.Record) travel.Copy {
	p := m.Plan
	return travel.Copy{From: p.Terminal, To: travel.Choose(p.Mirrors, p.Terminal), Workspace: travel.MirrorOf(p.ID)}
}

// Mirrored is nil for a plan that has no mirror now.
func (m *Machine) Mirrored() *travel.Mirror {
	if to := travel.Choose(m.Plan.Mirrors, m.Plan.Terminal); to != "" {
		return new(travel.Standing(to, m.Plan.Checkpoints, m.Stored.Checkpoint))
	}
	return nil
}

// Rescue returns how the plan would go on if its terminal were gone, and false if it could not.
func (m *Machine) Rescue() (travel.Rescue, bool) {
	p := m.Plan
	to := travel.Choose(p.Mirrors, p.Terminal)
	from, _ := m.Stored.Checkpoint(baselineNumber)
	if _, err := m.Stored.Config().Terminal(to); err != nil || from.Mirror != to || p.State.final() || p.Errand.Activity == Applying || p.Errand.Activity == Deleting {
		return travel.Rescue{}, false
	}
	for i := p.LastCompleted; i >= 0 && from.Number == baselineNumber; i-- {
		if record, _ := m.Checkpoint(m.stepAt(i).CheckpointID); record.Mirror == to {
			from = record
		}
	}
	begun := p.NextStep()
	if p.Try.Dirty && !p.Proposing() || m.Run != nil && m.Run.MayHaveStarted() {
		begun = min(begun+1, p.TotalSteps)
	}
	return travel.Rescue{Owner: p.ID, Terminal: to, CheckpointID: from.ID, Again: append([]string{}, m.stepNames(from.LastCompleted+1, begun)...)}, true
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
	if e := &p.Errand; e.Activity != Idle {
		if e.Activity == Moving {
			m.leave(e.To)
		}
		e.Activity, e.Failure = Idle, fault.New(fault.Failed, "terminal %s was abandoned, and the plan has gone to %s; ask again", p.Terminal, how.Terminal)
		if p.Phase, p.Paused = e.Was.Phase, e.Was.Paused; e.Was.State != Processing {
			p.State = e.Was.State
		}
	}
	from, _ := m.Checkpoint(how.CheckpointID)
	m.moveTo(from, &Bookmark{})
	left := m.settleAt(m.newPlace(how.Terminal))
	p.Paused = p.Paused || p.State == Errored
	p.State, p.Error, p.Interrupted, p.Halting, p.Sandbox, m.Changes.Rescued = Processing, "", false, false, "", true
	m.emit(event.PlanMoved, "terminal %s was abandoned, so the plan goes on from checkpoint %s on %s; steps to run again: %s",
		left.Terminal, from.ID, p.Terminal, cmp.Or(NameSome(how.Again), "none"))
	m.begin(Arriving)
}
