package plan

import "agentsctl/domain/retention"

// Finished reports false of a plan that could still go on, as an errored or a paused one can.
func (m *Machine) Finished() (retention.Finished, bool) {
	p := m.Plan
	f := retention.Finished{Owner: p.ID, Name: p.Name, Since: p.UpdatedAt, Terminal: p.Terminal, Workspace: p.Sandbox}
	switch e := p.Errand; {
	case p.Try.Leftover != nil:
		f.Reason = "a run that was abandoned may still work in it"
	case p.State == Cancelled && p.Phase == Apply:
		f.Reason = "it was cancelled in the middle of an apply"
	case p.Sandbox == "" && p.Checkpoints > baselineNumber:
		f.Reason = "it was cancelled on the way to its mirror, whose checkpoints have its work"
	case e.Expired && e.Failure != nil:
		f.Reason = e.Failure.Message
	}
	return f, p.Ended() && m.Deletable() == nil
}

// MayHoldWork reports whether only a look at the sandbox can tell if it has changes that were never applied.
func (m *Machine) MayHoldWork() bool {
	return m.Plan.State != Applied && m.Plan.Sandbox != "" && m.settings().Place == ""
}

// Expire deletes a Finished plan. With no request, it leaves no receipt.
func (m *Machine) Expire() {
	if m.Untouched() {
		_ = m.Forget("")
	} else if m.Delete("") == nil {
		m.Plan.Errand.Expired = true
	}
}
