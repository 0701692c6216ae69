package plan

import (
	"cmp"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/work"
)

// ResumePreview is what a resume would do.
type ResumePreview struct {
	Eligible bool   `json:"eligible"`
	Reason   string `json:"reason"`
	// NextStep counts from 0.
	NextStep     int    `json:"next_step"`
	TotalSteps   int    `json:"total_steps"`
	DecisionID   string `json:"decision_id"`
	CheckpointID string `json:"checkpoint_id"`
}

// ResumePreview says whether the plan can be resumed, and from where.
func (p Plan) ResumePreview() ResumePreview {
	return ResumePreview{
		Eligible: p.obstacle() == "", Reason: p.obstacle(),
		NextStep: p.NextStep(), TotalSteps: p.TotalSteps,
		DecisionID: p.LastGood.DecisionID, CheckpointID: p.LastGood.CheckpointID,
	}
}

// DryRun is ResumePreview for a resume with a corrected file, if one is given. It changes the machine, which must not be stored afterwards.
func (m *Machine) DryRun(fixed *Spec) (ResumePreview, error) {
	preview := m.Plan.ResumePreview()
	err := m.Resume(fixed)
	if refusal := fault.From(err); refusal != nil && refusal.Reason != "" {
		preview.Eligible = false
		preview.Reason = refusal.Reason
		err = nil
	} else if fixed != nil {
		preview.Eligible = true
		preview.Reason = ""
		preview.TotalSteps = m.Plan.TotalSteps
	}
	return preview, err
}

// Resume drives a plan again from where it stopped; a run that it has is kept.
// fixed, if given, replaces the steps that are not complete.
func (m *Machine) Resume(fixed *Spec) error { return m.resume(fixed, false) }

// ResumeAtVerify is Resume for a step whose work a person has done. The files stay as they are, and only the step's check runs.
func (m *Machine) ResumeAtVerify(fixed *Spec) error { return m.resume(fixed, true) }

func (m *Machine) resume(fixed *Spec, onlyVerify bool) error {
	p := &m.Plan
	switch {
	case fixed == nil && (p.State == Complete || p.Needs() != "" && !p.Paused && !onlyVerify):
		return nil
	case p.State == Complete && p.awaitsStart(): // A person has edited the proposal.
	case p.obstacle() != "":
		return p.refusal("resumed")
	case p.AwaitsClient():
		return p.halfApplied("resumed")
	case p.Request.Activity == work.Deleting || fixed != nil && p.Request.Activity != work.Idle:
		return m.ErrOccupied("resumed")
	}
	replaced := false
	if fixed != nil {
		var err error
		if replaced, err = m.replace(*fixed); err != nil {
			return err
		}
	}
	if onlyVerify {
		if err := m.checkOnlyVerify(); err != nil {
			return err
		}
	}
	if p.State == Queued && p.hasCurrentStep() {
		if err := m.checkBudget("resumed"); err != nil {
			return err
		}
	}
	if fixed != nil && len(fixed.Steps) > 0 && p.awaitsStart() {
		p.Approved = true
	}
	if p.State == Errored {
		p.renewRetries()
	}
	if onlyVerify {
		m.keepForCheck()
	}
	m.setGoing()
	m.Emit(event.PlanResumed, "plan %s (%s): resumed with %d of %s complete", p.Name, p.ID, p.NextStep(), Count(p.TotalSteps, "step"))
	switch {
	case p.requestWaits():
	case replaced && !onlyVerify:
		m.discardTry()
	case p.Activity == work.Idle:
		m.advance()
	case fixed != nil && m.dropQueuedRun():
		// Its command was made with the old arguments and limits.
		if p.Activity == Verifying {
			m.verify()
		} else {
			m.advance()
		}
	}
	return nil
}

func (p *Plan) renewRetries() {
	p.Try.renew()
	p.Returns = nil
	p.Round.Unchanged = 0
}

// setGoing has a plan driven again, because a person has asked for that.
func (m *Machine) setGoing() {
	p := &m.Plan
	p.Request.Failure = nil
	if p.Request.Activity == work.Idle {
		p.Request = Request{} // It can be large, and the plan is stored again at each step.
	}
	m.lookForEdits()
	p.State = Processing
	p.Error = ""
	m.unpause()
	p.Interrupted = false
	p.Halting = false
	m.suspendRun(false)
	if p.hasCurrentStep() {
		m.Changes.LiftAuthHold = m.step().Spec.Agent
		if m.step().State == Errored {
			m.step().State = Processing
		}
	}
}

// discardTry drops whatever the current step did before it was replaced.
func (m *Machine) discardTry() {
	p := &m.Plan
	tried := p.Try.Dirty || p.Try.Note != "" || m.Run != nil && m.Run.Phase != run.Queued
	p.Try = (Try{Dirty: p.Try.Dirty, Left: p.Try.Left, Abandoned: p.Try.Abandoned})
	if tried {
		m.tellAgent("This step replaces an earlier version of it.", p.holdsTries() && !p.Try.Dirty && m.Run == nil)
	}
	if p.holdsTries() {
		m.Emit(event.Warning, "%s goes on from the work of the step that it replaces. To do without that: %s", m.title(), m.toDropTries())
	}
	switch p.Activity {
	case Deciding, work.Working, Verifying:
		p.Try.Discard = true
		m.WithdrawRun()
	case work.Idle, work.Saving, SavingTry, SavingCutOff, Checking, Diffing, Returning:
		m.undo()
	default:
	}
}

