package plan

import (
	"cmp"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// NotUploaded is the reason of the refusal to start a plan whose source has yet to be sent.
const NotUploaded = "not_uploaded"

// Uploaded records the trees that were uploaded to the plan's terminal: one of the source, and one of its files' times.
func (m *Machine) Uploaded(tree, times string) {
	if m.Plan.Phase == Action && m.settings().Source.Uploaded {
		m.Plan.Seed, m.Plan.SeedTimes = tree, times
	}
}

// OutOfReach returns why the terminal cannot apply the plan; nil if it can.
func (m *Machine) OutOfReach() error {
	switch p, s := m.Plan, m.settings(); {
	case p.AwaitsClient():
		return p.halfApplied("applied by its terminal")
	case m.SourceAtClient():
		return fault.Refusal("source_elsewhere", "the source of plan %s is on the machine that started it; there: agentsctl plan apply %[1]s", p.ID)
	case s.Source.Dir != "" && m.SourceHere() == "":
		return fault.Refusal("source_elsewhere", "the source of plan %s is on %s, and the plan has moved to %s; first `agentsctl plan move %[1]s --to %[2]s`, "+
			"or apply it to a directory on this machine, with --to DIR", p.ID, s.SourceOn, p.Terminal)
	}
	return nil
}

// AwaitsClient reports whether an apply at a client has begun, and has not been seen to end.
func (p Plan) AwaitsClient() bool { return p.Request.Activity == work.Applying && p.Request.Dir != "" }

// CancelledAtClient reports whether the plan was cancelled during an apply at a client, and that apply has yet to be undone.
func (p Plan) CancelledAtClient() bool {
	return p.State == Cancelled && p.Phase == Apply && p.Request.Dir != "" && p.Request.Activity == work.Idle
}

// Staged is an apply that a client has checked against a directory on its own machine.
type Staged struct {
	// Intent is the plan's intent at the time when its changes were read.
	Intent    uint64               `json:"intent"`
	Dir       string               `json:"dir"`
	Delivered checkpoint.Delivered `json:"delivered"`
	// BranchMade says that the client has made the branch that it announced with the same call.
	BranchMade bool `json:"branch_made,omitempty"`
}

// BeginAtClient records an apply before the client's first write. Only the client can finish the apply, so until EndAtClient the
// plan is stored as if its apply had been cut short.
func (m *Machine) BeginAtClient(options ApplyOptions, staged Staged) error {
	p := &m.Plan
	options, err := m.Applicable(options)
	switch {
	case err != nil:
		return err
	case p.Request.Activity == work.Applying:
		return p.halfApplied("applied again")
	case staged.Intent != p.Intent && staged.BranchMade:
		return fault.New(fault.Refused, "plan %s has changed since its changes were read, so the branch may lack some", p.ID)
	case staged.Intent != p.Intent || staged.Dir == "":
		return fault.New(fault.Refused, "plan %s has changed since its changes were read, so nothing was applied; apply again", p.ID)
	case options.Branch != "":
		m.branchAtClient(options, staged)
		return nil
	}
	m.beginApply("", options)
	p.Request.Dir = staged.Dir
	m.staged(work.Delivered{Delivered: staged.Delivered})
	if p.Request.Activity == work.Applying {
		p.Request.Failure = fault.New(fault.Failed, "an apply to %s has begun, and that may hold a part of it. To finish it, on that machine: agentsctl plan apply %s", staged.Dir, p.ID)
		p.State, p.Error = Errored, p.Request.Failure.Message
	}
	return nil
}

// branchAtClient records that a client is about to make a branch, and then that it has. A branch appears whole or not at all, and
// a second apply recognizes it. So the plan is not held in between, as it is while files are written.
func (m *Machine) branchAtClient(options ApplyOptions, staged Staged) {
	if commit := staged.Delivered.Commit; commit != "" && !staged.BranchMade {
		m.Plan.FirstApply = cmp.Or(m.Plan.FirstApply, m.Now)
		m.Emit(event.ApplyBegun, "making the branch %s in %s", options.Branch, staged.Dir)
		return
	}
	m.beginApply("", options)
	m.Plan.Request.Dir = staged.Dir
	m.pushed(work.Delivered{Delivered: staged.Delivered})
}

// EndAtClient records the end of the apply that checkpointID identifies. If the client undid the apply, undone is the reason.
func (m *Machine) EndAtClient(checkpointID string, undone *fault.Error) {
	if p := &m.Plan; p.AwaitsClient() && p.Delivered.CheckpointID == checkpointID {
		p.State = Processing
		p.Error = ""
		p.Request.Failure = nil
		m.written(work.Applied{Undone: undone})
	} else if p.CancelledAtClient() && p.Delivered.CheckpointID == checkpointID && undone != nil {
		p.Phase, p.Error = Execute, ""
		m.Emit(event.ApplyFailed, "nothing was applied: %s", undone.Message)
	}
}
