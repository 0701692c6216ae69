package runner

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	record "agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/checkpoint"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// gitScratch is where git gets a repository of its own, for the length of one call.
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

// toBranch also returns the protected paths that have changed.
func (s *Service) toBranch(ctx context.Context, w *workspace, d Delivery) (git.Branch, []record.Breach, error) {
	branch := s.branchOf(w, d.Commit, d.Env)
	branch.IncludeIgnored = d.IncludeIgnored
	if len(d.Patterns) == 0 {
		return branch, nil, nil
	}
	c, err := w.Preview(ctx, checkpoint.Delivery{Guard: d.Guard}, nil)
	return branch, c.Protected, err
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
	if d.URL == "" {
		return w.Preview(ctx, s.toDirectory(ctx, w, d), patch)
	}
	branch, breaches, err := s.toBranch(ctx, w, d)
	if err == nil {
		c, err = branch.Preview(ctx, patch)
	}
	c.Protected = breaches
	return c, err
}

// undelivered returns the refs that an apply leaves behind. A repository that git cannot read is no
// reason not to apply its files: retention looks again, and keeps a sandbox that it cannot search.
func (s *Service) undelivered(ctx context.Context, w *workspace, d Delivery) []record.Ref {
	refs, _ := s.findRefs(ctx, w, FindRefs{Dir: d.Dir, FilesDelivered: true, Env: d.Env})
	return refs
}

// Stage implements Client.Stage.
func (s *Service) Stage(delivery Delivery, reply *Reply[record.Delivered]) error {
	ctx, end := s.abortable(delivery.Abortable)
	defer end()
	return reply.set(withWorkspace(s, delivery.Workspace, func(w *workspace) (record.Delivered, error) {
		staged, err := w.Stage(ctx, s.toDirectory(ctx, w, delivery))
		staged.Notes = record.Comparison{Refs: s.undelivered(ctx, w, delivery)}.Notes()
		return staged, err
	}))
}

// Apply implements Client.Apply.
func (s *Service) Apply(apply Apply, reply *Reply[Applied]) error {
	return reply.set(withWorkspace(s, apply.Workspace, func(w *workspace) (Applied, error) {
		switch {
		case apply.Intent < w.intent:
			return Applied{}, errOvertaken
		case apply.Intent == w.intent && w.ending == undone:
			return Applied{fault.New(fault.Failed, "it could not be finished; apply again")}, nil
		case apply.Intent == w.intent:
			return Applied{}, nil
		}
		err := w.Apply(s.ctx, disk.ExpandHome(apply.Dir), apply.Move, apply.Intent)
		if undid, is := errors.AsType[checkpoint.Undone](err); is {
			return Applied{fault.From(explainFullDisk(undid.Cause))}, w.finish(apply.Intent, undone)
		}
		if err != nil {
			return Applied{}, err
		}
		return Applied{}, w.finishErrand(apply.Intent, done)
	}))
}

// Push implements Client.Push.
func (s *Service) Push(push Push, reply *Reply[record.Delivered]) error {
	ctx, end := s.abortable(push.Abortable)
	defer end()
	return reply.set(withWorkspace(s, push.Workspace, func(w *workspace) (record.Delivered, error) {
		if push.Intent < w.intent {
			return record.Delivered{}, errOvertaken
		}
		branch, breaches, err := s.toBranch(ctx, w, push.Delivery)
		if err == nil {
			err = record.Comparison{Protected: breaches}.Obstacle()
		}
		if err != nil {
			return record.Delivered{}, err
		}
		commit, c, err := branch.Push(ctx, git.Push{URL: push.URL, Name: push.Branch, Message: push.Message, At: push.At})
		c.Refs = s.undelivered(ctx, w, push.Delivery)
		return record.Delivered{Commit: commit, Changes: len(c.Changes), Ignored: len(c.Ignored), Notes: c.Notes()}, err
	}))
}
