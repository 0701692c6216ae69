package work

import (
	"slices"

	"agentsctl/domain/checkpoint"
)

// Copy says where a checkpoint is to be mirrored.
type Copy struct {
	From, To string
	// Workspace names the place on To that keeps the copy. It has checkpoints, and no directory.
	Workspace string
}

// CopyOf returns where the checkpoints of a workspace are copied: to the first of mirrors that is not the workspace's own
// terminal. The result's To is empty if there is no such mirror.
func CopyOf(workspace, terminal string, mirrors []string) Copy {
	c := Copy{From: terminal, Workspace: MirrorOf(workspace)}
	if n := slices.IndexFunc(mirrors, func(name string) bool { return name != terminal }); n >= 0 {
		c.To = mirrors[n]
	}
	return c
}

// MirrorOf names the place that keeps the copies of a workspace's checkpoints.
func MirrorOf(workspace string) string { return workspace + ".mirror" }

// DropMirrors has the copies of a workspace's checkpoints removed from some terminals.
func (m *Machine) DropMirrors(workspace string, mirrors []string) {
	for _, mirror := range mirrors {
		m.CleanUpLater(Cleanup{Terminal: mirror, Workspace: MirrorOf(workspace)})
	}
}

// MirrorStatus says how up to date an owner's mirror is.
type MirrorStatus struct {
	Terminal string `json:"terminal"`
	// CheckpointID is the newest checkpoint that the mirror has, and Behind counts the checkpoints taken since.
	CheckpointID string `json:"checkpoint_id"`
	Behind       int    `json:"behind"`
	// Error is why the last try at a copy failed.
	Error string `json:"error"`
	// LeftOut lists the first few paths of that checkpoint that were not copied, because git ignores them.
	LeftOut []checkpoint.Path `json:"left_out,omitempty"`
}

// MirrorStatus returns the status of the current workspace's mirror, or nil if it has no mirror.
func (m *Machine) MirrorStatus() *MirrorStatus {
	current := m.rules.Mirror(checkpoint.Record{Workspace: m.rules.Workspace().Name})
	if current.To == "" {
		return nil
	}
	status := MirrorStatus{Terminal: current.To}
	for number := m.base.Checkpoints; number > 0 && status.CheckpointID == ""; number-- {
		switch record, found := m.stored.Checkpoint(number); {
		case !found || m.rules.Mirror(record) != current:
		case record.Mirror == current.To:
			status.CheckpointID, status.LeftOut = record.ID, record.MirrorLacks
		default:
			status.Behind++
		}
	}
	return &status
}

// DescribeLeftOut says what a mirror's copy lacks.
func DescribeLeftOut(paths []checkpoint.Path) string {
	return "without what git ignores, such as " + checkpoint.Inline(paths)
}

// Selection says which of a workspace's files may be sent to another terminal. Files that git ignores are not sent.
type Selection struct {
	Workspace
	// Baseline, if it is set, is the tree that changes are measured from. Whole says that all of Baseline is sent.
	Baseline string
	Whole    bool
	Rules    checkpoint.Copy
}

// Relocate copies the workspace, as it is now, to another terminal. It also sends the stored trees in Trees.
type Relocate struct {
	Selection
	To    Workspace
	Trees []string
}

func (Relocate) returns(Prepared) {}

// Recover makes a workspace from a checkpoint that a mirror has, and sends some other trees along.
type Recover struct {
	Workspace
	// Mirror is the terminal that has the copies, and Lost names the workspace that was copied.
	Mirror, Lost string
	Tree         string
	Trees        []string
	// Unseen is as in Prepare.
	Unseen bool
}

func (Recover) returns(Prepared) {}
