package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/git"
)

// detachRepositories makes the repositories in a copy independent of the originals. A linked worktree or a submodule has a .git
// file that only points at the real git directory, and a main worktree lists the linked worktrees.
func (m Maker) detachRepositories(ctx context.Context, source, dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".git" {
			return err
		}
		original := filepath.Join(source, strings.TrimPrefix(path, dir))
		if err := m.detach(ctx, source, dir, original, path, entry); err != nil {
			return fmt.Errorf("separating the copy of %s from it: %w", original, err)
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

func (m Maker) detach(ctx context.Context, source, top, original, copied string, entry fs.DirEntry) error {
	if entry.IsDir() {
		return m.standAlone(ctx, top, original, copied, false)
	}
	written := pointer(original, "gitdir:")
	if isLink(entry) {
		written, _ = os.Readlink(original)
	}
	gitDir := resolve(filepath.Dir(original), written)
	if _, err := os.Stat(filepath.Join(gitDir, "HEAD")); written == "" || err != nil {
		return nil //nolint:nilerr // Not a repository, so only a file like any other.
	}
	common := pointer(filepath.Join(gitDir, "commondir"), "")
	if common == "" && staysWithin(source, filepath.Dir(original), written) && !strings.Contains(written, "/worktrees/") {
		return nil // A submodule whose git directory was copied too.
	}

	if err := os.Remove(copied); err != nil {
		return err
	}
	if common != "" {
		// Copy the files that all worktrees share. This worktree's own files are then copied over them.
		common = resolve(gitDir, common)
		if err := m.copyShared(ctx, common, copied); err != nil {
			return err
		}
	}
	if err := m.copyTree(ctx, gitDir, copied); err != nil {
		return err
	}
	if common != "" {
		gitDir = common
	}
	return m.standAlone(ctx, top, gitDir, copied, true)
}

// isLink reports whether an entry is a symlink or a Windows junction.
func isLink(entry fs.DirEntry) bool {
	if entry.Type() != fs.ModeIrregular {
		return entry.Type() == fs.ModeSymlink
	}
	info, err := entry.Info()
	return err == nil && disk.TypeOf(info) == fs.ModeSymlink
}

// staysWithin reports whether a path, as written in dir, is relative and does not leave top.
func staysWithin(top, dir, written string) bool {
	within, err := filepath.Rel(top, filepath.Join(dir, written))
	return err == nil && !filepath.IsAbs(written) && filepath.IsLocal(within)
}

// copyShared copies a common git directory without the main worktree's own state: its index, and any merge,
// rebase or bisection in progress.
func (m Maker) copyShared(ctx context.Context, common, to string) error {
	var omit []string
	for _, pattern := range []string{
		"*HEAD", "index", "MERGE_*", "BISECT_*", "rebase-*", "sequencer", "config.worktree",
		"info/sparse-checkout", "logs/HEAD", "refs/bisect", "worktrees", "modules",
	} {
		matches, _ := fs.Glob(os.DirFS(common), pattern)
		for _, match := range matches {
			omit = append(omit, filepath.Join(common, match))
		}
	}
	return m.copyTree(ctx, common, to, omit...)
}

// standAlone makes a copied git directory self-contained, so that it refers to no other worktree or repository.
func (m Maker) standAlone(ctx context.Context, top, original, gitDir string, moved bool) error {
	// Do this first, or the changes below would reach the original through a link.
	if err := m.replaceLinks(ctx, top, original, gitDir, 0); err != nil {
		return err
	}
	for _, tie := range []string{"worktrees", "commondir", "gitdir", "locked"} {
		if err := disk.RemoveAll(filepath.Join(gitDir, tie)); err != nil {
			return err
		}
	}
	for _, name := range []string{"config", "config.worktree"} {
		config := filepath.Join(gitDir, name)
		text, _ := os.ReadFile(config)
		for key, applies := range map[string]bool{"worktree": true, "bare": moved} {
			if !applies || !strings.Contains(strings.ToLower(string(text)), key) {
				continue
			}
			const notSet = 5
			err := m.git(ctx, "config", "--file", config, "--unset-all", "core."+key)
			if err != nil && !git.Exited(err, notSet) {
				return err
			}
		}
	}
	return m.copyBorrowed(ctx, filepath.Join(original, "objects"), filepath.Join(gitDir, "objects"), 0)
}

// replaceLinks turns each link in a copy that leads out of the sandbox into a copy
// of what it led to.
func (m Maker) replaceLinks(ctx context.Context, top, original, copied string, depth int) error {
	const deepest = 8
	return filepath.WalkDir(copied, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !isLink(entry) {
			return err
		}
		written, err := os.Readlink(path)
		if err != nil || depth == 0 && staysWithin(top, filepath.Dir(path), written) {
			return err
		}
		target := resolve(filepath.Dir(filepath.Join(original, strings.TrimPrefix(path, copied))), written)
		if err := os.Remove(path); err != nil {
			return err
		}
		if _, err := os.Stat(target); err != nil {
			return nil //nolint:nilerr // It led nowhere, and git creates what it needs.
		}
		if depth == deepest {
			return fmt.Errorf("the links at %s go round in a circle; remove one", target)
		}
		if err := m.copyTree(ctx, target, path); err != nil {
			return err
		}
		return m.replaceLinks(ctx, top, target, path, depth+1)
	})
}

// copyBorrowed copies in the objects that a repository reads from its alternates.
func (m Maker) copyBorrowed(ctx context.Context, from, to string, depth int) error {
	const alternates, gitsOwnLimit = "info/alternates", 5
	list, err := os.ReadFile(filepath.Join(from, alternates))
	if err != nil || depth > gitsOwnLimit {
		return nil // Most repositories borrow nothing.
	}
	for line := range strings.Lines(string(list)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		alternate := resolve(from, line)
		if err := m.mergeObjects(ctx, alternate, to); err != nil {
			return err
		}
		if err := m.copyBorrowed(ctx, alternate, to, depth+1); err != nil {
			return err
		}
	}
	return disk.RemoveAll(filepath.Join(to, alternates))
}

func (m Maker) mergeObjects(ctx context.Context, from, to string) error {
	objects, _ := fs.Glob(os.DirFS(from), "*/*")
	for _, object := range objects {
		if _, err := os.Lstat(filepath.Join(to, object)); err == nil || strings.HasPrefix(object, "info/") {
			continue
		}
		if err := m.copyTree(ctx, filepath.Join(from, object), filepath.Join(to, object)); err != nil {
			return err
		}
	}
	return nil
}

// pointer returns the path that follows prefix in one of git's one-line files, or "" if the file is not of that form.
func pointer(file, prefix string) string {
	text, _ := os.ReadFile(file)
	path, found := strings.CutPrefix(string(text), prefix)
	if !found {
		return ""
	}
	return strings.TrimSpace(path)
}

func resolve(base, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if resolved, err := disk.Resolve(path); err == nil {
		return resolved
	}
	return path
}

var absoluteHooks = regexp.MustCompile(`(?i)hookspath\s*=\s*"?([/~]|[a-z]:)`)

// StandsAlone reports whether a `.git` entry under top would work unchanged in a plain copy of top, once its
// list of worktrees is left out.
func StandsAlone(top, git string) bool {
	git = filepath.Join(top, git)
	if info, err := os.Lstat(git); err != nil || !info.IsDir() {
		written := pointer(git, "gitdir:")
		return err == nil && info.Mode().IsRegular() && (written == "" || staysWithin(top, filepath.Dir(git), written) && !strings.Contains(written, "/worktrees/"))
	}
	config, _ := os.ReadFile(filepath.Join(git, "config"))
	_, lends := os.Lstat(filepath.Join(git, "objects", "info", "alternates"))
	alone := lends != nil && !strings.Contains(strings.ToLower(string(config)), "worktree") && !absoluteHooks.Match(config)
	_ = filepath.WalkDir(git, func(path string, entry fs.DirEntry, err error) error { // What cannot be read fails the scan.
		if err == nil && entry.Type() == fs.ModeSymlink {
			written, _ := os.Readlink(path)
			alone = alone && staysWithin(top, filepath.Dir(path), written)
		}
		return nil
	})
	return alone
}
