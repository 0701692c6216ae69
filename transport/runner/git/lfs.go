package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

const (
	// lfs is the name of Git LFS's filter.
	lfs = "lfs"
	// skipLFS makes git check out LFS pointers without downloading their files.
	skipLFS = "GIT_LFS_SKIP_SMUDGE=1"
)

func (s snapshot) hasLFS(ctx context.Context) bool {
	_, err := Git{Env: s.Env}.Run(ctx, "lfs", "version")
	return err == nil
}

// withLFS defines the filter, whatever any config says.
func withLFS(g Git) Git {
	return g.configured("filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true")
}

// lfsConfig makes git-lfs keep its files where the sandbox's own git does. It must go in the scratch repository's config file. As
// a -c option it would also apply to a remote on this machine, which would then be sent nothing.
func lfsConfig(gitDir string) string {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(filepath.Join(gitDir, "lfs"))
	return "[lfs]\n\tstorage = \"" + quoted + "\"\n"
}

func errNoLFS(paths []checkpoint.Path) error {
	return fault.New(fault.Refused, "these files are in Git LFS, and the terminal has no git-lfs to upload them with:%s\nInstall it there, and try again.", checkpoint.List(paths))
}

// inLFS returns the paths that have Git LFS's filter, sorted.
func inLFS(filters map[string]string) (large []checkpoint.Path) {
	for at, filter := range filters {
		if filter == lfs {
			large = append(large, checkpoint.Path(at))
		}
	}
	return sorted(large)
}

// uploadLFS does what git-lfs's own hook would before a push, since no hook is run.
func (s snapshot) uploadLFS(ctx context.Context, commit string, filters map[string]string) error {
	switch large := inLFS(filters); {
	case len(large) == 0:
		return nil
	case !s.hasLFS(ctx):
		return errNoLFS(large)
	}
	if err := s.transferLFS(ctx, "push", commit); err != nil {
		return fmt.Errorf("uploading the files that are in Git LFS: %w", err)
	}
	return nil
}

// transferLFS makes git-lfs push or fetch the files of a commit. It runs inside the scratch repository, without --git-dir. With
// that option git-lfs would use the same directory for a remote on this machine, and copy nothing.
func (s snapshot) transferLFS(ctx context.Context, command, commit string, options ...string) error {
	// git-lfs needs a ref, and reads the project's .lfsconfig from HEAD.
	const ref = "refs/heads/agentsctl-lfs"
	if _, err := s.Run(ctx, "update-ref", ref, commit); err != nil {
		return err
	}
	within := Git{Env: s.online.Env, Dir: s.scratch}.configured("safe.bareRepository=all", "core.hooksPath="+os.DevNull, "remote.origin.url="+s.url)
	if _, err := within.Run(ctx, "symbolic-ref", "HEAD", ref); err != nil {
		return err
	}
	_, err := within.Run(ctx, slices.Concat([]string{"lfs", command}, options, []string{"origin", commit})...)
	return err
}
