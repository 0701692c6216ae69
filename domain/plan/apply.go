package plan

import (
	"cmp"
	"fmt"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
)

// ApplyOptions is what a person can ask of an apply.
type ApplyOptions struct {
	// Partial allows a plan with steps that are not complete.
	Partial bool `json:"partial,omitempty"`
	// IncludeIgnored also applies the paths that git ignores.
	IncludeIgnored bool `json:"include_ignored,omitempty"`
	// Branch is pushed to, where the source is a git URL. Where it is a directory, the branch is made there, and no file is copied.
	Branch string `json:"branch,omitempty"`
	// Message replaces our own, in the commit of what the steps left uncommitted.
	Message string `json:"message,omitempty"`
	// Pull says that the branch is to get a pull request, which the client asks for once the plan is applied.
	Pull bool `json:"pull,omitempty"`
}

// ToApply returns the advice that ends each message which says that a plan's result is ready.
func ToApply(id string) string {
	return fmt.Sprintf("To see the changes: agentsctl plan diff %s\nTo apply them: agentsctl plan apply %[1]s", id)
}

// Unfinished names the steps that are not complete.
func (m *Machine) Unfinished() []string { return m.stepNames(m.Plan.NextStep(), m.Plan.TotalSteps) }

// Applicable returns the options with their defaults, or why the plan cannot be applied now.
func (m *Machine) Applicable(options ApplyOptions) (ApplyOptions, error) {
	p, pushes := m.Plan, m.settings().Source.URL != ""
	inDirectory := options.Branch != "" && !pushes
	refuse := func(reason, format string, args ...any) (ApplyOptions, error) {
		return options, fault.Refusal(reason, "plan %s cannot be applied: %s", p.ID, fmt.Sprintf(format, args...))
	}
	switch {
	case inDirectory && p.Sandbox != "" && p.Commit == "":
		return options, fault.New(fault.Invalid, "--branch is for a source that is a git URL, or the top of a repository with a commit, and plan %s has no such commit on record; leave it out", p.ID)
	case inDirectory && m.Stored.Upgrading(): // The previous release would try to push it.
		return refuse("upgrading", "a directory gets no branch until every node of the cluster is upgraded; wait for that, or leave out --branch")
	case inDirectory && p.Request.Activity == work.Applying:
		return options, p.halfApplied("applied as a branch")
	case config.IsBadBranch(options.Branch):
		return options, fault.New(fault.Invalid, "git allows no branch to be named %q; choose another name", options.Branch)
	case p.Request.Activity == work.Applying && !p.Request.InProgress():
		return p.Request.Apply, nil
	case p.State.final() || p.Phase == Action:
		return options, p.refusal("applied")
	case p.Request.InProgress():
		return options, m.ErrOccupied("applied")
	case p.Phase == Strategize || p.Sandbox == "":
		return refuse("unfinished", "none of its steps has run")
	case p.Interrupted && p.State == Processing || p.State == Errored && (m.Run != nil || p.Try.Abandoned != nil):
		return refuse("processing", "it was stopped in the middle of a step; resume it, or roll it back")
	case p.State == Processing && p.Paused:
		return refuse("processing", "it is running until its step ends, and then pauses; to wait for that: agentsctl plan wait %s", p.ID)
	case p.State == Processing:
		return refuse("processing", "it is running; wait for it, or first: agentsctl plan pause %s", p.ID)
	case p.Activity == SavingFailure && p.State == Errored:
		return refuse("processing", "its sandbox holds a failed step that is not yet undone; resume it, or roll it back")
	case p.Activity == Restoring || p.Activity == work.RollingBack:
		return refuse("processing", "its sandbox is half restored; resume it, or roll it back")
	case len(p.Unsent) > 0 && !options.Partial:
		return refuse("unfinished", "a follow-up has yet to reach its agent; resume it, or add --partial")
	case p.NextStep() < p.TotalSteps && !options.Partial:
		return refuse("unfinished", "these steps are not complete: %s\nTo apply what there is, add --partial", NameSome(m.DescribeUnfinished()))
	}
	if pushes {
		options.Branch = cmp.Or(options.Branch, checkpoint.BranchPrefix+p.ID)
	}
	return options, checkMessage(options)
}

