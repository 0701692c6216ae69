package plan

import (
	"cmp"

	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// DeleteCommand implements work.DeletionRules.
func (m *Machine) DeleteCommand() string { return "agentsctl plan delete " + m.Plan.ID }

// CheckAtRest implements work.DeletionRules.
func (m *Machine) CheckAtRest(bool) error {
	switch p := m.Plan; {
	case p.Request.Activity == work.Applying:
		return p.halfApplied("deleted")
	case p.State == Cancelled && m.Run != nil:
		return fault.New(fault.Refused, "plan %s cannot be deleted until its run %s is confirmed stopped; "+
			"wait, or if the terminal is gone: agentsctl terminal abandon %s", p.ID, m.Run.ID(), p.Terminal)
	case p.Driven() || m.HoldsSlot():
		return fault.New(fault.Refused, "plan %s is running, so it cannot be deleted; first: agentsctl plan cancel %[1]s", p.ID)
	}
	return nil
}

// EndWork implements work.DeletionRules. The plan is cancelled first, so that it
// cannot go on with a part of its sandbox if the deletion fails.
func (m *Machine) EndWork() {
	if !m.Plan.State.final() {
		m.cancel()
	}
}

// BeforeDeletion implements work.DeletionRules. A plan has no hooks.
func (m *Machine) BeforeDeletion() {}

// Workspaces implements work.DeletionRules. A plan that was never started has none, unless its source was uploaded.
func (m *Machine) Workspaces() []work.Workspace {
	if m.Plan.Phase == Action && !m.settings().Source.Uploaded {
		return nil
	}
	return []work.Workspace{m.Workspace()}
}

// DropWorkspace implements work.DeletionRules. A plan has only one, and is erased with it.
func (m *Machine) DropWorkspace(string) {}

// Erase implements work.DeletionRules.
func (m *Machine) Erase() {
	p := m.Plan
	for _, place := range p.Others {
		m.CleanUpLater(work.Cleanup{Terminal: place.Terminal, Workspace: place.Workspace, Logs: true})
	}
	if p.Checkpoints > 0 {
		m.DropMirrors(p.ID, p.Mirrors)
	}
	if p.Request.Expired {
		m.Emit(event.PlanDeleted, "plan %s (%s) deleted, as it was older than `retention`", p.Name, p.ID)
	} else {
		m.Emit(event.PlanDeleted, "plan %s (%s) deleted", p.Name, p.ID)
	}
}

// DescribeFinished implements work.Rules. An errored or a paused plan could still go on.
func (m *Machine) DescribeFinished(f *work.Finished) bool {
	p := m.Plan
	f.Name, f.Workspace = p.Name, p.Sandbox
	switch {
	case p.Try.Abandoned != nil:
		f.Reason = "a run that was abandoned may still work in it"
	case p.State == Cancelled && p.Phase == Apply:
		f.Reason = "it was cancelled in the middle of an apply"
	case p.Sandbox == "" && p.Checkpoints > baselineNumber:
		f.Reason = "it was cancelled on the way to its mirror, whose checkpoints have its work"
	case len(p.Stranded) > 0:
		f.Reason = p.Stranded[0]
	}
	return p.Ended()
}

// Searches implements work.Owner. It makes the same comparison as `plan diff`, so a person's own edits in the sandbox count too.
func (m *Machine) Searches() []work.Search {
	p, search := m.Plan, work.Search{Workspace: m.Workspace()}
	if len(m.Workspaces()) == 0 {
		return nil
	}
	if p.Sandbox == "" || search.Place != "" {
		return []work.Search{search}
	}
	search.Refs, search.Source = true, m.SourceHere()
	search.Delivery = new(m.Delivery(ApplyOptions{IncludeIgnored: p.Request.Apply.IncludeIgnored}))
	search.Clone, search.Built = work.Clone{Base: p.Commit}, true
	search.EndedAt = p.LastGood.Tree
	search.ByHand = p.ByHand
	if p.State == Applied {
		// If the sandbox was never saved after the steps, any change since the start may be a person's.
		search.AppliedAt = cmp.Or(p.LastGood.Tree, p.Baseline)
		search.LeftOut = p.Delivered.Ignored > 0 || p.Delivered.Branch != ""
	}
	return []work.Search{search}
}
