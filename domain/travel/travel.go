// Package travel describes what an owner has on terminals other than its own: the mirror of its
// checkpoints, and what it has left behind.
package travel

import (
	"encoding/json"
	"slices"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
)

// Copy says where a checkpoint is to be mirrored.
type Copy struct {
	From, To string
	// Workspace is the one that keeps it there, and has no sandbox.
	Workspace string
}

// MirrorOf names the workspace that keeps the copies of another's checkpoints.
func MirrorOf(workspace string) string { return workspace + ".mirror" }

// Choose returns the first of some mirrors that is not the terminal itself; empty if there is none.
func Choose(mirrors []string, own string) string {
	if n := slices.IndexFunc(mirrors, func(name string) bool { return name != own }); n >= 0 {
		return mirrors[n]
	}
	return ""
}

// Mirror is how an owner's stands.
type Mirror struct {
	Terminal string `json:"terminal"`
	// CheckpointID is the newest that it has, and Behind counts those since.
	CheckpointID string `json:"checkpoint_id"`
	Behind       int    `json:"behind"`
	// Error is why the last try at a copy failed.
	Error string `json:"error"`
	// LeftOut lists the first few paths of that checkpoint that it lacks, as git ignores them.
	LeftOut []checkpoint.Path `json:"left_out,omitempty"`
}

// Standing looks back from an owner's newest checkpoint.
func Standing(terminal string, newest int, stored func(number int) (checkpoint.Record, bool)) Mirror {
	m := Mirror{Terminal: terminal}
	for number := newest; number > 0 && m.CheckpointID == ""; number-- {
		if record, found := stored(number); record.Mirror == terminal {
			m.CheckpointID, m.LeftOut = record.ID, record.MirrorLacks
		} else if found {
			m.Behind++
		}
	}
	return m
}

// Leftover is something to tidy on a terminal, whenever that can be reached: a run to stop, the remains of an apply, or else a workspace to remove.
type Leftover struct {
	Terminal  string   `json:"terminal"`
	Run       *run.Run `json:"run,omitempty"`
	Workspace string   `json:"workspace,omitempty"`
	// Logs says that those of the workspace's owner go too.
	Logs bool `json:"logs,omitempty"`
	// Forwarding stays in the place of a sandbox that has moved. It is the plan as it arrived.
	Forwarding json.RawMessage `json:"forwarding,omitempty"`
	// Keep says that the sandbox stays beside its Forwarding, since it has files that exist nowhere else.
	Keep  bool   `json:"keep,omitempty"`
	Apply *Apply `json:"apply,omitempty"`
}

// Apply is one that was cut short and then given up. It may have left temporary files in its source.
type Apply struct {
	Workspace string          `json:"workspace"`
	Dir       string          `json:"dir"`
	Move      checkpoint.Move `json:"move"`
	Intent    uint64          `json:"intent"`
}

// Name orders a terminal's leftovers, so that a run is stopped before its workspace goes.
func (l Leftover) Name() string {
	if l.Run != nil {
		return "run " + l.Run.Dir()
	}
	if l.Apply != nil {
		return "apply " + l.Apply.Workspace
	}
	return "workspace " + l.Workspace
}

// Rescue is what becomes of an owner whose terminal is abandoned, and that has a mirror.
type Rescue struct {
	Owner string `json:"owner"`
	// Terminal has the checkpoint that it goes on from.
	Terminal     string `json:"terminal"`
	CheckpointID string `json:"checkpoint_id"`
	// Again names a plan's steps that will run again, or an item's runs whose work is lost.
	Again []string `json:"again"`
	// Warning says what else is lost.
	Warning string `json:"warning,omitempty"`
	// LeftOut is as for a Mirror.
	LeftOut []checkpoint.Path `json:"left_out,omitempty"`
}

// DescribeLeftOut says what a mirror's copy lacks.
func DescribeLeftOut(paths []checkpoint.Path) string {
	return "without what git ignores, such as " + checkpoint.Inline(paths)
}