// Apply begins to bring the sandbox's changes to the source, or continues an apply that is stuck. It does nothing if the plan is
// already applied.
func (m *Machine) Apply(request string, options ApplyOptions) error {
	p := &m.Plan
	if p.State == Applied {
		return m.CheckAppliedAsAsked(options)
	}
	options, err := m.Applicable(options)
	if err = cmp.Or(err, m.OutOfReach()); err != nil {
		return err
	}
	if p.Request.Activity == work.Applying {
		p.Request.ID = request
		return m.Resume(nil)
	}
	m.beginApply(request, options)
	if m.settings().Place != "" { // The steps worked directly in the person's directory.
		m.applied()
	}
	return nil
}

// CheckAppliedAsAsked returns an error if the plan is already applied, and options ask for something else than that apply did.
func (m *Machine) CheckAppliedAsAsked(options ApplyOptions) error {
	p := m.Plan
	if p.State != Applied {
		return nil
	}
	if branch := p.Delivered.Branch; options.Branch != branch && (options.Branch != "" || m.settings().Source.URL == "") {
		how := "as the branch " + branch
		if branch == "" {
			how = "to the files of its source"
		}
		return fault.Refusal(p.obstacle(), "plan %s was applied %s, and cannot be applied again; go on from there with git", p.ID, how)
	}
	if options.IncludeIgnored && p.Delivered.Ignored > 0 {
		return fault.Refusal(p.obstacle(), "plan %s was applied without what git ignores, and cannot be applied again; copy those files from %s on %s", p.ID, p.Sandbox, p.Terminal)
	}
	return nil
}

func (m *Machine) beginApply(requestID string, options ApplyOptions) {
	p, first := &m.Plan, work.Staging
	if options.Branch != "" {
		first = work.Pushing
	}
	if p.State == Complete {
		p.Error = ""
	}
	m.BeginRequest(work.Request{ID: requestID, Activity: first})
	p.Request.Apply = options
	p.Phase = Apply
	m.unpause()
	p.ApplyWhenDone = false
	p.FirstApply = cmp.Or(p.FirstApply, m.Now)
	m.Emit(event.ApplyBegun, "applying")
}

// Delivery says where the plan's changes go.
func (m *Machine) Delivery(options ApplyOptions) work.Delivery {
	settings := m.settings()
	return work.Delivery{
		Workspace: m.Workspace(), Guard: checkpoint.Guard{Baseline: m.Plan.Baseline, Patterns: settings.Protect},
		Dir: m.SourceHere(), URL: settings.Source.URL, Commit: m.Plan.Commit,
		ToBranch:       cmp.Or(options.Branch, m.Plan.Delivered.Branch) != "",
		IncludeIgnored: options.IncludeIgnored, Rules: settings.Copy,
		Submodules: settings.Submodules, SubmodulesKnown: settings.SubmodulesKnown,
	}
}

// ApplyAtEnd has the plan applied as soon as its steps are complete.
func (m *Machine) ApplyAtEnd(attended bool) error {
	if settings := m.settings(); settings.Source == (config.Source{}) && settings.Place == "" {
		return fault.New(fault.Invalid, "--apply needs a plan with a `source`; add one, or leave the flag out")
	}
	if m.SourceAtClient() && !attended {
		return fault.New(fault.Invalid, "no controller can reach a source that is uploaded, so --apply cannot go with --detach; leave one out")
	}
	m.Plan.ApplyWhenDone = !m.SourceAtClient() // Otherwise the client applies the plan.
	return nil
}

