package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/retention"
)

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
	case len(p.Stranded) > 0:
		f.Reason = p.Stranded[0]
	case e.Expired && e.Failure != nil:
		f.Reason = e.Failure.Message
	}
	return f, p.Ended() && m.Deletable() == nil
}

// MayHoldWork reports whether only a look at the sandbox can tell if it has anything that exists nowhere else.
func (m *Machine) MayHoldWork() bool { return m.Plan.Sandbox != "" && m.settings().Place == "" }

// Findings is what such a look found.
type Findings struct {
	Refs []checkpoint.Ref
	// ByHand is what has changed in an applied plan's sandbox since LastSaved.
	ByHand []checkpoint.Change
	// Preview is what an apply would do now.
	Preview checkpoint.Comparison
}

// LastSaved returns the tree of the sandbox as its steps left it. Where that was never saved,
// it returns the first, so that any change may be a person's.
func (p Plan) LastSaved() string { return cmp.Or(p.LastGood.Tree, p.Baseline) }

// NeedsPreview is false for a plan that was applied whole to a directory, which may have moved on or gone since.
func (p Plan) NeedsPreview(f Findings) bool {
	edited := slices.ContainsFunc(f.ByHand, func(c checkpoint.Change) bool { return !strings.HasPrefix(string(c.Path), ".git/") })
	return p.State != Applied || edited || p.Delivered.Ignored > 0 || p.Delivered.Branch != ""
}

// Unique says what the sandbox holds that exists nowhere else; empty if nothing.
func (p Plan) Unique(f Findings) string {
	changed := f.Preview.Conflicts
	for _, change := range f.Preview.Changes {
		changed = append(changed, change.Path)
	}
	if p.State == Applied {
		changed = slices.DeleteFunc(changed, func(at checkpoint.Path) bool { return !f.changedByHand(at) })
	}
	return cmp.Or(
		naming("it has changes that were never applied, as to %s", changed),
		naming("it has files that were held back because they look like credentials, such as %s", f.Preview.Withheld),
		retention.ForRefs(f.Refs),
		naming("it has output that git ignores and that was never applied, such as %s", slices.DeleteFunc(f.Preview.Ignored, retention.IsByProduct)),
	)
}

func (f Findings) changedByHand(at checkpoint.Path) bool {
	return slices.ContainsFunc(f.ByHand, func(c checkpoint.Change) bool {
		return c.Path == at || strings.HasSuffix(string(at), "/") && strings.HasPrefix(string(c.Path), string(at))
	})
}

func naming(format string, paths []checkpoint.Path) string {
	if len(paths) == 0 {
		return ""
	}
	return fmt.Sprintf(format, paths[0])
}

// Expire deletes a Finished plan. With no request, it leaves no receipt.
func (m *Machine) Expire() {
	if m.Untouched() {
		_ = m.Forget("")
	} else if m.Delete("") == nil {
		m.Plan.Errand.Expired = true
	}
}
