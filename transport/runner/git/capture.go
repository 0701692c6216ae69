package git

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// capture fills the snapshot's index as `git add -A` would, except for the files that are held back, and sets
// the snapshot's tree.
func (b Branch) capture(ctx context.Context, s *snapshot) (err error) {
	s.held = checkpoint.Held{}
	if err := b.adoptIndex(ctx, s); err != nil {
		return err
	}
	s.submodules, err = s.dissolve(ctx)
	if err != nil {
		return err
	}
	if err := s.checkFilters(ctx, s.submodules); err != nil {
		return err
	}
	files, repositories, err := b.newPaths(ctx, s)
	if err != nil {
		return err
	}
	if err := b.checkStrays(ctx, *s, files); err != nil {
		return err
	}
	s.untracked = files
	if err := s.add(ctx, files); err != nil {
		return err
	}
	if err := s.holdBack(ctx); err != nil {
		return err
	}
	s.tree, err = s.Run(ctx, "write-tree")
	if err != nil {
		return err
	}
	return s.checkNested(ctx, repositories)
}

// newPaths returns what is untracked, and neither ignored, excluded nor made by a hook.
func (b Branch) newPaths(ctx context.Context, s *snapshot) (files, repositories []string, err error) {
	untracked, err := b.untracked(ctx, *s)
	for _, at := range untracked {
		dir, isRepository := strings.CutSuffix(at, "/") // Only a repository is listed as a directory.
		switch name := s.fromHook(at); {
		case name != "":
			s.held.FromHooks = append(s.held.FromHooks, name)
		case isRepository:
			repositories = append(repositories, dir)
		default:
			files = append(files, at)
		}
	}
	return files, repositories, err
}

func (b Branch) untracked(ctx context.Context, s snapshot) ([]string, error) {
	s.thorough = true
	if err := s.dropReplaced(ctx); err != nil {
		return nil, err
	}
	list := []string{"ls-files", "-z", "--others"}
	if !b.IncludeIgnored {
		list = append(list, "--exclude-standard")
	}
	for _, pattern := range b.Exclude {
		list = append(list, "--exclude="+pattern)
	}
	listed, err := s.Run(ctx, list...)
	paths := fields(listed)
	if err != nil || b.IncludeIgnored || len(b.Exclude) == 0 || len(paths) == 0 {
		return paths, err
	}
	// A `!` among the patterns overrides .gitignore too.
	ignored, err := s.ignoredAndUntracked(ctx, paths)
	slices.Sort(ignored)
	return slices.DeleteFunc(paths, func(at string) bool {
		_, ok := slices.BinarySearch(ignored, at)
		return ok
	}), err
}

// dropReplaced stops tracking deleted files, since git would not list a repository that has replaced a tracked file.
func (s snapshot) dropReplaced(ctx context.Context) error {
	gone, err := s.Run(ctx, "diff-files", "-z", "--name-only", "--diff-filter=D", "--ignore-submodules=all")
	if err != nil {
		return err
	}
	return s.updateIndex(ctx, fields(gone), "--force-remove")
}

// checkStrays refuses to commit more than MaxNewFiles new files, since so many are more often a tool's output than work.
func (b Branch) checkStrays(ctx context.Context, s snapshot, untracked []string) error {
	if b.MaxNewFiles == 0 {
		return nil
	}
	staged, err := s.Run(ctx, "diff-index", "--cached", "-z", "--name-only", "--find-renames", "--diff-filter=A", cmp.Or(s.head, s.base))
	files := slices.Concat(untracked, slices.DeleteFunc(fields(staged), func(at string) bool { return s.fromHook(at) != "" }))
	if err != nil || len(files) <= b.MaxNewFiles {
		return err
	}
	var tops []checkpoint.Path
	for _, at := range files {
		tops = append(tops, checkpoint.Path(strings.SplitAfter(at, "/")[0]))
	}
	return fault.Refusal(checkpoint.UnfitToPush, "%d new files were left uncommitted, and git does not ignore them, so nothing was pushed. They are, or are under:%s\n"+
		"Commit those that belong to the work. Remove the others, or add them to .gitignore.", len(files), checkpoint.List(sorted(tops)))
}

// add stages the changes to tracked files, and some new files.
func (s *snapshot) add(ctx context.Context, files []string) error {
	filters, err := s.filtersOf(ctx, files)
	if err != nil {
		return err
	}
	unread := slices.Collect(maps.Keys(s.filtered.unchanged))
	for at, filter := range s.filtered.changed {
		if name := s.fromHook(at); name != "" {
			s.held.FromHooks = append(s.held.FromHooks, name)
			unread = append(unread, at)
		} else {
			filters[at] = filter
		}
	}
	g, err := s.cleaning(ctx, filters)
	if err != nil {
		return err
	}
	g.thorough = true
	if err := g.updateIndex(ctx, unread, "--assume-unchanged"); err != nil {
		return err
	}
	if _, err := g.Run(ctx, "add", "--update"); err != nil {
		return err
	}
	if err := g.updateIndex(ctx, files, "--add", "--replace"); err != nil {
		return err
	}
	return g.updateIndex(ctx, unread, "--no-assume-unchanged")
}

// holdBack takes out of the index what a hook made, and the new files that look like credentials.
func (s *snapshot) holdBack(ctx context.Context) error {
	head := cmp.Or(s.head, s.base)
	staged, err := s.changes(ctx, "", "diff-index", "--cached", head)
	if err != nil {
		return err
	}
	// Changes that a merge brings in are somebody else's, and are already pushed.
	if staged, err = s.withoutMerged(ctx, staged); err != nil {
		return err
	}
	credentials, err := s.credentials(ctx, staged, head, s.base, s.forkPoint(ctx))
	if err != nil {
		return err
	}
	var former []entry
	for _, c := range staged {
		if name := s.fromHook(c.path); name != "" {
			s.held.FromHooks = append(s.held.FromHooks, name)
			former = append(former, c.old)
		} else if at := checkpoint.Path(c.path); among(credentials, at) {
			s.held.Credentials = append(s.held.Credentials, at)
			former = append(former, c.old)
		}
	}
	s.held.FromHooks = sorted(s.held.FromHooks)
	return s.setEntries(ctx, former)
}

// withoutMerged leaves out the staged changes that match one of the commits being merged.
func (s snapshot) withoutMerged(ctx context.Context, staged []change) ([]change, error) {
	for _, commit := range s.merged {
		listed, err := s.Run(ctx, "diff-index", "--cached", "-z", "--name-only", commit)
		if err != nil {
			return nil, err
		}
		differing := sortedPaths(listed)
		staged = slices.DeleteFunc(staged, func(c change) bool { return !among(differing, checkpoint.Path(c.path)) })
	}
	return staged, nil
}
