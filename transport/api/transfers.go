package api

import (
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
)

// Move asks for a plan to continue on another terminal.
type Move struct {
	Ref
	To string `json:"to"`
	// Env is as in Drive.
	Env []string `json:"env,omitempty"`
}

// Lacks asks which objects of the given trees are missing on a plan's terminal.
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
	// Anywhere asks for the changes even if the controller can reach the source. Apply makes the request fail unless the plan
	// can be applied.
	Anywhere bool     `json:"anywhere"`
	Apply    bool     `json:"apply"`
	Env      []string `json:"env,omitempty"`
	// OnlyBegun asks only for an apply that was interrupted. A cancelled plan can have one too.
	OnlyBegun bool `json:"only_begun,omitempty"`
}

// Exported answers Export.
type Exported struct {
	ID string `json:"id"`
	// AtClient is false if the controller itself can compare and apply the plan. The fields below are then empty.
	AtClient bool   `json:"at_client"`
	Dir      string `json:"dir"`
	Intent   uint64 `json:"intent"`
	// TreeChange names the trees that the client can fetch from the terminal. It is zero if nothing changed.
	TreeChange checkpoint.TreeChange `json:"move"`
	// Comparison lists the protected paths, and the paths that the sandbox's git ignores.
	checkpoint.Comparison
	Unfinished []string `json:"unfinished"`
	// Packed takes the place of TreeChange in an apply to a branch, and Comparison then has the branch's changes too. PackID is
	// the ID to pass to ReadPatch for the commits.
	Packed checkpoint.Packed `json:"packed,omitzero"`
	PackID string            `json:"pack_id,omitempty"`
	// OnlyHashes says that the plan takes no checkpoints, so the terminal may lack the content of the first tree.
	OnlyHashes bool `json:"only_hashes,omitempty"`
	// Begun is the checkpoint ID of an apply that was interrupted. TreeChange is then the change which that apply was making.
	Begun string `json:"begun"`
}

// BeginApply says that a client is about to write to its directory. The terminal must already have both trees of the
// TreeChange. For a branch, the client sends it again once the branch is made.
type BeginApply struct {
	Ref
	plan.ApplyOptions
	plan.Staged
}

// Begun answers BeginApply. If there was nothing to write, CheckpointID is empty and the plan is already applied.
type Begun struct {
	CheckpointID string `json:"checkpoint_id"`
}

// EndApply says that a client has finished writing its changes, or has undone all of them.
type EndApply struct {
	Ref
	Begun
	Undone *fault.Error `json:"undone,omitempty"`
}
