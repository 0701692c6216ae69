package git

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
)

// Copied describes a sandbox that is a copy of a person's checkout. Unlike a clone, it may have begun with uncommitted work.
type Copied struct {
	// Changes are what the steps did to files, and Bumps what they did to the Submodules that the sandbox began with.
	Changes    []checkpoint.Change
	Bumps      []checkpoint.Bump
	Submodules []checkpoint.Submodule
	// Altered has the files among Changes that the sandbox began with, and that git does not ignore.
	Altered []checkpoint.Path
	// Renamed maps the new path of each file that the steps renamed to its old one.
	Renamed map[string]string
	// Write puts into dir the files that the sandbox began with at some paths. It returns the paths that it wrote, and those of
	// which it cannot tell what was there.
	Write func(dir string, paths []string) (written []string, unknown []checkpoint.Path, err error)
}

// leftAlone reports whether a repository within the sandbox is as the source had it, and so holds no work of the steps.
func (c *Copied) leftAlone(dir checkpoint.Path) bool {
	within := func(at checkpoint.Path) bool { return strings.HasPrefix(string(at+"/"), string(dir+"/")) }
	return c != nil && !slices.ContainsFunc(c.Changes, func(change checkpoint.Change) bool { return within(change.Path) }) &&
		!slices.ContainsFunc(c.Bumps, func(bump checkpoint.Bump) bool { return within(bump.Path) })
}

func (c *Copied) changedPaths() (paths []checkpoint.Path) {
	for _, change := range c.Changes {
		paths = append(paths, change.Path)
	}
	return sorted(paths)
}

// narrow leaves in a comparison only the ignored and withheld files that the steps made or changed. The source has the others.
func (c *Copied) narrow(compared *checkpoint.Comparison) {
	changed, ignored := c.changedPaths(), sorted(compared.Ignored)
	compared.Withheld = slices.DeleteFunc(compared.Withheld, func(at checkpoint.Path) bool { return !among(changed, at) })
	compared.Ignored = slices.DeleteFunc(changed, func(at checkpoint.Path) bool {
		for end := range len(at) { // Git names only the top of an ignored directory.
			if (at[end] == '/' || end == len(at)-1) && among(ignored, at[:end+1]) {
				return false
			}
		}
		return true
	})
	shown := slices.Clone(compared.Withheld)
	for _, change := range compared.Changes {
		shown = append(shown, change.Path)
	}
	shown = sorted(shown)
	compared.NotShown = slices.DeleteFunc(slices.Clone(c.Altered), func(at checkpoint.Path) bool { return among(shown, at) })
}

// inseparable is the reason of a refusal to make a branch in which a person's work could pass for the plan's.
const inseparable = "inseparable"

func refuseToSeparate(format string, args ...any) error {
	return fault.Refusal(inseparable, "%s\nNo branch was made. Apply without --branch, and commit in the source; or commit your own work before you run the plan again.",
		fmt.Sprintf(format, args...))
}

// stagedAtStart returns what the source's index had that differed from the base.
func (s snapshot) stagedAtStart(ctx context.Context) (map[string]entry, error) {
	dir := filepath.Join(s.scratch, "original-git")
	written, _, err := s.copied.Write(dir, []string{".git/index", ".git/MERGE_HEAD"})
	switch {
	case err != nil:
		return nil, err
	case slices.Contains(written, ".git/MERGE_HEAD"):
		return nil, refuseToSeparate("the source was in the middle of a merge when the plan began, and that cannot be separated from the plan's work.")
	case len(written) == 0: // With checkpoints off it may be gone. Staged work is then known only by the files that have it too.
		return map[string]entry{}, nil
	}
	return s.with("GIT_INDEX_FILE="+filepath.Join(dir, ".git", "index")).indexed(ctx, s.base)
}

// indexed returns the entries of the index that differ from a commit's, by path.
func (g Git) indexed(ctx context.Context, commit string) (map[string]entry, error) {
	changes, err := g.changes(ctx, "", "diff-index", "--cached", commit)
	entries := map[string]entry{}
	for _, c := range changes {
		entries[c.path] = c.entry
	}
	return entries, err
}

// uncommittedAtStart returns what `git add` would have stored at some paths when the sandbox was made, where that differs from the base.
func (s snapshot) uncommittedAtStart(ctx context.Context, paths []string) (map[string]entry, error) {
	dir := filepath.Join(s.scratch, "original-files")
	written, unknown, err := s.copied.Write(dir, paths)
	if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, refuseToSeparate("no checkpoint has these paths as the plan found them, so the plan's changes cannot be told from work that was uncommitted then:%s", checkpoint.List(unknown))
	}
	filters, err := s.filtersOf(ctx, written)
	if err != nil {
		return nil, err
	}
	then := s
	then.Git, err = s.indexOf(ctx, s.base)
	if err != nil {
		return nil, err
	}
	g, err := then.cleaning(ctx, filters)
	if fault.Is(err, fault.Refused) {
		return nil, refuseToSeparate("git stores these files through a filter that cannot be run here, so the plan's changes cannot be told from work that was uncommitted when it began:%s",
			checkpoint.List(sortedPaths(strings.Join(slices.Collect(maps.Keys(filters)), "\x00"))))
	}
	if err != nil {
		return nil, err
	}
	g.Dir, g.Flags = dir, slices.Concat(g.Flags, []string{"--work-tree", dir})
	if err := s.restage(ctx, g, paths, written); err != nil {
		return nil, err
	}
	return g.indexed(ctx, s.base)
}

// restage makes g's index, which holds the base, hold at some paths what the sandbox began with. g's work tree has the files among those.
func (s snapshot) restage(ctx context.Context, g Git, paths, files []string) error {
	repositories, err := g.repositories(ctx)
	if err != nil {
		return err
	}
	for _, nested := range s.copied.Submodules {
		repositories[string(nested.Path)] = nested.Commit()
	}
	var links []entry
	var gone []string
	present := sortedPaths(strings.Join(files, "\x00"))
	for _, at := range paths {
		switch commit, isRepository := repositories[at]; {
		case among(present, checkpoint.Path(at)):
		case isRepository:
			links = append(links, entry{at, repositoryMode, commit})
		default:
			gone = append(gone, at)
		}
	}
	if err := g.updateIndex(ctx, gone, "--force-remove"); err != nil {
		return err
	}
	if err := g.updateIndex(ctx, files, "--add", "--replace"); err != nil {
		return err
	}
	return g.setEntries(ctx, links)
}
