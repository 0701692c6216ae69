package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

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
	if m.Generation > 1 { // The store may have forgotten names that were used.
		place.Workspace += "." + strconv.FormatUint(m.Generation, 36)
	}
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

// depart comes before any change of the plan's terminal.
func (m *Machine) depart() {
	if settings := m.settings(); settings.Source.Dir != "" && !settings.Source.Uploaded && settings.SourceOn == "" {
		settings.SourceOn, m.Changes.Settings = m.Plan.Terminal, &settings
	}
	m.Changes.Moved = true
}

// settleAt makes a place from newPlace the plan's own. Threads stay on the terminal that had them.
func (m *Machine) settleAt(place Place) (left Place) {
	p := &m.Plan
	m.depart()
	left = Place{p.Terminal, p.WorkspaceName()}
	p.Others[len(p.Others)-1] = left
	p.Terminal, p.Workspace, p.Threads = place.Terminal, place.Workspace, nil
	return left
}

func (m *Machine) moved(sandbox string, copied checkpoint.Copied) {
	p := &m.Plan
	left := m.settleAt(p.Errand.To)
	keep := len(copied.Stranded) > 0
	if keep {
		p.Stranded = append(p.Stranded, fmt.Sprintf("its old sandbox, %s on %s, has the only copy of %s", p.Sandbox, left.Terminal, checkpoint.Inline(copied.Stranded)))
	}
	p.Errand.Activity, p.Sandbox = Idle, sandbox
	forwarding, _ := json.Marshal(p) // It has been stored like that.
	m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: left.Terminal, Workspace: left.Workspace, Forwarding: forwarding, Keep: keep})
	m.emit(event.PlanMoved, "moved from %s to %s; the sandbox is %s", left.Terminal, p.Terminal, sandbox)
	m.announce(copied)
	if keep {
		m.emit(event.Warning, "%s, so it stays until the plan is deleted", p.Stranded[len(p.Stranded)-1])
	}
	m.advance(0)
}

// announce says what a sandbox was made without.
func (m *Machine) announce(copied checkpoint.Copied) {
	for _, notice := range copied.Notices {
		m.emit(event.Warning, "%s", notice)
	}
}

// BaselineTravelsWhole reports whether a move or a mirror is to leave out nothing of the first checkpoint. That is so
// once it has been sent anywhere: an upload or a move has already left out what was to stay, and a mirror that
// has all of it would take a path that later checkpoints lack for deleted.
func (m *Machine) BaselineTravelsWhole() bool {
	first, _ := m.Stored.Checkpoint(baselineNumber)
	return m.settings().Source.Uploaded || m.Plan.Workspace != "" || first.Mirror != "" && len(first.MirrorLacks) == 0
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
