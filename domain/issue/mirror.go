package issue

import (
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/travel"
)

// Heritage is what a workspace takes from one that was lost with its terminal.
type Heritage struct {
	// Lost is that terminal, for which the item's route takes this one's.
	Lost string `json:"lost"`
	// Mirror is the terminal that has the checkpoint.
	Mirror       string `json:"mirror"`
	CheckpointID string `json:"checkpoint_id"`
	Tree         string `json:"tree"`
	// Workspace is the one that was lost.
	Workspace string `json:"workspace,omitempty"`
}

// Mirror returns where one of the item's checkpoints belongs besides; no terminal if nowhere.
func (m *Machine) Mirror(record checkpoint.Record) travel.Copy {
	w := m.Issue.workspace(record.Workspace)
	if to := travel.Choose(m.project().Mirror, w.Terminal); w.own() && slices.Contains(w.Mirrors, to) {
		return travel.Copy{From: w.Terminal, To: to, Workspace: travel.MirrorOf(w.Name)}
	}
	return travel.Copy{}
}

// noteMirror comes before a checkpoint is copied, so that the copy is removed with its workspace.
func (m *Machine) noteMirror(w *Workspace) {
	if to := travel.Choose(m.project().Mirror, w.Terminal); to != "" && !slices.Contains(w.Mirrors, to) {
		w.Mirrors = append(w.Mirrors, to)
	}
}

func (m *Machine) dropMirrors(w *Workspace) {
	for _, mirror := range w.Mirrors {
		m.Changes.Leftovers = append(m.Changes.Leftovers, travel.Leftover{Terminal: mirror, Workspace: travel.MirrorOf(w.Name)})
	}
	w.Mirrors = nil
}

func (m *Machine) currentCheckpoint(number int) (checkpoint.Record, bool) {
	if record, found := m.Stored.Checkpoint(number); found && record.Workspace == m.Issue.Current {
		return record, true
	}
	return checkpoint.Record{}, false
}

// Mirrored is nil for an item whose workspace has no mirror now.
func (m *Machine) Mirrored() *travel.Mirror {
	if to := m.Mirror(checkpoint.Record{Workspace: m.Issue.Current}).To; to != "" {
		return new(travel.Standing(to, m.Issue.Checkpoints, m.currentCheckpoint))
	}
	return nil
}

// Rescue returns how the item would go on if a terminal were gone, and false if it would start afresh.
func (m *Machine) Rescue(terminal string) (travel.Rescue, bool) {
	i, w := m.Issue, m.Issue.Workspace()
	for number, goneBackTo := i.Checkpoints, 0; number > 0 && w.Terminal == terminal && w.own(); number-- {
		record, _ := m.currentCheckpoint(number)
		_, there := m.Stored.Config().Terminals[record.Mirror]
		switch target, rolledBack := checkpoint.Number(record.Follows); {
		case rolledBack && target < number && number != goneBackTo:
			number, goneBackTo = target+1, target // What lies between was taken back.
		case there:
			return travel.Rescue{Owner: i.Key, Terminal: record.Mirror, CheckpointID: record.ID, Again: m.runsSince(record), LeftOut: record.MirrorLacks}, true
		}
	}
	return travel.Rescue{}, false
}

func (m *Machine) runsSince(record checkpoint.Record) []string {
	runs := []string{}
	for _, e := range m.Issue.History {
		if e.At.After(record.CreatedAt) {
			runs = append(runs, e.Run)
		}
	}
	if m.working() {
		runs = append(runs, m.Run.ID())
	}
	return runs
}

// bequeath has the item's next workspace made from the mirror of one that is lost.
func (m *Machine) bequeath(terminal string) {
	if how, can := m.Rescue(terminal); can {
		record, _ := m.Checkpoint(how.CheckpointID)
		lost := m.Issue.Workspace()
		m.Issue.Heir = &Workspace{
			Policy: lost.Policy, Commit: lost.Commit, Pushed: lost.Pushed, Unoffered: record.Kind != checkpoint.PreExecute || lost.Heritage != nil,
			Heritage: &Heritage{Lost: terminal, Mirror: how.Terminal, CheckpointID: record.ID, Tree: record.Tree, Workspace: lost.Name},
		}
		if lost.Heritage != nil {
			m.Issue.Heir.Heritage.Lost = lost.Heritage.Lost
		}
	} else if heir := m.Issue.Heir; heir != nil && heir.Heritage.Mirror == terminal {
		m.Issue.Heir = nil
	}
}

// inherited sends an item to where its work has survived. The mirror stands in for the lost terminal, if it can run the item.
func (m *Machine) inherited(choice Choice, route []string) []string {
	terminals := m.Stored.Config().Terminals
	if home := m.Issue.Workspace(); home.own() && home.Heritage != nil && slices.Contains(route, home.Heritage.Lost) && canRun(terminals, home.Terminal, choice.Needs) {
		return []string{home.Terminal}
	}
	heir := m.Issue.Heir
	if heir == nil || choice.Workdir != "" || choice.Container.IsNamed() || !slices.Contains(route, heir.Heritage.Lost) {
		return choice.Terminals
	}
	if mirror := heir.Heritage.Mirror; canRun(terminals, mirror, choice.Needs) && terminals[mirror].Concurrency > 0 {
		return []string{mirror}
	}
	return choice.Terminals
}
