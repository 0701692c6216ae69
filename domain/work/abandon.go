package work

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
)

// Loss describes what an owner loses when a terminal is abandoned.
type Loss struct {
	// Run is the id of a run that was in flight there, if there was one.
	Run string
	// Rescue is set if the owner continues from its mirror. Otherwise, Workspace says whether its work on the terminal is lost.
	Rescue    *Rescue
	Workspace bool
}

// Rescue describes how an owner continues from its mirror.
type Rescue struct {
	Owner string `json:"owner"`
	// Terminal is the mirror, and CheckpointID the checkpoint that the owner goes on from.
	Terminal     string `json:"terminal"`
	CheckpointID string `json:"checkpoint_id"`
	// Again names a plan's steps that will run again, or an issue's runs whose work is lost.
	Again []string `json:"again"`
	// Warning says what else is lost.
	Warning string `json:"warning,omitempty"`
	// LeftOut lists the first few paths that the mirror lacks, because git ignores them.
	LeftOut []checkpoint.Path `json:"left_out,omitempty"`
}

// RescueFrom returns the rescue that goes on from a mirrored checkpoint.
func RescueFrom(record checkpoint.Record, again []string) *Rescue {
	return &Rescue{Owner: record.Owner, Terminal: record.Mirror, CheckpointID: record.ID, Again: append([]string{}, again...), LeftOut: record.MirrorLacks}
}

// CanRescueFrom reports whether a checkpoint has a copy on a terminal that is still configured.
func (m *Machine) CanRescueFrom(record checkpoint.Record) bool {
	_, configured := m.stored.Config().Terminals[record.Mirror]
	return configured
}

// AbandonRun ends the owner's run as lost, and returns it as it was. The run may still be alive,
// so the caller must have it stopped if its terminal comes back.
func (m *Machine) AbandonRun() run.Run {
	was := *m.Run
	ended, events := was.Abandon(m.Now)
	*m.Run = ended
	m.changes.Events = append(m.changes.Events, events...)
	return was
}

// NoSandbox is the Reason of a failure for a workspace that its terminal's root does not have.
const NoSandbox = "no_sandbox"

// Reclaim makes sure that an abandoned run is over, before its sandbox is used again. It fails if the terminal has been pointed at
// another root, where finding no trace of the run proves nothing.
type Reclaim struct {
	Workspace
	Run run.Run
	// Sandbox is the path that the sandbox had.
	Sandbox string
	// InAnyRoot says that the sandbox will not be used again, so that another root is no failure.
	InAnyRoot bool
}

// Reclaimed says whether the root has been wiped, with the sandbox and its checkpoints.
type Reclaimed struct{ Wiped bool }

func (Reclaim) returns(Reclaimed) {}
func (Reclaimed) isResult()       {}
