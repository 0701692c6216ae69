package store

import (
	"strings"

	"agentsctl/cluster"
	"agentsctl/domain/container"
)

// FirstOfSandbox returns the checkpoint whose configuration a sandbox's container is started from.
func FirstOfSandbox(tx *cluster.Tx, r container.Resource) container.First {
	workspace, ofSandbox := strings.CutPrefix(r.Name, container.SandboxPrefix)
	// A workspace has its owner's name, and perhaps numbers after dots.
	for owner, more := workspace, ofSandbox; more; {
		if p, found := Plans.Get(tx, owner); found {
			return container.First{Needed: p.Undoable, Workspace: workspace, Tree: p.Baseline, Untouched: workspace == p.ID && p.Took == 0}
		}
		if i, found := Issues.Get(tx, owner); found {
			return i.FirstOf(workspace, Checkpoints.All(tx, Under(owner)))
		}
		dot := strings.LastIndexByte(owner, '.')
		owner, more = owner[:max(dot, 0)], dot > 0
	}
	return container.First{}
}