// replace swaps in the steps of a corrected file, and reports whether the step in
// hand now does something else.
func (m *Machine) replace(fixed Spec) (isCurrent bool, err error) {
	p := &m.Plan
	if err := m.checkReplacement(fixed); err != nil {
		return false, err
	}
	settings := m.Stored.Settings()
	// A guard that the file leaves out stays in force.
	settings.Args, settings.Shell = fixed.Settings.Args, fixed.Settings.Shell
	settings.Budget = Budget{cmp.Or(fixed.Settings.Budget.Time, settings.Budget.Time), cmp.Or(fixed.Settings.Budget.Tokens, settings.Budget.Tokens)}
	permissions := cmp.Or(fixed.Settings.Permissions, settings.Permissions)
	settings.Access = fixed.Settings.Access
	settings.Forge = cmp.Or(fixed.Settings.Forge, settings.Forge)
	settings.Permissions = permissions
	settings.NamedSecrets = distinct(settings.NamedSecrets, fixed.Settings.NamedSecrets) // A file may still hold an earlier one.
	if fixed.Settings.Protect != nil {
		settings.Protect = fixed.Settings.Protect
	}
	m.Changes.Settings = &settings
	if fixed.Settings.Goal != "" {
		return false, nil
	}
	var replaced []Step
	for i := p.NextStep(); i < len(fixed.Steps); i++ {
		if i >= p.TotalSteps {
			m.settle(i, fixed.Steps[i])
			continue
		}
		switch old := m.Stored.Step(i); {
		case old.Spec.equal(fixed.Steps[i]):
		case sameWork(old.Spec, fixed.Steps[i]):
			old.Spec = fixed.Steps[i]
			m.put(&old)
		default:
			replaced = append(replaced, old)
			m.settle(i, fixed.Steps[i])
			isCurrent = isCurrent || i == p.NextStep()
		}
	}
	for i := len(fixed.Steps); i < p.TotalSteps; i++ {
		replaced = append(replaced, m.stepAt(i))
	}
	p.TotalSteps = len(fixed.Steps)
	for _, old := range replaced {
		m.passOnFollowUps(old, fixed.Steps)
	}
	m.fitRound(replaced, fixed.Steps)
	if !p.hasCurrentStep() {
		p.Try, p.Round = Try{}, Round{}
	}
	return isCurrent, nil
}

// successorOf returns the index of the corrected step that takes the place of an old one; -1 if none does.
func (m *Machine) successorOf(old Step, fixed []StepSpec) int {
	next := m.Plan.NextStep()
	for _, matches := range []func(StepSpec) bool{
		func(spec StepSpec) bool { return sameWork(spec, old.Spec) },
		func(spec StepSpec) bool { return spec.Name == old.Spec.Name && spec.Kind() == old.Spec.Kind() },
	} {
		if at := slices.IndexFunc(fixed[next:], matches); at >= 0 {
			return next + at
		}
	}
	return -1
}

func (m *Machine) checkReplacement(fixed Spec) error {
	p, was, now := m.Plan, m.Stored.Settings(), fixed.Settings
	refuse := func(what string) error {
		return fault.New(fault.Refused, "the file changes %s, which a resume cannot; put that back, or run the file as a new plan", what)
	}
	switch {
	case now.Source.InFile != "" && now.Source.InFile != was.Source.InFile && (now.Source.Dir == "" || now.Source.Dir != was.Source.Dir):
		return refuse("`source`")
	case now.TerminalInFile != "" && now.TerminalInFile != was.TerminalInFile && now.TerminalInFile != p.Terminal:
		return refuse("`terminal`")
	case fixed.Mirrors != nil && !slices.Equal(fixed.Mirrors, p.Mirrors):
		return refuse("`mirror`")
	case now.Container != was.Container:
		return refuse("`container`")
	case len(now.Protect) > 0 && !was.Compares():
		return refuse("`protect`")
	case now.Checkpoint.Off != was.Checkpoint.Off || !slices.Equal(now.Checkpoint.Exclude, was.Checkpoint.Exclude):
		return refuse("`checkpoint`")
	case changesCopy(was.Copy, now.Copy):
		return refuse("`copy`")
	case now.Goal != was.Goal && (now.Goal != "" || p.Proposing()):
		return refuse("`goal`")
	case now.Goal != "":
		return nil
	}
	for i := range p.TotalSteps {
		if i >= p.NextStep() && (!p.Round.Standing.has(i) || i >= len(fixed.Steps)) {
			continue
		}
		if done := m.Stored.Step(i).Spec; i >= len(fixed.Steps) || done.Name != fixed.Steps[i].Name || !sameWork(done, fixed.Steps[i]) {
			return refuse("the completed step " + done.Name)
		}
	}
	if err := m.checkKeepsTriedStep(fixed.Steps); err != nil {
		return err
	}
	if len(fixed.Steps) == p.NextStep() && (p.Activity != work.Idle || p.Try.Dirty && p.Undoable) {
		return fault.New(fault.Refused, "the file drops the step that is under way, and has none after it; "+
			"keep that step and give it `run: true`, so that its work is undone first")
	}
	return nil
}

// changesCopy lets a file leave the setting out, which then stays in force.
func changesCopy(was, now checkpoint.Copy) bool {
	return len(now.Include)+len(now.Exclude) > 0 && (!slices.Equal(now.Include, was.Include) || !slices.Equal(now.Exclude, was.Exclude))
}

// sameWork ignores a step's name, its limits and its access.
func sameWork(a, b StepSpec) bool {
	return a.Run == b.Run && a.Agent == b.Agent && a.Prompt == b.Prompt && a.Review == b.Review && a.Approve == b.Approve &&
		a.If == b.If && a.Verify == b.Verify && a.Shell == b.Shell && a.Container == b.Container
}
