package git

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"agentsctl/domain/checkpoint"
)

// SubmodulesOf lists those of the repository in dir, and theirs. Without git there are none, since nothing could change one.
func (g Git) SubmodulesOf(ctx context.Context, dir string) ([]checkpoint.Submodule, error) {
	all, err := g.submodulesBelow(ctx, dir, ".")
	switch {
	case Exited(err, notInstalled):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("asking git about the submodules of %s: %w", dir, err)
	}
	return all, nil
}

func (g Git) submodulesBelow(ctx context.Context, top, at string) (all []checkpoint.Submodule, err error) {
	dir := filepath.Join(top, at)
	if !exists(dir, ".gitmodules") {
		return nil, nil
	}
	if is, err := g.isRepository(ctx, dir); !is {
		return nil, err
	}
	listed, err := g.inRepository(dir).Run(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	for _, entry := range fields(listed) {
		info, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(info, "160000 ") {
			continue
		}
		found := checkpoint.Submodule{Path: checkpoint.Path(path.Join(at, name)), Staged: strings.Fields(info)[1]}
		if exists(filepath.Join(dir, name), ".git") {
			// One whose repository is broken counts as not checked out.
			found.Head, _ = g.inRepository(filepath.Join(dir, name)).Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
		}
		deeper, err := g.submodulesBelow(ctx, top, string(found.Path))
		if err != nil {
			return nil, err
		}
		all = append(append(all, found), deeper...)
	}
	return all, ctx.Err()
}

// Unmade returns those of a sandbox's changes to submodules that a directory lacks. One that is no repository lacks none.
func (g Git) Unmade(ctx context.Context, dir string, bumps []checkpoint.Bump) ([]checkpoint.Bump, error) {
	if len(bumps) == 0 || !exists(dir, ".git") {
		return nil, nil
	}
	there, err := g.SubmodulesOf(ctx, dir)
	return checkpoint.Unmade(bumps, there), err
}
