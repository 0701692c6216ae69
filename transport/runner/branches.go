package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/retention"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// syncLimit keeps a remote that hangs from holding a workspace for ever.
const syncLimit = 10 * time.Minute

// maxNewFiles is the most that are committed for an agent. Nobody reads an item's diff before it is pushed.
const maxNewFiles = 199

// Sync implements Client.Sync.
func (s *Service) Sync(sync Sync, reply *Reply[checkpoint.Synced]) error {
	ctx, end := s.abortable(sync.Abortable)
	defer end()
	ctx, cancel := context.WithTimeout(ctx, syncLimit)
	defer cancel()
	return reply.set(withWorkspace(s, sync.Workspace, func(w *workspace) (none checkpoint.Synced, err error) {
		if sync.Intent < w.intent {
			return none, errOvertaken
		}
		// An earlier call that is still on its way must not change the workspace after this one.
		if err := w.finish(sync.Intent, done); err != nil {
			return none, err
		}
		branch, err := s.cloneOf(ctx, w, sync.Base, sync.Fresh, sync.Env)
		if err != nil {
			return none, err
		}
		branch.MaxNewFiles = maxNewFiles
		synced, err := branch.Sync(ctx, git.Sync{
			Push: git.Push{URL: sync.URL, Name: sync.Branch, Message: sync.Message, At: sync.At},
			From: sync.From, Merged: sync.Merged, Landed: sync.Landed, Footing: sync.Footing, Issue: sync.Issue,
			Pushed: sync.Pushed, FetchOnly: !sync.Push, Intent: sync.Intent,
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("git was stopped after %.0f minutes of syncing the branch %s; check that the terminal reaches the repository without a prompt", syncLimit.Minutes(), sync.Branch)
		}
		if err == nil && synced.Rewrote {
			// The sync stands whatever this does. Without the digest, the workspace only seems to have changed since.
			_, synced.Work, _ = w.Save(ctx)
		}
		return synced, err
	}))
}

// cloneOf returns a workspace as a branch. Where nothing records what after_create made, as in a
// workspace from an earlier release, that is first worked out from its fresh tree.
func (s *Service) cloneOf(ctx context.Context, w *workspace, base, fresh string, env Environment) (git.Branch, error) {
	branch := s.branchOf(w, base, env)
	if fresh == "" || branch.HasHookFiles() {
		return branch, nil
	}
	since, err := w.Compare(ctx, checkpoint.Span{From: fresh}, nil)
	if err != nil {
		return branch, err
	}
	return branch, branch.NoteUnchanged(ctx, since)
}

// NoteFiles learns what a hook has made, which is then never committed.
func (c *Client) NoteFiles(ctx context.Context, note NoteFiles) error {
	_, err := call[bool](ctx, c, "NoteFiles", note)
	return err
}

// NoteFiles implements Client.NoteFiles.
func (s *Service) NoteFiles(note NoteFiles, reply *Reply[bool]) error {
	return reply.set(withWorkspace(s, note.Workspace, func(w *workspace) (bool, error) {
		if note.Intent < w.intent {
			return false, errOvertaken
		}
		// A delayed copy of the call before a hook would take the hook's files for work.
		if err := w.finish(note.Intent, done); err != nil {
			return false, err
		}
		branch, err := s.cloneOf(s.ctx, w, note.Base, note.Fresh, note.Env)
		if err != nil {
			return false, err
		}
		return true, branch.NoteFiles(s.ctx, note.AfterHook)
	}))
}

// FindRefs changes nothing.
func (c *Client) FindRefs(ctx context.Context, find FindRefs) ([]checkpoint.Ref, error) {
	return call[[]checkpoint.Ref](ctx, c, "FindRefs", find)
}

// FindRefs implements Client.FindRefs.
func (s *Service) FindRefs(find FindRefs, reply *Reply[[]checkpoint.Ref]) error {
	return reply.set(withWorkspace(s, find.Workspace, func(w *workspace) ([]checkpoint.Ref, error) {
		return s.findRefs(s.ctx, w, find)
	}))
}

func (s *Service) findRefs(ctx context.Context, w *workspace, find FindRefs) ([]checkpoint.Ref, error) {
	if w.borrowed { // It is a person's own directory.
		return nil, nil
	}
	return git.Refs{
		Git: git.Git{Env: s.environ(find.Env)}, Sandbox: w.Dir, Records: w.Scratch(),
		Source: disk.ExpandHome(find.Dir), Delivered: find.Pushed, FilesDelivered: find.FilesDelivered,
	}.Unique(ctx)
}

// maxOutput bounds the answer to FindOutput, which is only to give examples.
const maxOutput = 100

// FindOutput changes no file of the workspace's.
func (c *Client) FindOutput(ctx context.Context, find FindOutput) ([]checkpoint.Path, error) {
	return call[[]checkpoint.Path](ctx, c, "FindOutput", find)
}

// FindOutput implements Client.FindOutput.
func (s *Service) FindOutput(find FindOutput, reply *Reply[[]checkpoint.Path]) error {
	return reply.set(withWorkspace(s, find.Workspace, func(w *workspace) ([]checkpoint.Path, error) {
		branch, err := s.cloneOf(s.ctx, w, find.Base, find.Fresh, find.Env)
		if err != nil {
			return nil, err
		}
		ignored, err := branch.Ignored(s.ctx)
		output := slices.DeleteFunc(ignored, func(at checkpoint.Path) bool {
			return retention.IsByProduct(at) || !find.Built && retention.IsBuilt(at)
		})
		return output[:min(len(output), maxOutput)], err
	}))
}
