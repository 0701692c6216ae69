package actors

import (
	"context"
	"fmt"

	"agentsctl/domain/plan"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// search is a look at one terminal before an owner is removed. work says what it found that
// exists nowhere else. Even one that asks nothing shows that the terminal answers.
type search struct {
	terminal string
	work     func(context.Context, *terminal.Conn) (string, error)
}

func nothingToFind(context.Context, *terminal.Conn) (string, error) { return "", nil }

// searches asks what `plan diff` does, so a person's own edits in the sandbox count too.
func (o planOwner) searches() []search {
	switch {
	case o.Plan.Phase == plan.Action:
		return nil
	case !o.MayHoldWork():
		return []search{{o.Plan.Terminal, nothingToFind}}
	}
	preview := runner.Preview{Delivery: o.tree.DeliveryOf(o.Machine, plan.ApplyOptions{})}
	return []search{{o.Plan.Terminal, func(ctx context.Context, conn *terminal.Conn) (string, error) {
		found, err := conn.Preview(ctx, preview)
		changed := found.Conflicts
		for _, change := range found.Changes {
			changed = append(changed, change.Path)
		}
		if len(changed) > 0 {
			return fmt.Sprintf("it has changes that were never applied, as to %s", changed[0]), err
		}
		return "", err
	}}}
}

func (o itemOwner) searches() (searches []search) {
	for _, w := range o.Issue.Workspaces {
		if !w.Abandoned {
			searches = append(searches, search{w.Terminal, nothingToFind})
		}
	}
	for _, w := range o.Issue.OwnWorkspaces() {
		request := runner.Save{Workspace: ItemWorkspace(o.Issue, w)}
		searches = append(searches, search{w.Terminal, func(ctx context.Context, conn *terminal.Conn) (string, error) {
			saved, err := conn.Save(ctx, request)
			if err == nil && saved.Work != w.Work {
				return "it has changed since its last run", nil
			}
			return "", err
		}})
	}
	return searches
}

func (o itemOwner) occupied() bool { return o.Issue.Occupied() }