func (m *Machine) push() work.Push { return m.Push(m.Plan.Request.Apply) }

// Push describes the branch that an apply makes.
func (m *Machine) Push(options ApplyOptions) work.Push {
	return work.Push{Delivery: m.Delivery(options), Branch: options.Branch, Message: m.commitMessage(options), At: cmp.Or(m.Plan.FirstApply, m.Now)}
}

func (m *Machine) pushed(pushed work.Delivered) {
	m.Plan.Delivered = pushed.Delivered
	m.Plan.Delivered.Branch = m.Plan.Request.Apply.Branch
	m.applied()
}

func (m *Machine) stage() work.Stage { return work.Stage{Delivery: m.Delivery(m.Plan.Request.Apply)} }

func (m *Machine) staged(staged work.Delivered) {
	p := &m.Plan
	p.Delivered = staged.Delivered
	if staged.TreeChange.From == "" {
		m.applied()
		return
	}
	p.Delivered.CheckpointID = m.Record(checkpoint.PreApply, staged.Before).ID
	p.Request.Activity = work.Applying
	m.NewIntent()
}

func (m *Machine) write() work.Apply {
	return work.Apply{Workspace: m.Workspace(), TreeChange: m.Plan.Delivered.TreeChange, Dir: m.SourceHere()}
}

func (m *Machine) written(applied work.Applied) {
	if applied.Undone != nil {
		m.DropRequest(applied.Undone)
		return
	}
	m.applied()
}

func (m *Machine) writeFailed(cause *fault.Error) {
	m.Fail("the apply was cut short, and the source may hold a part of it: " + cause.Message)
}

func (m *Machine) applied() {
	p := &m.Plan
	p.Request.Activity, p.State = work.Idle, Applied
	m.NewIntent()
	m.Emit(event.PlanApplied, "%s", m.deliveryResult())
}

// Result says what became of an applied plan's changes.
func (m *Machine) Result() string { return m.deliveryResult() + m.Plan.pullResult() }

func (m *Machine) deliveryResult() string {
	delivered, source := m.Plan.Delivered, m.settings().Source
	dir := cmp.Or(m.Plan.Request.Dir, source.Dir)
	var lines []string
	switch {
	case delivered.Commit != "" && source.URL == "":
		lines = append(lines, fmt.Sprintf("committed %s to the new branch %s in %s, at %.12s", Count(delivered.Changes, "change"), delivered.Branch, dir, delivered.Commit))
	case delivered.Commit != "":
		lines = append(lines, fmt.Sprintf("pushed %s to the branch %s of %s, at %.12s", Count(delivered.Changes, "change"), delivered.Branch, source.URL, delivered.Commit))
	case delivered.Changes > 0:
		lines = append(lines, fmt.Sprintf("applied %s to %s", Count(delivered.Changes, "change"), dir))
	default:
		lines = append(lines, "applied: there was nothing to change")
	}
	if len(delivered.Merged) > 0 {
		lines = append(lines, "merged with the source's own changes:"+checkpoint.List(delivered.Merged))
	}
	if delivered.Ignored > 0 {
		lines = append(lines, fmt.Sprintf("left out %s that git ignores, or that would not work elsewhere (such as a virtual environment); the sandbox still has them", Count(delivered.Ignored, "path")))
	}
	lines = append(lines, delivered.Notes...)
	for _, stranded := range m.Plan.Stranded {
		lines = append(lines, "not applied: "+stranded+"; it stays until the plan is deleted")
	}
	if unfinished := m.DescribeUnfinished(); len(unfinished) > 0 {
		lines = append(lines, "steps that were not complete: "+NameSome(unfinished))
	}
	return strings.Join(lines, "\n")
}

func (p Plan) halfApplied(verb string) error {
	return fault.Refusal("half_applied", "plan %s cannot be %s while its source may hold a part of it; finish that with: agentsctl plan apply %[1]s", p.ID, verb)
}
