package git

import (
	"context"
	"path/filepath"
	"strings"

	"agentsctl/domain/fault"
)

// within is for questions to a nested repository. None may read a file's content.
func (g Git) within(at string) Git {
	return Git{Env: g.Env, Dir: filepath.Join(g.Dir, at), Flags: []string{"--git-dir", ".git", "--work-tree", "."}}
}

// repositories maps each path that the index tracks as a repository to its commit.
func (g Git) repositories(ctx context.Context) (map[string]string, error) {
	listed, err := g.Run(ctx, "ls-files", "-z", "--stage")
	tracked := map[string]string{}
	for _, entry := range fields(listed) {
		if info, at, _ := strings.Cut(entry, "\t"); strings.HasPrefix(info, repositoryMode) {
			tracked[at] = strings.Fields(info)[1]
		}
	}
	return tracked, err
}

// checkFilters comes before git looks for changes in submodules. It does that under their
// own config, and no option turns off the filters there.
func (g Git) checkFilters(ctx context.Context, submodules map[string]string) error {
	for at := range submodules {
		nested := g.within(at)
		if !exists(nested.Dir, ".git") || ownerOf(g.Dir, at, map[string]string{".": "."}) == "" {
			continue
		}
		settings, err := nested.Run(ctx, "config", "-z", "--show-scope", "--name-only", "--list")
		if err != nil {
			return err
		}
		if strings.Contains(settings, "local\x00filter.") || strings.Contains(settings, "worktree\x00filter.") {
			return fault.New(fault.Refused, "the repository %s has a filter in its own git config, which is never run on the terminal; remove that, and try again", nested.Dir)
		}
		deeper, err := nested.repositories(ctx)
		if err == nil {
			err = nested.checkFilters(ctx, deeper)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepBumps takes a submodule's checkout that is behind what was staged for one that a merge
// has not updated. To commit it would undo somebody's change.
func (s *snapshot) keepBumps(ctx context.Context) (err error) {
	var kept strings.Builder
	for at, staged := range s.submodules {
		nested := s.within(at)
		if head, err := s.Run(ctx, "rev-parse", "--quiet", "--verify", s.tree+":"+at); err != nil || head == staged {
			continue
		}
		if _, err := nested.Run(ctx, "merge-base", "--is-ancestor", "HEAD", staged); err == nil || !nested.has(ctx, staged) {
			kept.WriteString(repositoryMode + " " + staged + "\t" + at + "\x00")
		}
	}
	if kept.Len() == 0 {
		return ctx.Err()
	}
	if _, err = s.feed(ctx, kept.String(), "update-index", "-z", "--index-info"); err == nil {
		s.tree, err = s.Run(ctx, "write-tree")
	}
	return err
}
