package issue

import (
	"cmp"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

func (m *Machine) record(kind checkpoint.Kind, content checkpoint.Content) string {
	i := &m.Issue
	i.Checkpoints++
	record := checkpoint.Record{
		ID: checkpoint.ID(i.Key, i.Checkpoints), Owner: i.Key, Number: i.Checkpoints, Kind: kind, Phase: "execute",
		Step: -1, LastCompleted: -1, CreatedAt: m.Now, Workspace: i.Current, Content: content,
	}
	if n := len(i.History); n > 0 && kind != checkpoint.PreExecute {
		record.Step, record.LastCompleted, record.StepName = n-1, n-1, i.History[n-1].Run
	}
	if kind == checkpoint.Manual || kind == checkpoint.PreRollback { // It may have a person's own work.
		i.workspace(i.Current).Unoffered = true
	}
	if len(content.Skipped) > 0 {
		m.emit(event.Warning, "checkpoint %s skipped sockets, pipes or devices:%s", record.ID, checkpoint.List(content.Skipped))
	}
	if m.noteMirror(i.workspace(i.Current)); kind == checkpoint.PreRollback {
		record.Follows = i.Errand.CheckpointID
	}
	m.Changes.Checkpoint = &record
	return record.ID
}

// Checkpoint finds one of the item's by its id, from which the key may be left out.
func (m *Machine) Checkpoint(id string) (checkpoint.Record, error) {
	return checkpoint.Find(m.Issue.Key, id, m.Stored.Checkpoint, func(named string) bool { return strings.EqualFold(named, m.Issue.Key) })
}

// FreshTree returns the tree of a clone as after_create left it; empty if there is none.
// A workspace that was made from a mirror has an agent's work in it from the start.
func (m *Machine) FreshTree(w Workspace) string {
	if m.project().Hooks.AfterCreate == "" || w.Heritage != nil {
		return ""
	}
	for number := 1; number <= m.Issue.Checkpoints; number++ {
		if record, _ := m.Stored.Checkpoint(number); record.Workspace == w.Name && record.Kind == checkpoint.PreExecute {
			return record.Tree
		}
	}
	return ""
}

// usable is Checkpoint for one whose content is needed.
func (m *Machine) usable(id string) (checkpoint.Record, error) {
	if err := m.Issue.keepsCheckpoints(); err != nil {
		return checkpoint.Record{}, err
	}
	record, err := m.Checkpoint(id)
	if err == nil && record.Workspace != m.Issue.Current {
		err = fault.New(fault.Refused, "checkpoint %s is of the workspace that %s had on %s, and it has worked in another since; choose a later one",
			record.ID, m.Issue.Key, m.Issue.workspace(record.Workspace).Terminal)
	}
	return record, err
}

func (i Issue) keepsCheckpoints() error {
	switch w := i.Workspace(); {
	case w.Shared:
		return fault.Refusal("checkpoints_off", "%s has no checkpoints: it works in its route's `workdir`, which other items share", i.Key)
	case w.Policy.Off:
		return fault.Refusal("checkpoints_off", "%s has no checkpoints: its project had `checkpoint: false` when its workspace was made", i.Key)
	case w.Abandoned:
		return fault.New(fault.Refused, "the workspace of %s was lost when %s was abandoned; its next round makes another", i.Key, w.Terminal)
	case !w.usable():
		return fault.New(fault.Refused, "the workspace of %s was removed, with its checkpoints; its next round makes another", i.Key)
	case w.Dir == "" || w.Stage != InUse:
		return fault.New(fault.Refused, "%s has no workspace yet; `agentsctl issue why %[1]s` says what it waits for", i.Key)
	}
	return nil
}

// Span returns what lies between two checkpoints or, if to is empty, between one and the workspace as it is.
func (m *Machine) Span(from, to string) (checkpoint.Span, error) {
	first, err := m.usable(from)
	if err != nil || to == "" {
		return checkpoint.Span{From: first.Tree}, err
	}
	second, err := m.usable(to)
	return checkpoint.Span{From: first.Tree, To: second.Tree}, err
}

// CanCheckpoint returns why a person cannot take a checkpoint now; nil if they can.
func (m *Machine) CanCheckpoint() error { return cmp.Or(m.Issue.keepsCheckpoints(), m.Issue.vacant()) }

// Mark returns the point that the item is at.
func (m *Machine) Mark() checkpoint.Mark {
	return checkpoint.Mark{Position: m.Issue.Checkpoints, Errand: m.Issue.Current + " " + m.Issue.Errand.Request, Era: m.Issue.Era}
}

// TakeCheckpoint records a person's checkpoint. It returns none, and the workspace must be
// saved again, if the item has moved since began.
func (m *Machine) TakeCheckpoint(began checkpoint.Mark, content checkpoint.Content) *checkpoint.Record {
	if m.Mark() == began {
		m.emit(event.CheckpointCreated, "checkpoint %s taken", m.record(checkpoint.Manual, content))
	}
	return m.Changes.Checkpoint
}

// DeleteCheckpoint drops a record, unless it is what the item's work is measured from.
func (m *Machine) DeleteCheckpoint(id string) (checkpoint.Record, error) {
	record, err := m.usable(id)
	if err = cmp.Or(err, m.Issue.vacant()); err != nil {
		return record, err
	}
	if record.Kind == checkpoint.PreExecute {
		return record, fault.Refusal("checkpoint_in_use", "checkpoint %s cannot be deleted: the item's work is measured from it; it goes with `agentsctl issue forget %s`", record.ID, m.Issue.Key)
	}
	m.Issue.Era++
	m.Changes.Dropped = &record
	m.emit(event.CheckpointDeleted, "checkpoint %s deleted", record.ID)
	return record, nil
}

// Needs returns the trees that the item depends on besides those of its checkpoints: none.
func (m *Machine) Needs() []string { return nil }
