package git

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/work"
	store "agentsctl/transport/checkpoint"
)

// enclosed returns the uncommitted files that lie where a push does not look: in a nested repository,
// or in a directory that is held back as a whole. It leaves out those that Exclude matches.
func (b Branch) enclosed(ctx context.Context, s snapshot) ([]checkpoint.Path, error) {
	outer, err := s.differingFromHead(ctx)
	if err != nil {
		return nil, err
	}
	submodules, err := s.repositories(ctx)
	if err != nil {
		return nil, err
	}
	paths, err := b.uncommittedBelow(ctx, "", outer, submodules)
	for _, at := range outer {
		if slices.ContainsFunc(work.DirectoriesOf(at), func(dir string) bool { return s.hookFiles.Directories[checkpoint.Path(dir+"/")] }) {
			paths = append(paths, at)
		}
	}
	exclude := store.ParsePatterns(b.Exclude)
	return slices.DeleteFunc(sorted(paths), func(at checkpoint.Path) bool {
		return exclude.Match(string(at), false, false) ||
			slices.ContainsFunc(work.DirectoriesOf(at), func(dir string) bool { return exclude.Match(dir, true, false) })
	}), err
}

// uncommittedBelow looks into the repositories, at any depth, within the one at top. It is given that one's uncommitted paths and its submodules.
func (b Branch) uncommittedBelow(ctx context.Context, top string, uncommitted []checkpoint.Path, submodules map[string]string) (paths []checkpoint.Path, err error) {
	var nested []string
	for at := range submodules {
		nested = append(nested, path.Join(top, at))
	}
	for _, at := range uncommitted {
		if strings.HasSuffix(string(at), "/") { // Only a repository is listed so.
			nested = append(nested, path.Join(top, string(at)))
		}
	}
	for _, at := range nested {
		if !exists(filepath.Join(b.Sandbox, at), ".git") || ownerOf(b.Sandbox, at, map[string]string{".": "."}) == "" {
			continue
		}
		files, tracked, err := b.uncommittedIn(ctx, at)
		if err != nil {
			return nil, err
		}
		deeper, err := b.uncommittedBelow(ctx, at, files, tracked)
		if err != nil {
			return nil, err
		}
		paths = append(paths, deeper...)
		for _, file := range files {
			if tracked[string(file)] == "" {
				paths = append(paths, checkpoint.Path(at+"/")+file)
			}
		}
	}
	return paths, nil
}

// uncommittedIn returns the paths of a nested repository that differ from its HEAD, ignored or not, and its submodules.
func (b Branch) uncommittedIn(ctx context.Context, at string) ([]checkpoint.Path, map[string]string, error) {
	own := Git{Env: b.Env, Dir: b.Sandbox}.offline().within(at)
	located, errLocating := own.Run(ctx, "rev-parse", "--show-object-format", "--absolute-git-dir")
	format, gitDir, _ := strings.Cut(located, "\n")
	var options []string
	if errLocating == nil {
		options = append(options, "--object-format="+format)
	}
	// Its own config could name a filter, which comparing files would run.
	borrowed, err := Git{Env: b.Env}.offline().borrow(ctx, filepath.Join(b.Scratch, "nested"), own.Dir, options...)
	if err != nil {
		return nil, nil, err
	}
	if errLocating == nil {
		indexed := borrowed.with("GIT_INDEX_FILE=" + filepath.Join(gitDir, "index"))
		staged, errStaged := own.Run(ctx, "diff-index", "--cached", "-z", "--name-only", "HEAD", "--")
		changed, errChanged := indexed.Run(ctx, "ls-files", "-z", "--modified", "--others")
		submodules, errSubmodules := indexed.repositories(ctx)
		if errors.Join(errStaged, errChanged, errSubmodules) == nil {
			return sortedPaths(staged + "\x00" + changed), submodules, nil
		}
	}
	// In a repository that has no commit, or that git cannot read, no file is known to be committed.
	all, err := borrowed.Run(ctx, "ls-files", "-z", "--others")
	return sortedPaths(all), nil, err
}
