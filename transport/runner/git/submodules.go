package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// within returns a Git for queries to a nested repository. Those must not read any file's content.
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

// checkFilters refuses submodules whose own config defines a filter. Call it before git looks for changes in submodules: git does
// that with their own config, and no option turns off the filters there.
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

// keepBumps keeps the staged commit of each submodule whose checkout is behind it. Such a checkout was presumably not updated
// after a merge, and committing it would undo somebody's change.
func (s *snapshot) keepBumps(ctx context.Context) (err error) {
	var kept strings.Builder
	for at, staged := range s.submodules {
		nested := s.within(at)
		if head, err := s.Run(ctx, "rev-parse", "--quiet", "--verify", s.tree+":"+at); err != nil || head == staged {
			continue
		}
		if nested.isBehind(ctx, staged) {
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

// dissolve removes the submodule entry of each directory that has files but no .git, since git would not look inside it. It
// returns the submodules that do have a .git.
func (s snapshot) dissolve(ctx context.Context) (map[string]string, error) {
	tracked, err := s.repositories(ctx)
	for at := range tracked {
		dir := filepath.Join(s.Dir, at)
		if exists(dir, ".git") {
			continue
		}
		delete(tracked, at)
		if files, _ := os.ReadDir(dir); len(files) > 0 {
			if _, err := s.Run(ctx, "update-index", "--force-remove", "--", at); err != nil {
				return nil, err
			}
		}
	}
	return tracked, err
}

// checkNested refuses work that a branch would silently leave behind: git records another
// repository as one commit id, and none of its files.
func (s snapshot) checkNested(ctx context.Context, untracked []string) error {
	dirty, err := s.Run(ctx, "diff-files", "-z", "--name-only", "--ignore-submodules=none")
	if err != nil {
		return err
	}
	raw, err := s.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", s.base, s.tree)
	if err != nil {
		return err
	}
	var nested []checkpoint.Path
	for pair := range slices.Chunk(fields(raw), 2) {
		if newMode := strings.Fields(pair[0])[1]; newMode == repositoryMode && !s.published(ctx, pair[1]) {
			nested = append(nested, checkpoint.Path(pair[1]))
		}
	}
	if nested, err = s.unshared(ctx, nested); err != nil {
		return err
	}
	for _, at := range slices.Concat(untracked, fields(dirty)) {
		if exists(filepath.Join(s.Dir, at), ".git") {
			nested = append(nested, checkpoint.Path(at))
		}
	}
	nested = slices.DeleteFunc(nested, s.copied.leftAlone)
	if len(nested) == 0 {
		return nil
	}
	slices.Sort(nested)
	return fault.New(fault.Refused, "a branch cannot carry the work in these repositories within the sandbox:%s\n"+
		"In %s, commit and push each as a submodule, or remove its .git; then try again.", checkpoint.List(slices.Compact(nested)), s.Dir)
}

// published reports whether a nested repository is a submodule, at a commit that it had from a remote.
func (s snapshot) published(ctx context.Context, at string) bool {
	declared, _ := s.Run(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if !strings.Contains(declared, "\n"+at+"\x00") {
		return false
	}
	if !exists(filepath.Join(s.Dir, at), ".git") {
		return true // It is not checked out, so it holds no work.
	}
	// A tag proves nothing: one made here looks like one that was fetched.
	own, err := s.within(at).Run(ctx, "rev-list", "-1", "HEAD", "--not", "--remotes")
	return err == nil && own == ""
}

// unshared leaves out the paths whose content is the same as in a commit that is already pushed.
func (s snapshot) unshared(ctx context.Context, paths []checkpoint.Path) ([]checkpoint.Path, error) {
	for _, commit := range s.shared {
		if len(paths) == 0 {
			break
		}
		changed, err := s.differing(ctx, commit, s.tree)
		if err != nil {
			return nil, err
		}
		paths = slices.DeleteFunc(paths, func(at checkpoint.Path) bool { return !among(changed, at) })
	}
	return paths, nil
}

// staleSubmodules returns the submodules whose checkouts are behind the commits that HEAD has for them.
func (s snapshot) staleSubmodules(ctx context.Context) (stale []checkpoint.Path, err error) {
	if s.head == "" || !exists(s.Dir, ".gitmodules") {
		return nil, nil
	}
	aside, err := s.indexOf(ctx, s.head)
	if err != nil {
		return nil, err
	}
	tracked, err := aside.repositories(ctx)
	for at, commit := range tracked {
		nested := s.within(at)
		if head, err := nested.Run(ctx, "rev-parse", "HEAD"); err == nil && head != commit && nested.isBehind(ctx, commit) {
			stale = append(stale, checkpoint.Path(at))
		}
	}
	return sorted(stale), err
}

// isBehind reports whether HEAD is older than a commit, which the repository may not have fetched yet.
func (g Git) isBehind(ctx context.Context, commit string) bool {
	_, err := g.Run(ctx, "merge-base", "--is-ancestor", "HEAD", commit)
	return err == nil || !g.has(ctx, commit)
}
