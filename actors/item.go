package actors

import (
	"context"
	"encoding/json"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/config"
	"agentsctl/domain/issue"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// itemOwner is a tracker's item, as its actor drives it.
type itemOwner struct {
	tree *Tree
	tx   *cluster.Tx
	*issue.Machine
}

func (o itemOwner) save() { store.SaveIssue(o.tx, o.Machine) }

func (o itemOwner) park(reason string) { o.Halt(reason) }

func (o itemOwner) busy() bool {
	due, _ := o.Due()
	return due != issue.Idle || o.Collectable()
}

func (o itemOwner) ended() bool { return !o.Issue.Known() }

func (o itemOwner) source() string { return o.Stored.Config().Projects[o.Issue.Project].Source }

func (o itemOwner) bookkeeping() []byte {
	encoded, _ := json.Marshal(o.Issue) // It has just been decoded.
	return encoded
}

// ItemWorkspace names one of an item's workspaces to a runner.
func ItemWorkspace(i issue.Issue, w issue.Workspace) runner.Workspace {
	return runner.Workspace{Owner: w.Name, Policy: w.Policy, Era: i.Era, Intent: i.Intent}
}

func (o itemOwner) due() (job, bool) {
	due, w := o.Due()
	return job{
		terminal: w.Terminal, intent: o.Issue.Intent, era: o.Issue.Era, begins: due == issue.Preparing || due == issue.Fetching,
		effect: func() effect { return o.effectFor(due, w) },
	}, due != issue.Idle
}

func (o itemOwner) effectFor(due issue.Activity, w issue.Workspace) effect {
	i, workspace := o.Issue, ItemWorkspace(o.Issue, w)
	current := o.Stored.Config()
	project, env := current.Projects[i.Project], o.tree.Environment(i.Key, w.Terminal, current)
	switch source := config.SourceAt(project.Source); due {
	case issue.Preparing:
		if from := w.Heritage; from != nil && w.Dir == "" {
			return o.tree.fromMirror(from.Mirror, from.Workspace, w.Terminal, nil, runner.Prepare{Workspace: workspace, Tree: from.Tree})
		}
		request := runner.Prepare{Workspace: workspace, Dir: source.Dir, URL: source.URL, Start: runner.Start{Branch: i.Branch()}, Env: env}
		request.Rules = project.Copy
		if project.PullRequest != nil {
			request.From, request.Merged, request.NeedsCommit = project.PullRequest.Base, i.BranchMerged(), true
		}
		return o.tree.prepare(w.Terminal, request)
	case issue.Fetching, issue.Pushing:
		request := runner.Sync{Workspace: workspace, URL: source.URL, Branch: i.Branch(), Base: w.Commit, Pushed: w.Pushed, Push: due == issue.Pushing, Env: env}
		request.Fresh = o.FreshTree(w)
		request.Message, request.At = i.Commit()
		request.Merged, request.Landed, request.Footing, request.Issue = i.BranchMerged(), i.Landed, i.Footing, o.OwnNumber()
		if project.PullRequest != nil {
			request.From = project.PullRequest.Base
		}
		return syncBranch(request)
	case issue.Noting:
		return noteFiles(runner.NoteFiles{Workspace: workspace, Base: w.Commit, Fresh: o.FreshTree(w), AfterHook: w.Unnoted, Env: env})
	case issue.Searching:
		return o.tree.unlessOvertaken(i, o.search(w))
	case issue.Freeing:
		return o.tree.unlessOvertaken(i, free(workspace))
	case issue.Rehearsing:
		return rehearse(runner.Rehearse{Workspace: workspace, Rewind: checkpoint.Rewind{Tree: i.Errand.Tree}})
	case issue.RollingBack:
		return restore(runner.Restore{Workspace: workspace, Move: i.Errand.Move})
	case issue.Deleting:
		return remove(workspace)
	default:
		return save(runner.Save{Workspace: workspace})
	}
}

// unlessOvertaken looks at the item again once its terminal is reached. After a restore,
// it is only then known to have worked there since the backup.
func (t *Tree) unlessOvertaken(was issue.Issue, perform effect) effect {
	return func(ctx context.Context, conn *terminal.Conn, out *checkpoint.Outcome) error {
		var now issue.Issue
		if err := t.Store.View(func(tx *cluster.Tx) error { now, _ = store.Issues.Get(tx, was.Key); return nil }); err != nil || now.Intent != was.Intent {
			return err
		}
		return perform(ctx, conn, out)
	}
}
