package plan

import (
	"cmp"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/event"
	"agentsctl/domain/work"
)

func (m *Machine) prepare() work.Prepare {
	settings := m.settings()
	return work.Prepare{
		Workspace: m.Workspace(), Tree: m.Plan.Seed, Times: m.Plan.SeedTimes, Dir: m.SourceHere(), URL: settings.Source.URL,
		Rules: settings.Copy, Unseen: !settings.Compares(),
	}
}

func (m *Machine) prepared(made work.Prepared) {
	p := &m.Plan
	p.Sandbox = made.Dir
	p.Baseline = made.Content.Tree
	p.Commit = cmp.Or(made.Commit, made.Copied.Head)
	if p.Undoable {
		p.LastGood = positionOf(m.Record(checkpoint.PreExecute, made.Content))
	}
	if settings := m.settings(); made.Copied.SubmodulesKnown && settings.Source.Dir != "" {
		settings.Submodules, settings.SubmodulesKnown = made.Copied.Submodules, true
		m.Changes.Settings = &settings
	}
	m.Emit(event.PlanPrepared, "sandbox %s", p.Sandbox)
	m.AnnounceCopy(made.Copied)
	m.advance()
}

// Source implements work.Owner.
func (m *Machine) Source() string {
	source := m.settings().Source
	// A source that was uploaded is on `local`, to which the plan may have moved.
	if source.URL != "" || source.Uploaded && m.Plan.Terminal == config.Local {
		return source.String()
	}
	return m.SourceHere()
}

// SourceAtClient reports whether only the command line can reach the source, and so apply to it.
func (m *Machine) SourceAtClient() bool {
	s := m.settings()
	return s.Source.Uploaded || s.SourceOn == config.Local && m.Plan.Terminal != config.Local
}

// SourceHere returns the source's directory if it is on the plan's terminal, and otherwise an empty string.
func (m *Machine) SourceHere() string {
	if s := m.settings(); !s.Source.Uploaded && (s.SourceOn == "" || s.SourceOn == m.Plan.Terminal) {
		return s.Source.Dir
	}
	return ""
}
