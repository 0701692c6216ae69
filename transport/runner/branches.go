package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/git"
)

// syncLimit keeps a remote that hangs from holding a workspace for ever.
const syncLimit = 10 * time.Minute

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
		branch, _, err := s.toBranch(ctx, w, Delivery{Workspace: sync.Workspace, Commit: sync.Base, Env: sync.Env})
		if err != nil {
			return none, err
		}
		synced, err := branch.Sync(ctx, git.Sync{
			Push:   git.Push{URL: sync.URL, Name: sync.Branch, Message: sync.Message, At: sync.At},
			Pushed: sync.Pushed, FetchOnly: !sync.Push, Intent: sync.Intent,
		})
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("git was stopped after %.0f minutes of syncing the branch %s; check that the terminal reaches the repository without a prompt", syncLimit.Minutes(), sync.Branch)
		}
		return synced, err
	}))
}
