package runner

import (
	"context"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// search gathers the evidence that the operation asks for, and leaves the judgement to it.
func (s *Service) search(c Call, search work.Search) (work.Found, error) {
	if !search.Refs {
		return work.Found{}, nil
	}
	ctx, end := s.abortable(c.Abortable)
	defer end()
	return withWorkspace(s, search.Workspace, func(w *workspace) (work.Found, error) {
		evidence, err := s.gather(ctx, w, search, c.Env)
		return search.Judge(evidence), err
	})
}

func (s *Service) gather(ctx context.Context, w *workspace, search work.Search, env Environment) (e work.Evidence, err error) {
	if search.Digest != "" {
		saved, err := s.saveLocked(w, checkpoint.Guard{})
		if err != nil {
			return e, err
		}
		e.Digest = saved.Work
	}
	refs := s.refsOf(w, search.Source, env)
	refs.Delivered, refs.FilesDelivered = search.Pushed, search.AppliedAt != ""
	e.Refs, err = refs.Unique(ctx)
	if err != nil {
		return e, err
	}
	if search.AppliedAt != "" {
		e.Since, err = w.Compare(ctx, checkpoint.Span{From: search.AppliedAt}, nil)
		if err != nil {
			return e, err
		}
	}
	if search.Delivery != nil && search.NeedsPreview(e.Since) {
		e.Preview, err = s.preview(ctx, w, Delivery{Delivery: *search.Delivery, Env: env}, nil)
		if err != nil {
			return e, err
		}
		e.Ignored = e.Preview.Ignored
	}
	// A clone's preview names whole directories, which may hold only by-products.
	if search.Clone.Base != "" && (search.Delivery == nil || len(e.Ignored) > 0) {
		branch, err := s.cloneOf(ctx, w, search.Clone, env)
		if err != nil {
			return e, err
		}
		e.Ignored, err = branch.Ignored(ctx)
		return e, err
	}
	return e, nil
}

// refsOf finds the commits of a workspace that exist nowhere else. source is its source's directory, if it has one here.
func (s *Service) refsOf(w *workspace, source string, env Environment) git.Refs {
	return git.Refs{Git: git.Git{Env: s.environ(env)}, Sandbox: w.Dir, Records: w.Scratch(), Source: disk.ExpandHome(source)}
}
