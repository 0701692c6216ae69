package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/git"
)

// syncLimit keeps a remote that hangs from holding a workspace for ever.
const syncLimit = 10 * time.Minute

// maxNewFiles is the most new files that are committed for an agent. Nobody reads an issue's diff before it is pushed.
const maxNewFiles = 199

func (s *Service) fetchBranch(c Call, fetch work.FetchBranch) (work.BranchFetched, error) {
	// A workspace that cannot be saved has no digest, and so seems to have been edited. That is the safe side.
	before, _ := s.save(c, work.Save{Workspace: fetch.Workspace, Unordered: true})
	synced, err := s.sync(c, fetch.Sync, false)
	if fault.Is(err, fault.Superseded) {
		return work.BranchFetched{}, err
	}
	return work.BranchFetched{Before: before.Work, Synced: synced, Failure: fault.From(err)}, nil
}

func (s *Service) pushBranch(c Call, push work.PushBranch) (work.BranchPushed, error) {
	synced, err := s.sync(c, push.Sync, true)
	return work.BranchPushed{Synced: synced}, err
}

func (s *Service) sync(c Call, sync work.Sync, push bool) (checkpoint.Synced, error) {
	ctx, end := s.abortable(c.Abortable)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	return withWorkspace(s, sync.Workspace, func(w *workspace) (none checkpoint.Synced, err error) {
		if err := w.claimIntent(sync.Intent); err != nil {
			return none, err
		}
		branch, err := s.cloneOf(ctx, w, sync.Clone, c.Env)
		if err != nil {
			return none, err
		}
		branch.MaxNewFiles = maxNewFiles
		synced, err := branch.Sync(ctx, git.Sync{
			Push: git.Push{URL: sync.URL, Name: sync.Branch, Message: sync.Message, At: sync.At},
			From: sync.From, Merged: sync.Merged, Landed: sync.Landed, ForkPoint: sync.ForkPoint, Issue: sync.Issue,
			Pushed: sync.Pushed, FetchOnly: !push, Intent: sync.Intent,
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("git was stopped after %.0f minutes of syncing the branch %s; check that the terminal reaches the repository without a prompt", syncLimit.Minutes(), sync.Branch)
		}
		if err == nil && synced.Rewrote {
			// The sync stands even if this fails. Without the digest, the workspace only seems to have changed since.
			_, synced.Work, _ = w.Save(ctx)
		}
		return synced, err
	})
}

// cloneOf returns a workspace as a git.Branch. A workspace from an earlier release has no record of the files that after_create
// made. In that case cloneOf first works them out from the tree of the fresh workspace.
func (s *Service) cloneOf(ctx context.Context, w *workspace, clone work.Clone, env Environment) (git.Branch, error) {
	branch := s.branchOf(w, clone.Base, env)
	if clone.Fresh == "" || branch.HasHookFiles() {
		return branch, nil
	}
	since, err := w.Compare(ctx, checkpoint.Span{From: clone.Fresh}, nil)
	if err != nil {
		return branch, err
	}
	return branch, branch.NoteUnchanged(ctx, since)
}

func (s *Service) noteFiles(c Call, note work.NoteFiles) (work.Done, error) {
	return withWorkspace(s, note.Workspace, func(w *workspace) (work.Done, error) {
		// A delayed duplicate of the call that precedes a hook would mistake the hook's files for the agent's work.
		if err := w.claimIntent(note.Intent); err != nil {
			return work.Done{}, err
		}
		branch, err := s.cloneOf(s.ctx, w, note.Clone, c.Env)
		if err != nil {
			return work.Done{}, err
		}
		return work.Done{}, branch.NoteFiles(s.ctx, note.AfterHook)
	})
}
