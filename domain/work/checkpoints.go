package work

import (
	"cmp"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
)

// CheckpointRules is the part of Rules that is about checkpoints.
type CheckpointRules interface {
	// CheckKeepsCheckpoints returns an error if the owner's workspace has no checkpoints now. verb names what the person asked
	// for, as in "rolled back".
	CheckKeepsCheckpoints(verb string) error
	// CheckHoldsWorkspace returns an error unless the checkpoint is of the owner's current workspace.
	CheckHoldsWorkspace(checkpoint.Record) error
	// IsNamed reports whether an id, as a person wrote it, refers to this owner.
	IsNamed(written string) bool
	// Position returns the point that the owner has reached.
	Position() Position
	// Place fills in the fields of a new checkpoint that give its position in the owner's history.
	Place(*checkpoint.Record)
	// Release drops the owner's references to a checkpoint that a person is deleting. If the owner still needs the checkpoint,
	// Release returns the reason instead.
	Release(checkpoint.Record) (need string)
	// NeededTrees returns the trees that the owner depends on, besides those of its checkpoints.
	NeededTrees() []string
}

// Position is a point in an owner's history. A checkpoint that a person asks for is recorded
// only if the owner is at the same point before and after its workspace is saved.
type Position struct {
	// Progress counts a plan's steps, or an issue's checkpoints.
	Progress int
	// Intent is set only by an owner for which every change of activity counts as a change of position.
	Intent uint64
	// MidStep says that the workspace may hold a part of a plan's step.
	MidStep bool

	workspace, request string
	era                uint64
}

// Record adds a checkpoint of content that the terminal has saved.
func (m *Machine) Record(kind checkpoint.Kind, content checkpoint.Content) checkpoint.Record {
	m.base.Checkpoints++
	id, number := m.rules.ID(), m.base.Checkpoints
	record := checkpoint.Record{ID: checkpoint.ID(id, number), Owner: id, Number: number, Kind: kind, CreatedAt: m.Now, Content: content}
	m.rules.Place(&record)
	if len(content.Skipped) > 0 {
		m.Emit(event.Warning, "checkpoint %s skipped sockets, pipes or devices:%s", record.ID, checkpoint.List(content.Skipped))
	}
	m.changes.Checkpoint = &record
	return record
}

// Checkpoint finds a checkpoint by its id, from which the owner's part may be left out.
func (m *Machine) Checkpoint(id string) (checkpoint.Record, error) {
	owner := m.rules.ID()
	if strings.TrimSpace(id) == "" {
		return checkpoint.Record{}, fault.New(fault.Invalid, "the checkpoint's id is empty; `agentsctl checkpoint list %s` shows the ids", owner)
	}
	number, numbered := checkpoint.Number(id)
	if end := strings.LastIndex(id, "-"); numbered && end >= 0 && !m.rules.IsNamed(id[:end]) {
		return checkpoint.Record{}, fault.Refusal("another_owner",
			"checkpoint %s belongs to another plan or issue, not to %s; `agentsctl checkpoint list %[2]s` shows this one's", id, owner)
	}
	record, found := m.stored.Checkpoint(number)
	if !found {
		return record, fault.New(fault.NotFound, "checkpoint %q not found; `agentsctl checkpoint list %s` shows the ids", id, owner)
	}
	return record, nil
}

// WorkspaceCheckpoint is like Checkpoint, but fails unless the checkpoint holds the whole of the current workspace.
func (m *Machine) WorkspaceCheckpoint(id string) (checkpoint.Record, error) {
	record, err := m.Checkpoint(id)
	if err != nil {
		return record, err
	}
	return record, m.rules.CheckHoldsWorkspace(record)
}

// Trees returns the tree of each checkpoint, oldest first.
func (m *Machine) Trees() (trees []string) {
	for number := 1; number <= m.base.Checkpoints; number++ {
		if record, found := m.stored.Checkpoint(number); found {
			trees = append(trees, record.Tree)
		}
	}
	return trees
}

// Span implements Owner.
func (m *Machine) Span(from, to string) (checkpoint.Span, error) {
	if err := m.rules.CheckKeepsCheckpoints("compared by checkpoints"); err != nil {
		return checkpoint.Span{}, err
	}
	first, err := m.WorkspaceCheckpoint(from)
	if err != nil || to == "" {
		return checkpoint.Span{From: first.Tree}, err
	}
	second, err := m.WorkspaceCheckpoint(to)
	return checkpoint.Span{From: first.Tree, To: second.Tree}, err
}

// BeginCheckpoint returns the operation for a checkpoint that a person asks for, and the point that
// the owner is at. Saving changes nothing, so this needs no commit.
func (m *Machine) BeginCheckpoint() (Save, Position, error) {
	err := cmp.Or(m.rules.CheckKeepsCheckpoints("checkpointed"), m.CheckNoRequest("checkpointed"))
	return Save{Workspace: m.rules.Workspace(), Unordered: true}, m.position(), err
}

// FinishCheckpoint records what the operation from BeginCheckpoint saved. It reports false if the owner's position has changed
// since BeginCheckpoint; the workspace must then be saved again.
func (m *Machine) FinishCheckpoint(began Position, saved Saved) (checkpoint.Record, bool) {
	if m.position() != began {
		return checkpoint.Record{}, false
	}
	record := m.Record(checkpoint.Manual, saved.Content)
	m.Emit(event.CheckpointCreated, "checkpoint %s taken", record.ID)
	return record, true
}

func (m *Machine) position() Position {
	position := m.rules.Position()
	position.workspace = m.rules.Workspace().Name
	position.request = m.request.ID
	position.era = m.base.Era
	return position
}

// DeleteCheckpoint drops a checkpoint's record, unless the owner depends on it. Prune then frees its space.
func (m *Machine) DeleteCheckpoint(id string) (checkpoint.Record, error) {
	record, err := m.Checkpoint(id)
	if err != nil {
		return record, err
	}
	if record.Kind != checkpoint.PreApply { // A PreApply checkpoint holds paths of the source, not the workspace.
		err = cmp.Or(m.rules.CheckKeepsCheckpoints("changed"), m.rules.CheckHoldsWorkspace(record))
	}
	if err := cmp.Or(err, m.CheckNoRequest("changed")); err != nil {
		return record, err
	}
	need := "each diff, and an apply, is measured from it"
	if record.Kind != checkpoint.PreExecute {
		need = m.rules.Release(record)
	}
	if need != "" {
		return record, fault.Refusal("checkpoint_in_use", "checkpoint %s cannot be deleted: %s; it goes with `%s`", record.ID, need, m.rules.DeleteCommand())
	}
	m.base.Era++
	m.changes.Dropped = &record
	m.Emit(event.CheckpointDeleted, "checkpoint %s deleted", record.ID)
	return record, nil
}

// Prune frees the space of all of a workspace's trees except those in Keep.
type Prune struct {
	Workspace
	Keep []string
}

func (Prune) returns(Done) {}

// Prune returns the operation that frees the space of the checkpoints whose deletion has been committed.
func (m *Machine) Prune() Prune {
	return Prune{Workspace: m.rules.Workspace(), Keep: append(m.Trees(), m.rules.NeededTrees()...)}
}
