package plan

import (
	"cmp"
	"fmt"
	"strconv"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// Place is a workspace on a terminal.
type Place struct {
	Terminal  string `json:"terminal"`
	Workspace string `json:"workspace"`
}

// WorkspaceName is the plan's id until it moves.
func (p Plan) WorkspaceName() string { return cmp.Or(p.Workspace, p.ID) }

func (p Plan) hasMoved() bool { return p.Workspace != "" && !p.Remade }

// newPlace picks a new workspace name on a terminal, so that no late request for an earlier workspace can reach the new one.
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
	m.CleanUpLater(work.Cleanup{Terminal: place.Terminal, Workspace: place.Workspace})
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
	case p.Request.InProgress():
		return m.ErrOccupied("moved")
	case p.Request.Activity == work.Applying:
		return p.halfApplied("moved")
	case to == p.Terminal:
		return refuse("it is on " + to + " already")
	case settings.Container.IsNamed():
		return refuse("its container, " + string(settings.Container) + ", stays on " + p.Terminal)
	case !p.Undoable:
		return m.CheckKeepsCheckpoints("moved")
	case m.Stored.Upgrading():
		return refuse("a node of the cluster has yet to be upgraded; finish the upgrade first")
	case p.Sandbox == "":
		return refuse("it has no sandbox; resume it, or run its file again with --terminal " + to)
	case p.Request.Activity == work.RollingBack:
		return refuse("its rollback was cut short; first: agentsctl plan resume " + p.ID)
	}
	for i := p.NextStep(); i < p.TotalSteps; i++ {
		if step := m.stepAt(i).Spec; step.Container.IsNamed() {
			return refuse(fmt.Sprintf("the container of its step %s stays on %s", step.Name, p.Terminal))
		}
	}
	m.BeginRequest(work.Request{Activity: work.Moving})
	p.Request.To = m.newPlace(to)
	m.unpause()
	p.renewRetries()
	m.Emit(event.MoveBegun, "moving from %s to %s", p.Terminal, to)
	m.WithdrawRun()
	return nil
}

// depart records that the plan is leaving its terminal. It must be called before Plan.Terminal changes.
func (m *Machine) depart() {
	if settings := m.settings(); settings.Source.Dir != "" && !settings.Source.Uploaded && settings.SourceOn == "" {
		settings.SourceOn, m.Changes.Settings = m.Plan.Terminal, &settings
	}
	m.Changes.Moved = true
	m.Plan.ByHand = nil // What git ignores stays behind, and Stranded then speaks for it.
}

// settleAt makes a place from newPlace the plan's current one, and returns the place that the plan left. It clears the agents'
// threads, which stay on the old terminal.
func (m *Machine) settleAt(place Place) (left Place) {
	p := &m.Plan
	m.depart()
	left = Place{p.Terminal, p.WorkspaceName()}
	p.Others[len(p.Others)-1] = left
	p.Terminal = place.Terminal
	p.Workspace = place.Workspace
	p.Remade, p.Wipe = false, ""
	p.Threads = nil
	p.Try.FailedCheck = ""
	if p.Try.Return != nil {
		p.Try.Return = &Return{To: p.Try.Return.To, Reason: p.Try.Return.Reason}
	}
	return left
}

// relocate returns the operation of a move. It copies every checkpoint, and the sandbox as it is now, including the paths that
// checkpoints exclude.
func (m *Machine) relocate() work.Relocate {
	to := m.Workspace()
	to.Name, to.Terminal = m.Plan.Request.To.Workspace, m.Plan.Request.To.Terminal
	return work.Relocate{Selection: m.Selection(checkpoint.Record{}), To: to, Trees: m.allTrees()}
}

func (m *Machine) allTrees() []string {
	trees := append([]string{m.Plan.Baseline, m.Plan.LastGood.Tree}, m.Trees()...)
	if m.Plan.Try.Left != "" {
		trees = append(trees, m.Plan.Try.Left)
	}
	return trees
}

func (m *Machine) moved(made work.Prepared) {
	p, sandbox, copied := &m.Plan, made.Dir, made.Copied
	left := m.settleAt(p.Request.To)
	keep := len(copied.Stranded) > 0
	if keep {
		p.Stranded = append(p.Stranded, fmt.Sprintf("its old sandbox, %s on %s, has the only copy of %s", p.Sandbox, left.Terminal, checkpoint.Inline(copied.Stranded)))
	}
	p.Request.Activity, p.Sandbox = work.Idle, sandbox
	forwarding, _ := json.Marshal(p) // The plan has been stored as JSON, so it encodes.
	m.CleanUpLater(work.Cleanup{Terminal: left.Terminal, Workspace: left.Workspace, Forwarding: forwarding, Keep: keep})
	m.Emit(event.PlanMoved, "moved from %s to %s; the sandbox is %s", left.Terminal, p.Terminal, sandbox)
	m.AnnounceCopy(copied)
	if keep {
		m.Emit(event.Warning, "%s, so it stays until the plan is deleted", p.Stranded[len(p.Stranded)-1])
	}
	m.advance()
}

// Selection implements work.Owner. Once the first checkpoint has been sent anywhere, it is sent in full, for two reasons. An
// upload or a move has already left out the paths that were to stay. And a mirror that has the full first checkpoint would treat
// a path that later checkpoints lack as deleted.
func (m *Machine) Selection(checkpoint.Record) work.Selection {
	first, _ := m.Stored.Checkpoint(baselineNumber)
	settings := m.settings()
	whole := settings.Source.Uploaded || m.Plan.hasMoved() || first.Mirror != "" && len(first.MirrorLacks) == 0
	return work.Selection{Workspace: m.Workspace(), Baseline: m.Plan.Baseline, Whole: whole, Rules: settings.Copy}
}

// Mirror implements work.Rules. The copies keep their place when the plan moves.
func (m *Machine) Mirror(checkpoint.Record) work.Copy {
	return work.CopyOf(m.Plan.ID, m.Plan.Terminal, m.Plan.Mirrors)
}
