package git

import (
	"context"
	"fmt"
	"path/filepath"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

const (
	// lfs is the name of Git LFS's filter.
	lfs = "lfs"
	// skipLFS has pointers checked out as they are.
	skipLFS = "GIT_LFS_SKIP_SMUDGE=1"
)

func (s snapshot) hasLFS(ctx context.Context) bool {
	_, err := Git{Env: s.Env}.Run(ctx, "lfs", "version")
	return err == nil
}

// withLFS defines the filter, whatever any config says, and has it keep its files where the sandbox's own git does.
func (s snapshot) withLFS(g Git) Git {
	return g.configured("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true", "lfs.storage="+filepath.Join(s.Dir, ".git", "lfs"))
}

func errNoLFS(paths []checkpoint.Path) error {
	return fault.New(fault.Refused, "these files are in Git LFS, and the terminal has no git-lfs to upload them with:%s\nInstall it there, and try again.", checkpoint.List(paths))
}

// uploadLFS does what git-lfs's own hook would before a push, since no hook is run.
func (s snapshot) uploadLFS(ctx context.Context, commit string, filters map[string]string) error {
	var large []checkpoint.Path
	for at, filter := range filters {
		if filter == lfs {
			large = append(large, checkpoint.Path(at))
		}
	}
	switch {
	case len(large) == 0:
		return nil
	case !s.hasLFS(ctx):
		return errNoLFS(sorted(large))
	}
	if _, err := s.withLFS(s.online).Run(ctx, "lfs", "push", "origin", commit); err != nil {
		return fmt.Errorf("uploading the files that are in Git LFS: %w", err)
	}
	return nil
}
