package api

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
)

// Move asks for a plan to go on on another terminal.
type Move struct {
	Ref
	To string `json:"to"`
	// Env is as in Drive.
	Env []string `json:"env,omitempty"`
}

// Lacks asks what a plan's terminal lacks of some trees.
type Lacks struct {
	Ref
	Trees []string `json:"trees"`
}

// ObjectBatch holds objects for a plan's terminal.
type ObjectBatch struct {
	Ref
	Attachment
}

// Wants asks a plan's terminal for a batch of the objects in a list.
type Wants struct {
	Ref
	List []byte `json:"list"`
}

// Supplied answers Wants.
type Supplied struct {
	Objects []byte `json:"objects"`
}

// Export asks for a plan's changes, if its source is one that only the client can reach.
type Export struct {
	Ref
	plan.ApplyOptions
	// Anywhere asks for them wherever the source is, and Apply only if the plan can be applied.
	Anywhere bool     `json:"anywhere"`
	Apply    bool     `json:"apply"`
	Env      []string `json:"env,omitempty"`
	// OnlyBegun asks for nothing but an apply that was cut short, which a cancelled plan can have too.
	OnlyBegun bool `json:"only_begun,omitempty"`
}

// Exported answers Export.
type Exported struct {
	ID string `json:"id"`
	// AtClient is false if the controller can compare and apply the plan. The rest is then empty.
	AtClient bool   `json:"at_client"`
	Dir      string `json:"dir"`
	Intent   uint64 `json:"intent"`
	// TreeChange has trees that the terminal supplies; none if there is no change.
	TreeChange checkpoint.TreeChange `json:"move"`
	// Comparison has what is protected, and what the sandbox's git ignores.
	checkpoint.Comparison
	Unfinished []string `json:"unfinished"`
	// Begun is the checkpoint of an apply that was cut short. TreeChange is then what that was to make.
	Begun string `json:"begun"`
}

// BeginApply says that a client is about to write to its directory. The terminal has both trees of the TreeChange by then.
type BeginApply struct {
	Ref
	plan.ApplyOptions
	plan.Staged
}

// Begun answers BeginApply. It has no checkpoint if there was nothing to write, and the plan is applied.
type Begun struct {
	CheckpointID string `json:"checkpoint_id"`
}

// EndApply says that a client has made its changes, or taken them all back.
type EndApply struct {
	Ref
	Begun
	Undone *fault.Error `json:"undone,omitempty"`
}
