package actors

import (
	"context"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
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
	case o.Untouched():
		return nil
	case !o.MayHoldWork():
		return []search{{o.Plan.Terminal, nothingToFind}}
	}
	p, delivery := o.Plan, o.tree.DeliveryOf(o.Machine, o.Plan.Errand.Apply)
	find := runner.FindRefs{Workspace: delivery.Workspace, Dir: delivery.Dir, FilesDelivered: p.State == plan.Applied, Env: delivery.Env}
	return []search{{p.Terminal, func(ctx context.Context, conn *terminal.Conn) (string, error) {
		var found plan.Findings
		var err error
		if found.Refs, err = conn.FindRefs(ctx, find); err != nil {
			return "", err
		}
		if p.State == plan.Applied {
			since, err := conn.Compare(ctx, runner.Compare{Workspace: delivery.Workspace, Span: checkpoint.Span{From: p.LastSaved()}})
			if err != nil {
				return "", err
			}
			found.ByHand = since.Changes
		}
		if p.NeedsPreview(found) {
			preview, err := conn.Preview(ctx, runner.Preview{Delivery: delivery})
			if err != nil {
				return "", err
			}
			found.Preview = preview.Comparison
		}
		if delivery.URL != "" && len(found.Preview.Ignored) > 0 { // That names whole directories, which may hold only by-products.
			output := runner.FindOutput{Workspace: delivery.Workspace, Base: delivery.Commit, Built: true, Env: delivery.Env}
			if found.Preview.Ignored, err = conn.FindOutput(ctx, output); err != nil {
				return "", err
			}
		}
		return p.Unique(found), nil
	}}}
}

func (o itemOwner) searches() (searches []search) {
	for _, w := range o.Issue.Workspaces {
		if !w.Abandoned {
			searches = append(searches, search{w.Terminal, nothingToFind})
		}
	}
	for _, w := range o.Issue.OwnWorkspaces() {
		look := o.search(w)
		searches = append(searches, search{w.Terminal, func(ctx context.Context, conn *terminal.Conn) (string, error) {
			var found checkpoint.Outcome
			if err := look(ctx, conn, &found); err != nil {
				return "", err
			}
			return w.Unique(found), nil
		}})
	}
	return searches
}

// search finds what issue.Workspace.Unique is given.
func (o itemOwner) search(w issue.Workspace) effect {
	current := o.Stored.Config()
	find := runner.FindRefs{
		Workspace: ItemWorkspace(o.Issue, w), Dir: config.SourceAt(current.Projects[o.Issue.Project].Source).Dir,
		Pushed: []string{w.Pushed, o.Issue.Landed}, Env: o.tree.Environment(o.Issue.Key, w.Terminal, current),
	}
	output := runner.FindOutput{Workspace: find.Workspace, Base: w.Commit, Fresh: o.FreshTree(w), Env: find.Env}
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		saved, err := conn.Save(ctx, runner.Save{Workspace: find.Workspace})
		if err != nil {
			return err
		}
		out.Work = saved.Work
		if out.Refs, err = conn.FindRefs(ctx, find); err != nil || w.Commit == "" {
			return err
		}
		out.Output, err = conn.FindOutput(ctx, output)
		return err
	}
}

func (o itemOwner) occupied() bool { return o.Issue.Occupied() }
