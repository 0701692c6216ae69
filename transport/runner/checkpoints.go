package runner

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	store "agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/git"
)

func (s *Service) save(_ Call, save work.Save) (work.Saved, error) {
	return withWorkspace(s, save.Workspace, func(w *workspace) (work.Saved, error) {
		if save.Intent < w.intent && !save.Unordered {
			return work.Saved{}, errOvertaken
		}
		saved, err := s.saveLocked(w, save.Guard)
		if err == nil && save.Against != "" {
			saved.Unchanged = s.isUnchanged(w, checkpoint.Span{From: save.Against, To: saved.Content.Tree})
		}
		if err != nil || save.Since == "" || save.Since == saved.Content.Tree {
			return saved, err
		}
		saved.Edit, err = s.findEdit(w, save, saved.Content)
		return saved, err
	})
}

// isUnchanged leaves out what git ignores, since a check may rewrite its caches and reports each time. In doubt it reports false.
func (s *Service) isUnchanged(w *workspace, span checkpoint.Span) bool {
	changes, err := w.Compare(s.ctx, span, nil)
	if err != nil || len(changes) == 0 {
		return err == nil
	}
	var paths []checkpoint.Path
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return len(s.outputsOf(w).Ignored(paths)) == len(paths)
}

func (s *Service) findEdit(w *workspace, save work.Save, now checkpoint.Content) (work.Edit, error) {
	span := checkpoint.Span{From: save.Since, To: now.Tree, WithGit: true}
	changes, err := w.Compare(s.ctx, span, nil)
	if err != nil {
		return work.Edit{}, err
	}
	edit, found := work.EditIn(changes)
	switch {
	case !found:
	case edit.Whole || save.Onto == save.Since:
		edit.Content = now
	default:
		edit.Content, err = w.CarryOver(span, save.Onto)
	}
	return edit, err
}

func (s *Service) saveLocked(w *workspace, guard checkpoint.Guard) (saved work.Saved, err error) {
	if err := w.revive(); err != nil {
		return saved, err
	}
	saved.Content, saved.Work, err = w.Save(s.ctx)
	if err != nil {
		return saved, err
	}
	saved.Breaches, err = w.Breaches(guard, saved.Content.Tree)
	return saved, err
}

func (s *Service) prepareRollback(_ Call, prepare work.PrepareRollback) (work.RollbackPrepared, error) {
	return withWorkspace(s, prepare.Workspace, func(w *workspace) (prepared work.RollbackPrepared, err error) {
		// Otherwise the Restore that follows could have the intent of an earlier change, and pass for a repeat of that.
		if prepare.Intent < w.intent {
			return prepared, errOvertaken
		}
		// Record the intent first, so that an older undo cannot begin after the scan.
		if err := w.finishRequest(prepare.Intent, done); err != nil {
			return prepared, err
		}
		if err := w.revive(); err != nil {
			return prepared, err
		}
		prepared.PreparedRollback, err = w.PrepareRollback(s.ctx, prepare.Rewind)
		return prepared, err
	})
}

func (s *Service) restore(_ Call, restore work.Restore) (work.Restored, error) {
	kept, err := withWorkspace(s, restore.Workspace, func(w *workspace) (kept []checkpoint.Path, err error) {
		if restore.Intent < w.intent {
			return nil, errOvertaken
		}
		if restore.Intent == w.intent {
			return w.KeptPaths(s.ctx, restore.TreeChange)
		}
		if err := w.revive(); err != nil {
			return nil, err
		}
		if restore.Place == "" { // In a user's own folder, unchanged files keep their times.
			w.Outputs = s.outputsOf(w)
		}
		kept, err = w.Restore(s.ctx, restore.TreeChange)
		noted := w.noteRestore() // One that has failed may have changed times too.
		if err = cmp.Or(err, noted); err != nil {
			return nil, err
		}
		return kept, w.finish(restore.Intent, done)
	})
	return work.Restored{Kept: kept}, err
}

// restoredFile is empty. Its time is the end of the workspace's last restore.
const restoredFile = "restored"

func (w *workspace) noteRestore() error {
	return os.WriteFile(filepath.Join(w.Scratch(), restoredFile), nil, 0o600)
}

// lastRestore is zero for a workspace that was never restored.
func (w *workspace) lastRestore() time.Time {
	info, err := os.Stat(filepath.Join(w.Scratch(), restoredFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// outputsOf asks git which files a build may have made.
func (s *Service) outputsOf(w *workspace) *store.Outputs {
	g := git.Git{Env: s.environ(Environment{})}
	return &store.Outputs{
		Tracked:   func(since time.Time) map[string]time.Time { return g.TrackedTimes(s.ctx, w.Dir, since) },
		Untracked: func() []string { return g.Untracked(s.ctx, w.Dir) },
		Ignored: func(paths []checkpoint.Path) []checkpoint.Path {
			var changes []checkpoint.Change
			for _, at := range paths {
				changes = append(changes, checkpoint.Change{Path: at, Action: checkpoint.Added})
			}
			ignores := git.Ignores{Git: g, Sandbox: w.Dir, Scratch: filepath.Join(w.Scratch(), gitScratch)}
			ignored, _ := ignores.Among(s.ctx, changes) // If git fails, no file is backdated, since any may be a source file.
			return ignored
		},
	}
}

// Compare implements Client.Compare.
func (s *Service) Compare(compare Compare, reply *Reply[Compared]) error {
	return reply.set(withWorkspace(s, compare.Workspace, func(w *workspace) (Compared, error) {
		return s.patches.spool(w.Scratch(), compare.Patch, func(patch io.Writer) (c checkpoint.Comparison, err error) {
			c.Changes, err = w.Compare(s.ctx, compare.Span, patch)
			return c, err
		})
	}))
}
