package git

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// SubmodulesOf lists, recursively, the submodules of every repository in dir, and the repositories below dir that are not
// submodules. If git is not installed it returns none, since nothing could then change a submodule.
func (g Git) SubmodulesOf(ctx context.Context, dir string) ([]checkpoint.Submodule, error) {
	all, err := g.submodulesBelow(ctx, dir, ".")
	if err == nil {
		all, err = g.withLoose(ctx, dir, all)
	}
	switch {
	case Exited(err, notInstalled):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("asking git about the submodules of %s: %w", dir, err)
	}
	return all, nil
}

// withLoose adds the repositories below top that are not among those known, each with its submodules.
func (g Git) withLoose(ctx context.Context, top string, known []checkpoint.Submodule) ([]checkpoint.Submodule, error) {
	var repositories []string
	_ = fs.WalkDir(os.DirFS(top), ".", func(at string, entry fs.DirEntry, err error) error { // What cannot be read fails a scan.
		if err != nil || entry.Name() != ".git" {
			return ctx.Err()
		}
		if at != ".git" {
			repositories = append(repositories, path.Dir(at))
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	slices.Sort(repositories) // A repository sorts before those within it.
	for _, at := range repositories {
		if slices.ContainsFunc(known, func(s checkpoint.Submodule) bool { return string(s.Path) == at }) {
			continue
		}
		// A broken repository counts as plain files, and does not fail the listing.
		if head, err := g.inRepository(filepath.Join(top, at)).Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD"); err == nil {
			known = append(known, checkpoint.Submodule{Path: checkpoint.Path(at), Staged: head, Head: head, Holder: checkpoint.Holder{Loose: true}})
		}
		own, _ := g.submodulesBelow(ctx, top, at)
		for _, s := range own {
			s.In = checkpoint.Path(at)
			known = append(known, s)
		}
	}
	return known, ctx.Err()
}

func (g Git) submodulesBelow(ctx context.Context, top, at string) (all []checkpoint.Submodule, err error) {
	dir := filepath.Join(top, at)
	if !exists(dir, ".gitmodules") {
		return nil, nil
	}
	if is, err := g.isRepository(ctx, dir); !is {
		return nil, err
	}
	return g.submodulesListed(ctx, g.inRepository(dir), top, at)
}

// submodulesListed returns the submodules in the index that lister reads, below the directory at.
func (g Git) submodulesListed(ctx context.Context, lister Git, top, at string) (all []checkpoint.Submodule, err error) {
	dir := filepath.Join(top, at)
	listed, err := lister.Run(ctx, "ls-files", "-z", "--stage")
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
			// A submodule whose repository is broken counts as not checked out.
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

// MissingBumps returns the sandbox's submodule changes that dir lacks. A change does not count if dir has no repository at that place,
// or has one that git ignores.
func (g Git) MissingBumps(ctx context.Context, dir string, bumps []checkpoint.Bump) ([]checkpoint.Bump, error) {
	if len(bumps) == 0 {
		return nil, nil
	}
	dir, err := disk.Resolve(dir)
	if err != nil {
		return nil, nil //nolint:nilerr // The apply reports a missing source.
	}
	there, err := g.SubmodulesOf(ctx, dir)
	if err != nil {
		return nil, err
	}
	partOfMore := false
	if WithinRepository(dir) {
		partOfMore, _ = Ignores{Git: g, Source: dir}.partOfMore(ctx) // Ignores.Among reports this error.
	}
	if partOfMore {
		outer, err := g.submodulesListed(ctx, g.in(dir), dir, ".")
		if err != nil {
			return nil, fmt.Errorf("asking git about the submodules of %s: %w", dir, err)
		}
		there = append(outer, there...) // The first at a path counts.
	}
	return slices.DeleteFunc(checkpoint.MissingBumps(bumps, there), func(b checkpoint.Bump) bool {
		if b.In != "" && (partOfMore || exists(dir, ".git")) {
			if _, err := g.in(dir).Run(ctx, "check-ignore", "--quiet", "./"+string(b.In)); err == nil {
				return true
			}
		}
		return !b.Loose && !exists(filepath.Join(dir, string(b.In)), ".git")
	}), ctx.Err()
}
