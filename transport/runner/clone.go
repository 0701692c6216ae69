package runner

import (
	"context"
	"errors"

	"agentsctl/domain/work"
	"agentsctl/transport/runner/git"
	"agentsctl/transport/runner/sandbox"
)

var errNoFirstCommit = errors.New("the repository's default branch has no commit yet, so there is nothing to open a pull request against; " +
	"push a first commit to it, such as a README, and send the issue back")

func clone(ctx context.Context, maker sandbox.Maker, url string, start work.Start, dir string) error {
	continued := start.Branch
	if start.Merged {
		continued = start.From
	}
	first, err := maker.StartOf(ctx, url, continued, start.From)
	if err != nil {
		return err
	}
	if err := maker.Clone(ctx, url, first, dir); err != nil {
		return err
	}
	if start.NeedsCommit {
		head, err := git.Git{Env: maker.Env}.Head(ctx, dir)
		if err != nil {
			return err
		}
		if head == "" {
			return errNoFirstCommit
		}
	}
	if start.Merged {
		return maker.Branch(ctx, dir, start.Branch)
	}
	return nil
}

// noteInherited records the commits that a new sandbox came with, which are therefore not its work.
func (s *Service) noteInherited(ctx context.Context, prepare work.Prepare, env Environment, dir string) error {
	refs := git.Refs{Git: git.Git{Env: s.environ(env)}, Sandbox: dir, Records: s.locate(prepare.Workspace).Scratch()}
	if prepare.Resumes {
		return refs.Inherit(prepare.Inherited)
	}
	return refs.NoteInherited(ctx)
}
