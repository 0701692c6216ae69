package git

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/transport/runner/disk"
)

// Ignores finds out which of a sandbox's changes git ignores.
type Ignores struct {
	Git
	// Source or Sandbox is empty if it is on another machine, which is then asked separately.
	Source, Sandbox string
	// Scratch is a path at which a repository can be made, for a directory that has none.
	Scratch string
}

// Among returns the changed paths that git ignores. Each path is checked in the directory where it exists. So a file that the
// source ignores is safe even from a step that removed it together with .gitignore.
func (i Ignores) Among(ctx context.Context, changes []checkpoint.Change) ([]checkpoint.Path, error) {
	defer disk.RemoveAll(i.Scratch) //nolint:errcheck // The next call removes it too.
	var inSource, inSandbox []string
	// A source that is a subdirectory of a repository is subject to rules that its copy lacks.
	partOfMore, err := i.partOfMore(ctx)
	for _, change := range changes {
		if i.Sandbox != "" && change.Action == checkpoint.Added {
			inSandbox = append(inSandbox, string(change.Path))
		}
		// What is new in the sandbox may be in the source all the same, since an upload leaves out what git ignores.
		if i.Source != "" && (change.Action != checkpoint.Added || partOfMore || exists(i.Source, string(change.Path))) {
			inSource = append(inSource, string(change.Path))
		}
	}
	var ignored []checkpoint.Path
	if err == nil {
		ignored, err = i.in(ctx, i.Source, partOfMore, inSource)
	}
	if err == nil {
		var more []checkpoint.Path
		more, err = i.in(ctx, i.Sandbox, false, inSandbox)
		ignored = append(ignored, more...)
	}
	if Exited(err, notInstalled) && !i.mayHaveRules(changes) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("asking git what it ignores: %w; fix that, or add --include-ignored", err)
	}
	slices.Sort(ignored)
	return slices.Compact(ignored), nil
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// mayHaveRules looks, without git, for what could make it ignore one of the changes.
func (i Ignores) mayHaveRules(changes []checkpoint.Change) bool {
	rulesIn := func(dir string) bool { return exists(dir, ".git") || exists(dir, ".gitignore") }
	seen := map[string]bool{}
	for _, change := range changes {
		for dir := path.Dir(string(change.Path)); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			if i.Sandbox != "" && rulesIn(filepath.Join(i.Sandbox, dir)) || i.Source != "" && rulesIn(filepath.Join(i.Source, dir)) {
				return true
			}
		}
	}
	for dir := i.Source; dir != "" && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if exists(dir, ".git") {
			return true
		}
	}
	return false
}

// partOfMore reports whether the source is a subdirectory of a larger repository. It reports false if that repository ignores the
// whole source, as a repository of a home directory's dot files does.
func (i Ignores) partOfMore(ctx context.Context) (bool, error) {
	if i.Source == "" || mayBeRepository(i.Source) {
		return false, nil
	}
	i.Dir = i.Source
	_, err := i.Run(ctx, "check-ignore", "--quiet", ".")
	if Exited(err, gaveUp) && !strings.Contains(err.Error(), "not a git repository") {
		return false, err
	}
	return Exited(err, answeredNo), nil
}

func (i Ignores) in(ctx context.Context, top string, partOfMore bool, paths []string) (ignored []checkpoint.Path, err error) {
	owners, byRepository := map[string]string{".": "."}, map[string][]string{}
	for _, at := range paths {
		if ownerOf(top, path.Dir(at), owners) != "" { // With its trailing slash, a directory is itself checked for being a link.
			owner := ownerOf(top, path.Dir(path.Clean(at)), owners)
			byRepository[owner] = append(byRepository[owner], at)
		}
	}
	for owner, paths := range byRepository {
		if owner != "." {
			// A repository in an ignored directory, as package managers make, is ignored with it.
			whole, err := i.in(ctx, top, partOfMore, []string{owner})
			if err != nil {
				return nil, err
			}
			if len(whole) > 0 {
				for _, at := range paths {
					ignored = append(ignored, checkpoint.Path(at))
				}
				continue
			}
		}
		g, prefix := i.Git, strings.TrimPrefix(owner+"/", "./")
		g.Dir = filepath.Join(top, owner)
		if _, err := g.Run(ctx, "rev-parse", "--resolve-git-dir", ".git"); err != nil && (owner != "." || !partOfMore) {
			if g, err = i.borrow(ctx, i.Scratch, g.Dir); err != nil {
				return nil, err
			}
		}
		for n := range paths {
			paths[n] = strings.TrimPrefix(paths[n], prefix)
		}
		found, err := g.ignoredAndUntracked(ctx, paths)
		if err != nil {
			return nil, err
		}
		for _, at := range found {
			ignored = append(ignored, checkpoint.Path(prefix+at))
		}
	}
	return ignored, nil
}

// ownerOf returns the innermost repository that holds a directory. It returns "" if the path passes through a link or a file,
// since git refuses to answer for such paths.
func ownerOf(top, dir string, known map[string]string) string {
	owner, seen := known[dir]
	if seen {
		return owner
	}
	owner = ownerOf(top, path.Dir(dir), known)
	if info, err := os.Lstat(filepath.Join(top, dir)); err == nil && !info.IsDir() {
		owner = ""
	} else if owner != "" && exists(filepath.Join(top, dir), ".git") {
		owner = dir
	}
	known[dir] = owner
	return owner
}

// borrow returns a Git that works on dir through a new repository at scratch.
func (g Git) borrow(ctx context.Context, scratch, dir string, options ...string) (Git, error) {
	if err := disk.RemoveAll(scratch); err != nil {
		return g, err
	}
	g.Flags = []string{
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.ignoreStat=false", "-c", "status.showUntrackedFiles=normal",
		"-c", "core.splitIndex=false", // A sync copies the index as a single file.
	}
	_, err := g.Run(ctx, slices.Concat([]string{"init", "--quiet", "--bare", "--template="}, options, []string{scratch})...)
	g.Dir = dir
	g.Flags = append(g.Flags, "--git-dir", scratch, "--work-tree", dir)
	return g, err
}

// ignoredAndUntracked returns the paths that git ignores and does not track. It reads the index separately, since check-ignore
// would search the index once for each path.
func (g Git) ignoredAndUntracked(ctx context.Context, paths []string) ([]string, error) {
	g.thorough = true
	// The ./ keeps a name that starts with a colon from being read as pathspec magic.
	matched, err := g.feed(ctx, "./"+strings.Join(paths, "\x00./"), "check-ignore", "--no-index", "-z", "--stdin")
	if Exited(err, answeredNo) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	listed, err := g.Run(ctx, "ls-files", "-z")
	tracked := fields(listed)
	slices.Sort(tracked)
	var ignored []string
	for _, at := range fields(matched) {
		at = strings.TrimPrefix(at, "./")
		if _, ok := slices.BinarySearch(tracked, at); !ok {
			ignored = append(ignored, at)
		}
	}
	return ignored, err
}
