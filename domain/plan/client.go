package plan

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// NotUploaded is the reason of the refusal to start a plan whose source has yet to be sent.
const NotUploaded = "not_uploaded"

// Uploaded takes in the trees of the source and of its times, which the plan's terminal now has.
func (m *Machine) Uploaded(tree, times string) {
	if m.Plan.Phase == Action && m.settings().Source.Uploaded {
		m.Plan.Seed, m.Plan.SeedTimes = tree, times
	}
}

// SourceAtClient reports whether only the command line can reach the source, and so apply to it.
func (m *Machine) SourceAtClient() bool {
	s := m.settings()
	return s.Source.Uploaded || s.SourceOn == config.Local && m.Plan.Terminal != config.Local
}

// SourceHere returns the source's directory if the plan's terminal has that.
func (m *Machine) SourceHere() string {
	if s := m.settings(); !s.Source.Uploaded && (s.SourceOn == "" || s.SourceOn == m.Plan.Terminal) {
		return s.Source.Dir
	}
	return ""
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
func (p Plan) AwaitsClient() bool { return p.Errand.Activity == Applying && p.Errand.Dir != "" }

// CancelledAtClient reports whether the plan was cancelled with such an apply, and that has yet to be taken back.
func (p Plan) CancelledAtClient() bool {
	return p.State == Cancelled && p.Phase == Apply && p.Errand.Dir != "" && p.Errand.Activity == Idle
}

// Staged is an apply that a client has weighed against a directory of its own.
type Staged struct {
	// Intent is the plan's when its changes were read.
	Intent    uint64               `json:"intent"`
	Dir       string               `json:"dir"`
	Delivered checkpoint.Delivered `json:"delivered"`
}

// BeginAtClient comes before the client's first write. Nothing sees that apply through but the
// client, so until EndAtClient the plan stands as one whose apply was cut short.
func (m *Machine) BeginAtClient(options ApplyOptions, staged Staged) error {
	p := &m.Plan
	options, err := m.Applicable(options)
	switch {
	case err != nil:
		return err
	case p.Errand.Activity == Applying:
		return p.halfApplied("applied again")
	case staged.Intent != p.Intent || staged.Dir == "":
		return fault.New(fault.Refused, "plan %s has changed since its changes were read, so nothing was applied; apply again", p.ID)
	}
	m.beginApply(Errand{Activity: Staging, Apply: options, Dir: staged.Dir})
	if m.staged(staged.Delivered); p.Errand.Activity == Applying {
		p.Errand.Failure = fault.New(fault.Failed, "an apply to %s has begun, and that may hold a part of it. To finish it, on that machine: agentsctl plan apply %s", staged.Dir, p.ID)
		p.State, p.Error = Errored, p.Errand.Failure.Message
	}
	return nil
}

// EndAtClient takes in the end of the apply that a checkpoint began. undone is why it was taken back, if it was.
func (m *Machine) EndAtClient(checkpointID string, undone *fault.Error) {
	if p := &m.Plan; p.AwaitsClient() && p.Delivered.CheckpointID == checkpointID {
		p.State, p.Error, p.Errand.Failure = Processing, "", nil
		m.finishApplying(checkpoint.Outcome{Undone: undone})
	} else if p.CancelledAtClient() && p.Delivered.CheckpointID == checkpointID && undone != nil {
		p.Phase, p.Error = Execute, ""
		m.emit(event.ApplyFailed, "nothing was applied: %s", undone.Message)
	}
}

func (m *Machine) beginApply(errand Errand) {
	p := &m.Plan
	if p.State == Complete {
		p.Error = ""
	}
	m.undertake(errand)
	m.emit(event.ApplyBegun, "applying")
	if p.Phase, p.Paused, p.ApplyWhenDone = Apply, false, false; p.FirstApply.IsZero() {
		p.FirstApply = m.Now
	}
}
