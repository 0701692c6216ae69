package runner

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// gitScratch is the directory of a temporary git repository that lasts for one call.
const gitScratch = "git"

func (s *Service) toDirectory(ctx context.Context, w *workspace, d Delivery) checkpoint.Delivery {
	delivery := checkpoint.Delivery{Guard: d.Guard, Source: disk.ExpandHome(d.Dir)}
	delivery.Bumps = func(changes []record.Change) ([]record.Bump, error) { return s.unmade(ctx, w, d, changes) }
	delivery.Environments = &checkpoint.Environments{
		Wanted: d.IncludeIgnored, Named: checkpoint.NamedIn(d.Rules.Include),
		Tracked: func(dir string) map[string]bool { return git.Git{Env: s.environ(d.Env)}.TrackedBelow(ctx, w.Dir, dir) },
	}
	if !d.IncludeIgnored {
		ignores := git.Ignores{Git: git.Git{Env: s.environ(d.Env)}, Source: delivery.Source, Sandbox: w.Dir, Scratch: filepath.Join(w.Scratch(), gitScratch)}
		delivery.Ignored = func(changes []record.Change) ([]record.Path, error) { return ignores.Among(ctx, changes) }
	}
	return delivery
}

func (s *Service) branchOf(w *workspace, base string, env Environment) git.Branch {
	return git.Branch{
		Git: git.Git{Env: s.environ(env)}, Sandbox: w.Dir, Scratch: filepath.Join(w.Scratch(), gitScratch), Records: w.Scratch(),
		Base: base, Exclude: w.Policy.Exclude,
	}
}

// toBranch returns the branch that a delivery pushes, and the protected paths that have changed.
func (s *Service) toBranch(ctx context.Context, w *workspace, d Delivery) (branch git.Branch, _ []record.Breach, err error) {
	branch = s.branchOf(w, d.Commit, d.Env)
	branch.IncludeIgnored = d.IncludeIgnored
	if d.URL == "" {
		branch.Copied, err = s.copied(ctx, w, d)
	}
	if err != nil || len(d.Patterns) == 0 {
		return branch, nil, err
	}
	c, err := w.Preview(ctx, checkpoint.Delivery{Guard: d.Guard}, nil)
	return branch, c.Protected, err
}

// toUnprotectedBranch is toBranch for an apply, which a change to a protected path refuses.
func (s *Service) toUnprotectedBranch(ctx context.Context, w *workspace, d Delivery) (git.Branch, error) {
	branch, breaches, err := s.toBranch(ctx, w, d)
	return branch, cmp.Or(err, record.Comparison{Protected: breaches}.Obstacle())
}

// Preview implements Client.Preview.
func (s *Service) Preview(preview Preview, reply *Reply[Compared]) error {
	ctx, end := s.abortable(preview.Abortable)
	defer end()
	return reply.set(withWorkspace(s, preview.Workspace, func(w *workspace) (Compared, error) {
		return s.patches.spool(w.Scratch(), preview.Patch, func(patch io.Writer) (record.Comparison, error) {
			c, err := s.preview(ctx, w, preview.Delivery, patch)
			c.Refs = s.undelivered(ctx, w, preview.Delivery)
			return c, err
		})
	}))
}

func (s *Service) preview(ctx context.Context, w *workspace, d Delivery, patch io.Writer) (c record.Comparison, err error) {
	if d.URL == "" && !d.ToBranch {
		return w.Preview(ctx, s.toDirectory(ctx, w, d), patch)
	}
	branch, breaches, err := s.toBranch(ctx, w, d)
	if err == nil {
		c, err = branch.Preview(ctx, patch)
	}
	c.Protected = breaches
	return c, err
}

// undelivered returns the refs that an apply leaves behind. It ignores errors, so that files are applied even if git cannot read
// the repository. Retention checks again later, and keeps a sandbox that it cannot search.
func (s *Service) undelivered(ctx context.Context, w *workspace, d Delivery) []record.Ref {
	if w.borrowed { // It is a person's own directory.
		return nil
	}
	refs := s.refsOf(w, d.Dir, d.Env)
	refs.FilesDelivered = true
	unique, _ := refs.Unique(ctx)
	return unique
}

func (s *Service) stage(c Call, stage work.Stage) (work.Delivered, error) {
	ctx, end := s.abortable(c.Abortable)
	defer end()
	delivery := Delivery{Delivery: stage.Delivery, Env: c.Env}
	return withWorkspace(s, stage.Workspace, func(w *workspace) (work.Delivered, error) {
		// Otherwise the Apply that follows could have the intent of an earlier change, and pass for a repeat of that.
		if stage.Intent < w.intent {
			return work.Delivered{}, errOvertaken
		}
		staged, err := w.Stage(ctx, s.toDirectory(ctx, w, delivery))
		staged.Notes = record.Comparison{Refs: s.undelivered(ctx, w, delivery)}.Notes()
		return work.Delivered{Delivered: staged}, err
	})
}

func (s *Service) apply(_ Call, apply work.Apply) (work.Applied, error) {
	return withWorkspace(s, apply.Workspace, func(w *workspace) (work.Applied, error) {
		switch {
		case apply.Intent < w.intent:
			return work.Applied{}, errOvertaken
		case apply.Intent == w.intent && w.ending == undone:
			return work.Applied{Undone: fault.New(fault.Failed, "it could not be finished; apply again")}, nil
		case apply.Intent == w.intent:
			return work.Applied{}, nil
		}
		err := w.Apply(s.ctx, disk.ExpandHome(apply.Dir), apply.TreeChange, apply.Intent)
		if undid, ok := errors.AsType[checkpoint.Undone](err); ok {
			return work.Applied{Undone: fault.From(explainFullDisk(undid.Cause))}, w.finish(apply.Intent, undone)
		}
		if err != nil {
			return work.Applied{}, err
		}
		return work.Applied{}, w.finishRequest(apply.Intent, done)
	})
}

func (s *Service) removeTemporaries(_ Call, remove work.RemoveTemporaries) (work.Done, error) {
	return withWorkspace(s, remove.Workspace, func(w *workspace) (work.Done, error) {
		// A delayed copy of the apply must not begin again afterwards.
		if err := w.finish(remove.Intent, undone); err != nil {
			return work.Done{}, err
		}
		return work.Done{}, w.RemoveTemporaries(s.ctx, disk.ExpandHome(remove.Dir), remove.TreeChange)
	})
}

func (s *Service) push(c Call, push work.Push) (work.Delivered, error) {
	ctx, end := s.abortable(c.Abortable)
	defer end()
	delivery := Delivery{Delivery: push.Delivery, Env: c.Env}
	pushed, err := withWorkspace(s, push.Workspace, func(w *workspace) (record.Delivered, error) {
		if push.Intent < w.intent {
			return record.Delivered{}, errOvertaken
		}
		if push.URL == "" {
			commit, changes, err := s.branchInSource(ctx, w, push, c.Env)
			return changes.Delivered(commit), err
		}
		branch, err := s.toUnprotectedBranch(ctx, w, delivery)
		if err != nil {
			return record.Delivered{}, err
		}
		commit, changes, err := branch.Push(ctx, git.Push{URL: push.URL, Name: push.Branch, Message: push.Message, At: push.At})
		changes.Refs = s.undelivered(ctx, w, delivery)
		return changes.Delivered(commit), err
	})
	return work.Delivered{Delivered: pushed}, err
}
