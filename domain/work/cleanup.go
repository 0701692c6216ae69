package work

import (
	"fmt"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/run"
)

// Cleanup is pending work on a terminal that no owner waits for: stopping a run, removing the temporary files of an apply,
// removing a workspace, or noting an Intervention. It is stored apart from its owner, and waits for as long as the terminal is down.
type Cleanup struct {
	Terminal  string   `json:"terminal"`
	Run       *run.Run `json:"run,omitempty"`
	Workspace string   `json:"workspace,omitempty"`
	// Logs says that the logs of the workspace's owner are removed too.
	Logs bool `json:"logs,omitempty"`
	// Forwarding is left in the place of a workspace that has moved. It holds the plan's record as it was on arrival at the new
	// terminal. A store that is restored from an older backup learns from it where the plan went.
	Forwarding json.RawMessage `json:"forwarding,omitempty"`
	// Keep says that the workspace stays beside its Forwarding, since it has files that exist nowhere else.
	Keep         bool             `json:"keep,omitempty"`
	Apply        *UnfinishedApply `json:"apply,omitempty"`
	Intervention *Intervention    `json:"intervention,omitempty"`
}

// Intervention records that a person has paused or cancelled a plan, or has lifted a pause. Its terminal keeps it, for a store that is restored from an older backup.
type Intervention struct {
	Workspace string           `json:"workspace"`
	At        time.Time        `json:"at"`
	Kind      InterventionKind `json:"kind"`
}

// InterventionKind is what a person did.
type InterventionKind string

// The kinds of Intervention.
const (
	Paused    InterventionKind = "paused"
	Resumed   InterventionKind = "resumed"
	Cancelled InterventionKind = "cancelled"
)

// UnfinishedApply is an apply that was cut short and then given up.
type UnfinishedApply struct {
	Workspace  string                `json:"workspace"`
	Dir        string                `json:"dir"`
	TreeChange checkpoint.TreeChange `json:"move"`
	Intent     uint64                `json:"intent"`
}

// CleanUpLater has a clean-up stored with the transition.
func (m *Machine) CleanUpLater(c Cleanup) { m.changes.Cleanups = append(m.changes.Cleanups, c) }

// StopLater stores a clean-up that stops a run. It is for a run that its owner no longer tracks, and that may still be alive.
func (m *Machine) StopLater(r run.Run) { m.CleanUpLater(Cleanup{Terminal: r.Terminal, Run: &r}) }

// Name identifies a clean-up on its terminal. The names sort so that a run is stopped before its workspace is removed.
func (c Cleanup) Name() string {
	switch {
	case c.Run != nil:
		return "run " + c.Run.Dir()
	case c.Apply != nil:
		return "apply " + c.Apply.Workspace
	case c.Intervention != nil: // Each has a name of its own, since the next may be stored while this one is carried out.
		return fmt.Sprint("intervention ", c.Intervention.Workspace, " ", c.Intervention.At.UnixNano())
	}
	return "workspace " + c.Workspace
}

// Operation returns what the terminal has to do.
func (c Cleanup) Operation() Operation {
	w := Workspace{Name: c.Workspace, Terminal: c.Terminal}
	switch {
	case c.Run != nil:
		return StopRun{Workspace: w, Run: *c.Run}
	case c.Apply != nil:
		w.Name, w.Intent = c.Apply.Workspace, c.Apply.Intent
		return RemoveTemporaries{Workspace: w, TreeChange: c.Apply.TreeChange, Dir: c.Apply.Dir}
	case c.Intervention != nil:
		w.Name = c.Intervention.Workspace
		return NoteIntervention{Workspace: w, At: c.Intervention.At, Kind: c.Intervention.Kind}
	case c.Keep:
		return Forward{Workspace: w, Forwarding: c.Forwarding}
	}
	return Delete{Workspace: w, KeepLogs: !c.Logs, Forwarding: c.Forwarding}
}

// StopRun makes sure that no process of a run is left, and that none can start. It does nothing if the terminal has another root by now.
type StopRun struct {
	Workspace
	Run run.Run
}

func (StopRun) returns(Done) {}

// NoteIntervention leaves an Intervention on the terminal.
type NoteIntervention struct {
	Workspace
	At   time.Time
	Kind InterventionKind
}

func (NoteIntervention) returns(Done) {}

// Forward leaves a Forwarding beside a workspace, and removes nothing.
type Forward struct {
	Workspace
	Forwarding []byte
}

func (Forward) returns(Done) {}
