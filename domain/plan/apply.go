package plan

import (
	"cmp"
	"fmt"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// ApplyOptions is what a person can ask of an apply.
type ApplyOptions struct {
	// Partial allows a plan with steps that are not complete.
	Partial bool `json:"partial,omitempty"`
	// IncludeIgnored also applies the paths that git ignores.
	IncludeIgnored bool `json:"include_ignored,omitempty"`
	// Branch is pushed to, where the source is a git URL.
	Branch string `json:"branch,omitempty"`
}

// ToApply is the last line of whatever says that a plan's result is ready.
func ToApply(id string) string {
	return fmt.Sprintf("To see the changes: agentsctl plan diff %s\nTo apply them: agentsctl plan apply %[1]s", id)
}

// Unfinished names the steps that are not complete.
func (m *Machine) Unfinished() []string { return m.stepNames(m.Plan.NextStep(), m.Plan.TotalSteps) }

// Applicable returns the options with their defaults, or why the plan cannot be applied now.
func (m *Machine) Applicable(options ApplyOptions) (ApplyOptions, error) {
	p, pushes := m.Plan, m.settings().Source.URL != ""
	refuse := func(reason, format string, args ...any) (ApplyOptions, error) {
		return options, fault.Refusal(reason, "plan %s cannot be applied: %s", p.ID, fmt.Sprintf(format, args...))
	}
	switch {
	case options.Branch != "" && !pushes:
		return options, fault.New(fault.Invalid, "--branch is for a plan whose source is a git URL, and that of %s is not; leave it out", p.ID)
	case config.IsBadBranch(options.Branch):
		return options, fault.New(fault.Invalid, "git allows no branch to be named %q; choose another name", options.Branch)
	case p.Errand.Activity == Applying && !p.Occupied():
		return p.Errand.Apply, nil
	case p.State.final() || p.Phase == Action:
		return options, p.refusal("applied")
	case p.Occupied():
		return options, p.occupied("applied")
	case p.Phase == Strategize || p.Sandbox == "":
		return refuse("unfinished", "none of its steps has run")
	case p.Interrupted && p.State == Processing || p.State == Errored && (m.Run != nil || p.Try.Leftover != nil):
		return refuse("processing", "it was stopped in the middle of a step; resume it, or roll it back")
	case p.State == Processing:
		return refuse("processing", "it is running; wait for it, or first: agentsctl plan pause %s", p.ID)
	case p.Activity == SavingFailure && p.State == Errored:
		return refuse("processing", "its sandbox holds a failed step that is not yet undone; resume it, or roll it back")
	case p.Activity == Restoring || p.Activity == RollingBack:
		return refuse("processing", "its sandbox is half restored; resume it, or roll it back")
	case p.NextStep() < p.TotalSteps && !options.Partial:
		return refuse("unfinished", "these steps are not complete: %s\nTo apply what there is, add --partial", NameSome(m.Unfinished()))
	}
	if pushes {
		options.Branch = cmp.Or(options.Branch, checkpoint.BranchPrefix+p.ID)
	}
	return options, nil
}

// Apply has the sandbox's changes brought to the source, or goes on with an apply that is
// stuck. For a plan that is applied it does nothing.
func (m *Machine) Apply(request string, options ApplyOptions) error {
	p := &m.Plan
	if p.State == Applied {
		return nil
	}
	options, err := m.Applicable(options)
	if err = cmp.Or(err, m.OutOfReach()); err != nil {
		return err
	}
	if p.Errand.Activity == Applying {
		p.Errand.Request = request
		return m.Resume(nil)
	}
	errand := Errand{Request: request, Activity: Staging, Apply: options}
	if options.Branch != "" {
		errand.Activity = Pushing
	}
	if m.beginApply(errand); m.settings().Place != "" { // The steps have worked on the original.
		m.applied()
	}
	return nil
}

// ApplyAtEnd has the plan applied as soon as its steps are complete.
func (m *Machine) ApplyAtEnd(attended bool) error {
	if settings := m.settings(); settings.Source == (config.Source{}) && settings.Place == "" {
		return fault.New(fault.Invalid, "--apply needs a plan with a `source`; add one, or leave the flag out")
	}
	if m.SourceAtClient() && !attended {
		return fault.New(fault.Invalid, "no controller can reach a source that is uploaded, so --apply cannot go with --detach; leave one out")
	}
	m.Plan.ApplyWhenDone = !m.SourceAtClient() // Or else the client does it.
	return nil
}

// CommitMessage describes what the steps left uncommitted.
func (m *Machine) CommitMessage() string {
	message := fmt.Sprintf("%s\n\nMade by agentsctl plan %s.\n", m.Plan.Name, m.Plan.ID)
	if done := m.stepNames(0, m.Plan.NextStep()); len(done) > 0 {
		message += "Steps: " + NameSome(done) + "\n"
	}
	if unfinished := m.Unfinished(); len(unfinished) > 0 {
		message += "Not complete: " + NameSome(unfinished) + "\n"
	}
	return message
}

func (m *Machine) staged(delivered checkpoint.Delivered) {
	p := &m.Plan
	if p.Delivered = delivered; delivered.Move.From == "" {
		m.applied()
		return
	}
	p.Errand.Activity, p.Delivered.CheckpointID = Applying, m.record(checkpoint.PreApply, delivered.Before).CheckpointID
	m.newIntent()
}

func (m *Machine) finishApplying(outcome checkpoint.Outcome) {
	switch {
	case outcome.Undone != nil:
		m.dropErrand(outcome.Undone)
	case outcome.Error != nil:
		m.Fail("the apply was cut short, and the source may hold a part of it: " + outcome.Error.Message)
	default:
		m.applied()
	}
}

func (m *Machine) applied() {
	p := &m.Plan
	p.Errand.Activity, p.State = Idle, Applied
	m.newIntent()
	m.emit(event.PlanApplied, "%s", m.Result())
}

// Result says what became of an applied plan's changes.
func (m *Machine) Result() string {
	delivered, source := m.Plan.Delivered, m.settings().Source
	var lines []string
	switch {
	case delivered.Commit != "":
		lines = append(lines, fmt.Sprintf("pushed %s to the branch %s of %s, at %.12s", Count(delivered.Changes, "change"), delivered.Branch, source.URL, delivered.Commit))
	case delivered.Changes > 0:
		lines = append(lines, fmt.Sprintf("applied %s to %s", Count(delivered.Changes, "change"), cmp.Or(m.Plan.Errand.Dir, source.Dir)))
	default:
		lines = append(lines, "applied: there was nothing to change")
	}
	if delivered.Ignored > 0 {
		lines = append(lines, fmt.Sprintf("left out %s that git ignores or that a tool ties to its place; the sandbox has all", Count(delivered.Ignored, "path")))
	}
	lines = append(lines, delivered.Notes...)
	for _, stranded := range m.Plan.Stranded {
		lines = append(lines, "not applied: "+stranded+"; it stays until the plan is deleted")
	}
	if unfinished := m.Unfinished(); len(unfinished) > 0 {
		lines = append(lines, "steps that were not complete: "+NameSome(unfinished))
	}
	return strings.Join(lines, "\n")
}

func (p Plan) halfApplied(verb string) error {
	return fault.Refusal("half_applied", "plan %s cannot be %s while its source may hold a part of it; finish that with: agentsctl plan apply %[1]s", p.ID, verb)
}
